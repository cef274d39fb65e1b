"""Deletes old runs, and the evidence that nothing else needs."""

from datetime import datetime

from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import retention
from faultwright.system.evidence import Store

_RUNS_AT_ONCE = 50
_DIGESTS_AT_ONCE = 500


def prune(uow: UnitOfWork, store: Store, before: datetime) -> int:
    """Delete the runs that finished before this time, and return how many.

    A run is kept while a live run or a schedule is judged against it, and while its webhook is pending.
    A suite is deleted in one transaction, once it has finished before this time and none of its runs is kept.
    """
    total = 0
    with uow.write() as connection:
        retention.delete_runless_deliveries(connection, before)
    while True:
        with uow.write() as connection:
            needed = retention.baselines_of_schedules(connection) | retention.used_by_live_runs(connection)
            old = retention.delete_one_suite(connection, before, needed)
            if not (
                old := old or retention.finished_and_delivered(connection, before, needed, _RUNS_AT_ONCE)
            ):
                return total
            digests = retention.delete_runs(connection, old) - retention.digests_of_schedules(connection)
        total += len(old)
        _discard_unused(uow, store, sorted(digests), before)


def _discard_unused(uow: UnitOfWork, store: Store, digests: list[str], before: datetime) -> None:
    for start in range(0, len(digests), _DIGESTS_AT_ONCE):
        batch = digests[start : start + _DIGESTS_AT_ONCE]
        with uow.read() as connection:
            shared = retention.referred_to(connection, batch)
        store.discard([digest for digest in batch if digest not in shared], before)
