"""The runs that were started under a hold."""

from sqlalchemy import Connection, Text, cast, select

from faultwright.records.lab import hold_ids
from faultwright.store.runs import LIVE, RunRow
from faultwright.store.tables import runs


def live(connection: Connection, hold: str) -> list[RunRow]:
    """In order of arrival, each as its `id`, `state`, `stop` and `needs`."""
    query = select(runs.c.id, runs.c.state, runs.c.stop, runs.c.needs).order_by(runs.c.seq)
    # PostgreSQL's JSON operators fail on a document that has a NUL anywhere, so the text is searched.
    rows = connection.execute(query.where(LIVE, cast(runs.c.needs, Text).contains(hold, autoescape=True)))
    return [row for row in rows if hold in hold_ids(row.needs.get("hold"))]
