"""Keeps what was measured of finished runs, so that a run's events are read only once."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from faultwright.history.measures import VERSION, Measures
from faultwright.store.database import insert_new
from faultwright.store.tables import run_measures


def kept(connection: Connection, runs: Collection[str]) -> dict[str, Measures]:
    query = select(run_measures).where(run_measures.c.run.in_(runs), run_measures.c.version == VERSION)
    return {row.run: Measures.model_validate_json(row.body) for row in connection.execute(query)}


def keep(connection: Connection, measured: Mapping[str, Measures]) -> None:
    # Two requests may measure the same runs. In any other order, they could deadlock.
    rows = [
        {"run": run, "version": VERSION, "body": measured[run].model_dump_json(exclude_defaults=True)}
        for run in sorted(measured)
    ]
    insert_new(connection, run_measures, rows)
