"""Finds the finished runs of a scenario. No query reads more of a long history than of a short one."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select

from faultwright.store.runs import ROWS, RunRow, named
from faultwright.store.tables import runs, suites

_PAGE = 200
_NEWEST_NAMES = 2_000

_REPEATS = select(suites.c.reruns).where(suites.c.id == runs.c.suite).scalar_subquery().label("repeats")
_IDENTIFYING = ("seq", "id", "name", "variables", "needs", "manifest", "rig", "suite", "rejudges")
_BRIEF: Select[Any] = select(*(runs.c[name] for name in _IDENTIFYING), _REPEATS)
# With a test of `state`, SQLite may choose that index, and read every finished run.
_COUNTS = (runs.c.finished_at.is_not(None), runs.c.rejudges.is_(None))


def newest_first(
    connection: Connection, name: str, rig: str | None = None, *, before: int | None = None
) -> Iterator[RunRow]:
    """Brief rows, read as they are asked for. A rejudge injects nothing, so it is left out."""
    query = _BRIEF.where(named(name), *_COUNTS, *([runs.c.rig == rig] if rig else []))
    while True:
        older: list[ColumnElement[bool]] = [runs.c.seq < before] if before else []
        rows = connection.execute(query.where(*older).order_by(runs.c.seq.desc()).limit(_PAGE)).all()
        yield from rows
        if len(rows) < _PAGE:
            return
        before = rows[-1].seq


def oldest_after(connection: Connection, name: str, after: int, most: int) -> Sequence[RunRow]:
    query = _BRIEF.where(named(name), *_COUNTS, runs.c.seq > after)
    return connection.execute(query.order_by(runs.c.seq).limit(most)).all()


def beside(connection: Connection, suite: str, rig: str, most: int) -> list[str]:
    """The ids of some runs that the suite had on this rig."""
    own = connection.execute(select(runs.c.id, runs.c.rig).where(runs.c.suite == suite, *_COUNTS))
    return [row.id for row in own if row.rig == rig][:most]


def whole(connection: Connection, ids: Collection[str]) -> Sequence[RunRow]:
    return connection.execute(ROWS.add_columns(_REPEATS).where(runs.c.id.in_(ids))).all()


def original(connection: Connection, row: RunRow) -> RunRow:
    """The first run that this one repeats or rejudges and that is still stored, or else itself."""
    while row.rejudges or row.repeats:
        if row.rejudges:
            found = connection.execute(_BRIEF.where(runs.c.id == row.rejudges)).all()
        else:
            same = (runs.c.suite == row.repeats, runs.c.manifest == row.manifest)
            found = connection.execute(_BRIEF.where(*same).order_by(runs.c.seq)).all()
        if not found:
            break
        rig, tags = row.rig, (row.needs or {}).get("tags")
        row = max(found, key=lambda each: (each.rig == rig, (each.needs or {}).get("tags") == tags))
    return row


def recent_names(connection: Connection) -> set[str]:
    return set(connection.scalars(select(runs.c.name).order_by(runs.c.seq.desc()).limit(_NEWEST_NAMES)))
