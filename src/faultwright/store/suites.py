"""Suites: storing, finding and concluding them."""

import json
import secrets
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, Select, Text, case, cast, exists, func, select

from faultwright.grading.images import common_image
from faultwright.grading.suite import conclude_suite
from faultwright.records.events import EXIT_CODES, RunImage
from faultwright.records.suite import SUITE_ID_PREFIX, FinishedSuite, NotPassed, SuiteSummary
from faultwright.store import runs as stored_runs
from faultwright.store.database import find_by_id, insert_new
from faultwright.store.runs import LIVE
from faultwright.store.tables import runs, suite_labels, suites
from faultwright.system.clock import now

SuiteRow = Row[Any]

OPEN = suites.c.outcome.is_(None)
MEMBER = runs.c.suite == suites.c.id
STATE = case(
    (~OPEN, "finished"),
    (exists().where(MEMBER, runs.c.state == "waiting"), "waiting"),
    (exists().where(MEMBER, runs.c.started_at.is_not(None)), "running"),
    else_="queued",
)
ROWS: Select[Any] = select(suites, STATE.label("state"))


def new_id() -> str:
    return SUITE_ID_PREFIX + secrets.token_hex(8)[1:]


def add(connection: Connection, **values: Any) -> bool:
    """False if an earlier suite has its submitter and idempotency key."""
    insert_new(connection, suites, [values])
    if (seq := connection.scalar(select(suites.c.seq).where(suites.c.id == values["id"]))) is None:
        return False
    labels = [{"seq": seq, "key": key, "value": value} for key, value in values["labels"].items()]
    insert_new(connection, suite_labels, labels)
    return True


def find(connection: Connection, suite: str) -> SuiteRow:
    """The suite with this id, or the only one whose id starts with these four or more characters."""
    return find_by_id(connection, ROWS, suites.c.id, suite, "suite")


def labels_of(connection: Connection, suite: str) -> dict[str, str]:
    return dict(connection.execute(select(suites.c.labels).where(suites.c.id == suite)).scalar_one())


def by_key(connection: Connection, submitter: str, key: str) -> SuiteRow | None:
    same = (suites.c.submitted_by == submitter, suites.c.idempotency_key == key)
    return connection.execute(ROWS.where(*same)).first()


def change(connection: Connection, suite: str, **values: Any) -> None:
    connection.execute(suites.update().where(suites.c.id == suite), values)


def summaries(connection: Connection, rows: Collection[SuiteRow]) -> list[SuiteSummary]:
    counts: dict[str, dict[str, int]] = {row.id: {} for row in rows}
    images: dict[str, list[RunImage | None]] = {row.id: [] for row in rows}
    # PostgreSQL cannot group by JSON.
    kind, as_text = func.coalesce(runs.c.outcome, runs.c.state), cast(runs.c.image, Text)
    tally = select(runs.c.suite, kind, as_text, func.count()).where(runs.c.suite.in_(counts))
    tally = tally.group_by(runs.c.suite, kind, as_text).order_by(kind, as_text)
    for suite, name, image, number in connection.execute(tally):
        counts[suite][name] = counts[suite].get(name, 0) + number
        images[suite].append(RunImage(**fields) if (fields := json.loads(image or "null")) else None)
    later: dict[str, list[str]] = {row.id: [] for row in rows}
    reruns = select(suites.c.id, suites.c.reruns).where(suites.c.reruns.in_(later)).order_by(suites.c.seq)
    for rerun in connection.execute(reruns):
        later[rerun.reruns].append(rerun.id)
    return [
        SuiteSummary(
            **{name: value for name, value in row._mapping.items() if name in SuiteSummary.model_fields},
            exit_code=EXIT_CODES.get(row.outcome),
            counts=counts[row.id],
            image=common_image(images[row.id]),
            rerun_by=later[row.id],
        )
        for row in rows
    ]


def conclude(connection: Connection, suite: str) -> tuple[SuiteRow, FinishedSuite] | None:
    """Record the outcome if every run has finished. None if one has not, or if it is recorded already.

    Call `lock_rigs` first. Runs then finish one after another, so the last one sees all the others.
    """
    # Runs mostly finish in order, so from the end a live one is found at once.
    live = select(runs.c.seq).where(runs.c.suite == suite, runs.c.outcome.is_(None))
    if connection.scalar(live.order_by(runs.c.seq.desc()).limit(1)):
        return None
    if (row := find(connection, suite)).outcome:
        return None
    members = [stored_runs.summary(each) for each in stored_runs.of_suite(connection, suite)]
    outcome, reason, worst_first = conclude_suite(summaries(connection, [row])[0], members)
    change(connection, suite, outcome=outcome, reason=reason, finished_at=now())
    row = find(connection, suite)
    [summary] = summaries(connection, [row])
    return row, FinishedSuite(**dict(summary), not_passed=[NotPassed.of(run) for run in worst_first])


def without_live_runs(connection: Connection) -> list[str]:
    """The ids of the suites that have neither an outcome nor a live run."""
    return list(connection.scalars(select(suites.c.id).where(OPEN, ~exists().where(MEMBER, LIVE))))
