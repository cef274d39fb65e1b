"""Builds a new run's row: who submitted it, its time limits, and the earlier runs that it refers to."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from faultwright.errors import Conflict, NotFound
from faultwright.grading.baseline import check_realistic
from faultwright.grading.images import tested_image
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.stored import BaselineRun, Recording
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.wire import updated
from faultwright.service.submitting import earlier_runs
from faultwright.service.submitting.validate import ValidSubmission
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.system.evidence import Store, digest_of


@dataclass(frozen=True)
class EarlierRuns:
    columns: dict[str, Any]
    digests: list[str]
    """Evidence of earlier runs that the new one refers to."""
    documents: tuple[bytes, ...] = ()
    """Those of them that are not stored yet."""


def new_row(name: str, options: RunOptions, owner: str, caller: str) -> dict[str, Any]:
    return {
        "id": runs.new_id(),
        "owner": owner,
        "name": name,
        "state": "queued",
        "created_at": now(),
        "submitted_by": caller,
        **({"image": options.image.to_show().model_dump()} if options.image else {}),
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
        "options": options.model_dump(
            mode="json", exclude_defaults=True, exclude={"labels", "hold", "callback_url"}
        ),
        "timeout": scenario.timeout,
        "queue_timeout": scenario.queue_timeout,
        "decision_timeout": scenario.decision_timeout if waits else None,
        "workflow_id": values["id"],
    }


def link_baseline(
    uow: UnitOfWork, read: earlier_runs.Reader, catalog: Catalog, valid: ValidSubmission
) -> EarlierRuns:
    """A named baseline is resolved now, and `last-passed` when the run is placed."""
    needs, ours = valid.needs, valid.submitted
    if needs.baseline == earlier_runs.LAST_PASSED:
        with uow.read() as connection:
            versions = earlier_runs.namesakes(connection, valid.name, needs.rig)
        needs = updated(needs, baseline_manifests=earlier_runs.same_scenario(versions, ours, read))
    elif needs.baseline:
        with uow.read() as connection:
            baseline = earlier_runs.named(connection, needs.baseline)
            row = runs.find(connection, needs.baseline)
        # A tier that only a lab host has is checked there.
        if {needs.tier, row.needs["tier"]} <= catalog.tiers.keys():
            check_realistic(baseline, catalog.tiers[needs.tier], catalog.tiers)
        unlike = earlier_runs.differences(ours, read(row.manifest))
        needs = updated(needs, baseline=row.id, baseline_manifests={row.manifest: unlike})
    return EarlierRuns({"needs": needs.model_dump(), "rig": needs.rig}, [])


def link_rejudged(
    uow: UnitOfWork, store: Store, valid: ValidSubmission, rejudged: str, document: Callable[[str], Run]
) -> EarlierRuns:
    """A rejudge of a rejudge grades the first run's captures."""
    with uow.read() as connection:
        row = runs.find(connection, rejudged)
        row = runs.find(connection, row.rejudges) if row.rejudges else row
    run = document(row.id)
    if run.state != "finished" or not any(phase.captures for phase in run.phases):
        lacks = "no captures" if run.outcome else "not finished"
        raise Conflict(f"run {run.id} has {lacks}, so it cannot be rejudged")
    recording = Recording(manifest=row.manifest, baseline=_baseline_again(uow, store, valid, row), run=run)
    encoded = recording.model_dump_json(exclude_defaults=True).encode()
    digest = digest_of(encoded)
    needs = updated(valid.needs, rig=None, tags=[], recording=digest)
    digests = [digest, *run.evidence.values()]
    if recording.baseline and recording.baseline.run:
        # Refer to the baseline's evidence too, so that the lab host may fetch it and retention keeps it.
        with suppress(NotFound):
            digests += document(recording.baseline.run).evidence.values()
    columns: dict[str, Any] = {"needs": needs.model_dump(), "rejudges": run.id}
    if image := tested_image(run):
        columns["image"] = updated(image, installed=False).model_dump()
    return EarlierRuns(columns, digests, (encoded,))


def _baseline_again(uow: UnitOfWork, store: Store, valid: ValidSubmission, row: RunRow) -> BaselineRun | None:
    """The rejudged run's baseline, compared with the scenario and config of the rejudge."""
    if not row.job.get("baseline"):
        return None
    baseline = BaselineRun(**row.job["baseline"])
    if not (baseline.run and baseline.healthy):
        return baseline
    try:
        with uow.read() as connection:
            earlier = runs.find(connection, baseline.run)
            unlike = earlier_runs.rig_differences(connection, earlier, row.rig, row.job.get("equipment", ()))
            unlike += earlier_runs.image_differences(earlier, row)
            made = earlier_runs.provenance(connection, earlier.id)
    except NotFound:
        return baseline
    unlike += earlier_runs.differences(valid.submitted, earlier_runs.reader(store)(earlier.manifest))
    return updated(baseline, differences=unlike, provenance=made)
