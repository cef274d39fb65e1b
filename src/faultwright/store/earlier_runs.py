"""Finds the earlier run that a run is judged against."""

from sqlalchemy import Connection, select

from faultwright.errors import FaultwrightError, NotFound
from faultwright.protocol.stored import BaselineRun
from faultwright.store import runs
from faultwright.store.runs import RunRow
from faultwright.store.tables import runs as table

LAST_PASSED = "last-passed"


def named(connection: Connection, run: str) -> BaselineRun:
    """Raises unless the run has a healthy capture."""
    try:
        row = runs.find(connection, run)
    except NotFound as error:
        raise FaultwrightError(f"the baseline is missing: {error}") from None
    if not (row.state == "finished" and (healthy := runs.event(connection, row.id, "healthy"))):
        why = "has no healthy capture" if row.state == "finished" else "has not finished"
        raise FaultwrightError(f"the baseline is missing: run {row.id} {why}")
    facts = runs.event(connection, row.id, "open/facts")
    return BaselineRun(
        run=row.id, healthy=healthy.evidence["healthy.json"], facts=facts.facts if facts else {}
    )


def resolve(connection: Connection, row: RunRow, rig: str | None) -> BaselineRun | None:
    """Called once the run has its rig, since `last-passed` depends on it."""
    if not (wanted := row.needs.get("baseline")):
        return None
    if wanted == LAST_PASSED:
        same = (table.c.name_digest == row.name_digest, table.c.rig.is_not_distinct_from(rig))
        passed = select(table.c.id).where(*same, table.c.outcome == "passed", table.c.rejudges.is_(None))
        if not (wanted := connection.scalar(passed.order_by(table.c.seq.desc()).limit(1))):
            return BaselineRun(
                missing="no run of this scenario has passed" + (f" on rig {rig}" if rig else "")
            )
    try:
        return named(connection, wanted)
    except FaultwrightError as error:
        return BaselineRun(run=wanted, missing=str(error).removeprefix("the baseline is missing: "))
