"""Repeats one run, as `Suites.rerun` repeats many."""

from faultwright.errors import Conflict
from faultwright.records.requests import MAX_LABELS
from faultwright.records.run import Run
from faultwright.records.suite import RefusedMember
from faultwright.records.suite_requests import RerunRequest
from faultwright.service.runs import Runs
from faultwright.service.submitting import members
from faultwright.store import runs as stored_runs
from faultwright.telemetry.base import Origin


def rerun(
    runs: Runs, run: str, idempotency_key: str | None, origin: Origin | None, *, keep_callback: bool
) -> Run:
    """The new run is in no suite, so no suite's outcome changes. Its label `reruns` names the first."""
    with runs.uow.read() as connection:
        first = stored_runs.find(connection, run)
    if not first.outcome:
        raise Conflict(f"run {first.id} has not finished. Wait for it, or cancel it")
    has_room = len({*first.labels, "reruns"}) <= MAX_LABELS
    asked = RerunRequest(labels={"reruns": first.id} if has_room else {})
    [stored] = members.to_repeat([first], asked, keep_labels=True, keep_callbacks=keep_callback)
    if isinstance(again := stored.restore(runs.store.get), RefusedMember):
        raise Conflict(f"run {first.id} cannot be repeated, and must be submitted again: {again.reason}")
    return runs.submit(again.bundle, again.options, idempotency_key, origin)
