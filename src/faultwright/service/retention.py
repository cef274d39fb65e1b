"""Deletes old runs, and the evidence that nothing else needs."""

from datetime import datetime

from sqlalchemy import Connection, exists, select

from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.runs import LIVE
from faultwright.store.tables import deliveries, run_evidence, runs, schedules
from faultwright.system.evidence import Store

_RUNS_AT_ONCE = 50
_DIGESTS_AT_ONCE = 500


def prune(uow: UnitOfWork, store: Store, before: datetime) -> int:
    """Delete the runs that finished before this time, and return how many."""
    total = 0
    with uow.write() as connection:
        settled = (deliveries.c.state != "pending", deliveries.c.created_at < before)
        connection.execute(deliveries.delete().where(deliveries.c.run.is_(None), *settled))
    while True:
        with uow.write() as connection:
            if not (old := _expired(connection, before)):
                return total
            digests = set(
                connection.scalars(select(run_evidence.c.digest).where(run_evidence.c.run.in_(old)))
            )
            connection.execute(runs.delete().where(runs.c.id.in_(old)))
            digests -= {digest for kept in connection.scalars(select(schedules.c.digests)) for digest in kept}
        total += len(old)
        ordered = sorted(digests)
        for start in range(0, len(ordered), _DIGESTS_AT_ONCE):
            some = ordered[start : start + _DIGESTS_AT_ONCE]
            with uow.read() as connection:
                shared = set(
                    connection.scalars(select(run_evidence.c.digest).where(run_evidence.c.digest.in_(some)))
                )
            store.discard([digest for digest in some if digest not in shared], before)


def _expired(connection: Connection, before: datetime) -> list[str]:
    """A run stays while a live one or a schedule is judged against it, or its webhook is still pending."""
    needed = {options.get("baseline") for options in connection.scalars(select(schedules.c.options))}
    for live in connection.execute(select(runs.c.needs, runs.c.job, runs.c.rejudges).where(LIVE)):
        earlier = (live.job or {}).get("baseline") or {}
        needed |= {live.needs.get("baseline"), earlier.get("run"), live.rejudges}
    unsent = exists().where(deliveries.c.run == runs.c.id, deliveries.c.state == "pending")
    query = select(runs.c.id).where(
        runs.c.created_at < before, runs.c.finished_at < before, runs.c.id.not_in(needed - {None}), ~unsent
    )
    return list(connection.scalars(query.limit(_RUNS_AT_ONCE)))
