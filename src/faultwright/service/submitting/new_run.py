"""Builds a new run's row: who submitted it, its time limits, and the earlier runs that it refers to."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from faultwright.errors import Conflict, NotFound
from faultwright.protocol.hosts import Needs
from faultwright.protocol.stored import Recording
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.wire import updated
from faultwright.service.submitting import earlier_runs
from faultwright.service.submitting.validate import ValidSubmission
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs
from faultwright.system.clock import now
from faultwright.system.evidence import Store


@dataclass(frozen=True)
class EarlierRuns:
    columns: dict[str, Any]
    digests: list[str]
    """Evidence of earlier runs that the new one refers to."""


def new_row(name: str, options: RunOptions, owner: str, caller: str) -> dict[str, Any]:
    return {
        "id": runs.new_id(),
        "owner": owner,
        "name": name,
        "state": "queued",
        "created_at": now(),
        "submitted_by": caller,
        **options.model_dump(include={"priority", "labels", "callback_url"}),
    }


def queued_row(
    valid: ValidSubmission, options: RunOptions, owner: str, caller: str, *, attended: bool
) -> dict[str, Any]:
    values, scenario = new_row(valid.name, options, owner, caller), valid.scenario
    unanswered = options.on_unanswered or scenario.on_unanswered
    waits = unanswered == "wait" if unanswered else attended
    if scenario.queue_timeout is not None:
        values["deadline"] = values["created_at"] + timedelta(seconds=scenario.queue_timeout)
    return values | {
        "timeout": scenario.timeout,
        "decision_timeout": scenario.decision_timeout if waits else None,
        "workflow_id": values["id"],
    }


def link_baseline(uow: UnitOfWork, needs: Needs) -> EarlierRuns:
    """A named baseline is resolved now, and `last-passed` when the run is placed."""
    if needs.baseline and needs.baseline != earlier_runs.LAST_PASSED:
        with uow.read() as connection:
            needs = updated(needs, baseline=earlier_runs.named(connection, needs.baseline).run)
    return EarlierRuns({"needs": needs.model_dump(), "rig": needs.rig}, [])


def link_rejudged(
    uow: UnitOfWork, store: Store, needs: Needs, rejudged: str, document: Callable[[str], Run]
) -> EarlierRuns:
    """A rejudge of a rejudge grades the first run's captures."""
    with uow.read() as connection:
        row = runs.find(connection, rejudged)
        row = runs.find(connection, row.rejudges) if row.rejudges else row
    run = document(row.id)
    if run.state != "finished" or not any(phase.captures for phase in run.phases):
        lacks = "no captures" if run.outcome else "not finished"
        raise Conflict(f"run {run.id} has {lacks}, so it cannot be rejudged")
    recording = Recording(manifest=row.manifest, baseline=row.job.get("baseline"), run=run)
    digest = store.put(recording.model_dump_json(exclude_defaults=True).encode())
    needs = updated(needs, rig=None, tags=[], recording=digest)
    digests = [digest, *run.evidence.values()]
    if recording.baseline and recording.baseline.run:
        # Refer to the baseline's evidence too, so that the lab host may fetch it and retention keeps it.
        with suppress(NotFound):
            digests += document(recording.baseline.run).evidence.values()
    return EarlierRuns({"needs": needs.model_dump(), "rejudges": run.id}, digests)
