"""Finds the earlier run that a run is judged against."""

from sqlalchemy import Connection

from faultwright.errors import FaultwrightError, NotFound
from faultwright.protocol.stored import BaselineRun
from faultwright.records.event_types import FIRST_FACTS_KEY, HEALTHY_EVIDENCE, HEALTHY_KEY
from faultwright.store import runs
from faultwright.store.runs import RunRow

LAST_PASSED = "last-passed"


def named(connection: Connection, run: str) -> BaselineRun:
    """This run as a baseline. Raises unless it has finished and has a healthy capture."""
    try:
        row = runs.find(connection, run)
    except NotFound as error:
        raise FaultwrightError(f"the baseline is missing: {error}") from None
    if not (row.state == "finished" and (healthy := runs.event(connection, row.id, HEALTHY_KEY))):
        why = "has no healthy capture" if row.state == "finished" else "has not finished"
        raise FaultwrightError(f"the baseline is missing: run {row.id} {why}")
    facts = runs.event(connection, row.id, FIRST_FACTS_KEY)
    return BaselineRun(
        run=row.id, healthy=healthy.evidence[HEALTHY_EVIDENCE], facts=facts.facts if facts else {}
    )


def resolve(connection: Connection, row: RunRow, rig: str | None) -> BaselineRun | None:
    """The run's baseline. Call it once the rig is chosen, since `last-passed` depends on the rig."""
    if not (wanted := row.needs.get("baseline")):
        return None
    if wanted == LAST_PASSED and not (wanted := runs.last_passed(connection, row.name_digest, rig)):
        return BaselineRun(missing="no run of this scenario has passed" + (f" on rig {rig}" if rig else ""))
    try:
        return named(connection, wanted)
    except FaultwrightError as error:
        return BaselineRun(run=wanted, missing=str(error).removeprefix("the baseline is missing: "))
