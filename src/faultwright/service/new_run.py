"""What a new run's row holds: who asked, its limits, and what ties it to earlier runs."""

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
from faultwright.service.validate import ValidSubmission
from faultwright.store import earlier_runs, runs
from faultwright.store.database import Database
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
    intake: ValidSubmission, options: RunOptions, owner: str, caller: str, *, attended: bool
) -> dict[str, Any]:
    values, scenario = new_row(intake.name, options, owner, caller), intake.scenario
    unanswered = options.on_unanswered or scenario.on_unanswered
    waits = unanswered == "wait" if unanswered else attended
    if scenario.queue_timeout is not None:
        values["deadline"] = values["created_at"] + timedelta(seconds=scenario.queue_timeout)
    return values | {
        "timeout": scenario.timeout,
        "decision_timeout": scenario.decision_timeout if waits else None,
        "workflow_id": values["id"],
    }


def link_baseline(database: Database, needs: Needs) -> EarlierRuns:
    """A named baseline is resolved now, and `last-passed` when the run is placed."""
    if needs.baseline and needs.baseline != earlier_runs.LAST_PASSED:
        with database.read() as connection:
            needs = updated(needs, baseline=earlier_runs.named(connection, needs.baseline).run)
    return EarlierRuns({"needs": needs.model_dump(), "rig": needs.rig}, [])


def link_rejudged(
    database: Database, store: Store, needs: Needs, rejudged: str, document: Callable[[str], Run]
) -> EarlierRuns:
    """A rejudge of a rejudge grades the first run's captures."""
    with database.read() as connection:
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
        # Its host may fetch, and retention spares, only what the new run refers to.
        with suppress(NotFound):
            digests += document(recording.baseline.run).evidence.values()
    return EarlierRuns({"needs": needs.model_dump(), "rejudges": run.id}, digests)
