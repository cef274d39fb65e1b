"""Pages of suites."""

from collections.abc import Sequence

from sqlalchemy import Connection, exists

from faultwright.records.suite_requests import SuiteFilter
from faultwright.store.listing import search
from faultwright.store.listing.by_image import of_build
from faultwright.store.listing.of_runs import labelled
from faultwright.store.suites import MEMBER, OPEN, ROWS, STATE, SuiteRow
from faultwright.store.tables import suite_labels, suites


def page(connection: Connection, wanted: SuiteFilter) -> Sequence[SuiteRow]:
    """Newest first, with one row more than the limit if there is a next page."""
    query = ROWS
    for column in ("name", "outcome", "submitted_by"):
        if chosen := getattr(wanted, column):
            query = query.where(suites.c[column] == chosen)
    if wanted.not_passed:
        query = query.where(suites.c.outcome != "passed")
    if wanted.search:
        query = query.where(search.SUITES.has(wanted.search))
    if wanted.state:
        query = query.where(*([~OPEN] if wanted.state == "finished" else [OPEN, wanted.state == STATE]))
    for label in wanted.label:
        query = query.where(
            exists().where(suite_labels.c.seq == suites.c.seq, *labelled(suite_labels, label))
        )
    if wanted.build:
        query = query.where(exists().where(MEMBER, of_build(wanted.build)))
    if wanted.cursor:
        query = query.where(suites.c.seq < int(wanted.cursor))
    return connection.execute(query.order_by(suites.c.seq.desc()).limit(wanted.limit + 1)).all()
