"""Pages of runs."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, exists, func, select

from faultwright.records.requests import RunFilter
from faultwright.store.listing import search
from faultwright.store.listing.by_image import of_build
from faultwright.store.runs import LIVE, ROWS, RunRow, digest_of_name, named
from faultwright.store.tables import run_labels, runs

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = func.coalesce(runs.c.finished_at, runs.c.created_at)
"""An index has this expression."""


def page(connection: Connection, wanted: RunFilter) -> Sequence[RunRow]:
    """Newest first, with one row more than the limit if there is a next page."""
    query, order = ROWS, runs.c.seq
    rarest_first = (
        sorted(wanted.label, key=partial(_count_labelled, connection))
        if len(wanted.label) > 1
        else wanted.label
    )
    for label in rarest_first[:1]:
        # Walking the label's own index finds a page without reading the other runs.
        query, order = query.join(run_labels).where(*labelled(run_labels, label)), run_labels.c.seq
    for label in rarest_first[1:]:
        other = run_labels.alias()
        query = query.where(exists().where(other.c.seq == runs.c.seq, *labelled(other, label)))
    time = _sorting_time(wanted)
    query = query.where(*_conditions(wanted), *_after_cursor(connection, wanted.cursor, time, order))
    keys: list[ColumnElement[Any]] = [order] if time is None else [time, order]
    return connection.execute(query.order_by(*(key.desc() for key in keys)).limit(wanted.limit + 1)).all()


def _conditions(wanted: RunFilter) -> Iterator[ColumnElement[bool]]:
    by_finish = _sorting_time(wanted) is runs.c.finished_at
    for column in ("state", "outcome", "rig"):
        if chosen := getattr(wanted, column):
            # SQLite would take this column's index, which fits far more runs. An expression has none.
            common = chosen in ("finished", "passed")
            narrower = wanted.suite or by_finish or (common and (wanted.name or wanted.order == "latest"))
            yield (runs.c[column] + "" if narrower else runs.c[column]) == chosen
    if wanted.not_passed:
        yield runs.c.outcome != "passed"
    if wanted.submitted_by:
        yield runs.c.submitted_by + "" == wanted.submitted_by
    if wanted.search:
        yield search.RUNS.has(wanted.search)
    if wanted.suite:
        yield runs.c.suite == wanted.suite
    if wanted.build:
        yield of_build(wanted.build)
    if wanted.name:  # A suite's index fits fewer runs than a name's.
        yield runs.c.name_digest + "" == digest_of_name(wanted.name) if wanted.suite else named(wanted.name)
    for time, since, until in (
        (runs.c.created_at, wanted.since, wanted.until),
        (runs.c.finished_at, wanted.finished_since, wanted.finished_until),
    ):
        if since:
            yield time >= since
        if until:
            yield time < until


def _sorting_time(wanted: RunFilter) -> ColumnElement[datetime] | None:
    """Sorting by the time that is filtered lets the query use that index."""
    if wanted.order == "latest":
        return runs.c.finished_at if wanted.finished_since or wanted.finished_until else _LATEST
    if wanted.label:
        return None
    if wanted.finished_since or wanted.finished_until:
        return runs.c.finished_at
    return runs.c.created_at if wanted.since or wanted.until else None


def cursor_after(row: RunRow, wanted: RunFilter) -> str:
    """Runs finish in any order, so that cursor holds the time too. It then outlives its run."""
    if wanted.order == "latest" or _sorting_time(wanted) is runs.c.finished_at:
        return f"{row.seq}-{((row.finished_at or row.created_at) - _EPOCH) // timedelta(microseconds=1)}"
    return str(row.seq)


def _after_cursor(
    connection: Connection,
    cursor: str | None,
    time: ColumnElement[datetime] | None,
    order: ColumnElement[int],
) -> list[ColumnElement[bool]]:
    if not cursor:
        return []
    seq, *given = map(int, cursor.split("-"))
    if time is None:
        return [order < seq]
    stored = select(time).where(runs.c.seq == seq)
    at = _EPOCH + timedelta(microseconds=given[0]) if given else connection.scalar(stored)
    return [time <= at, (time < at) | (order < seq)] if at else [order < seq]


def labelled(labels: FromClause, label: str) -> list[ColumnElement[bool]]:
    key, has_value, value = label.partition("=")
    return [labels.c.key == key, *([labels.c.value == value] if has_value else [])]


def _count_labelled(connection: Connection, label: str) -> int:
    """How many runs have the label, counting no further than 1000."""
    some = select(run_labels.c.seq).where(*labelled(run_labels, label)).limit(1000).subquery()
    return connection.scalar(select(func.count()).select_from(some)) or 0


def counts(connection: Connection, finished_since: datetime) -> dict[str, int]:
    """How many runs are in each live state, and how many have finished with each outcome since then."""
    live = select(runs.c.state, func.count()).where(LIVE).group_by(runs.c.state)
    # To group by the column itself, SQLite would read all of that column's index.
    lately = select(runs.c.outcome.concat("").label("outcome")).where(runs.c.finished_at >= finished_since)
    outcome = lately.subquery().c.outcome
    ended = select(outcome, func.count()).group_by(outcome)
    return {word: number for query in (live, ended) for word, number in connection.execute(query)}
