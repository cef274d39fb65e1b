"""The queries that find and delete old runs and suites."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, select

from faultwright.store.runs import LIVE
from faultwright.store.tables import deliveries, run_evidence, runs, schedules, suites

_PENDING = deliveries.c.state == "pending"


def delete_runless_deliveries(connection: Connection, before: datetime) -> None:
    """Delete the old deliveries that are about no run and are not pending. The others go with their runs."""
    settled = (deliveries.c.state != "pending", deliveries.c.created_at < before)
    connection.execute(deliveries.delete().where(deliveries.c.run.is_(None), *settled))


def baselines_of_schedules(connection: Connection) -> set[str]:
    named = set()
    for options in connection.scalars(select(schedules.c.options)):
        named |= {options.get("baseline"), *options.get("baselines", ())}
    return set(filter(None, named))


def used_by_live_runs(connection: Connection) -> set[str]:
    """The runs that a live run has as its baseline, or is rejudging."""
    used = set()
    for live in connection.execute(select(runs.c.needs, runs.c.job, runs.c.rejudges).where(LIVE)):
        resolved = (live.job or {}).get("baseline") or {}
        used |= {live.needs.get("baseline"), resolved.get("run"), live.rejudges}
    return set(filter(None, used))


def finished_and_delivered(
    connection: Connection, before: datetime, excluding: Collection[str], limit: int
) -> list[str]:
    """The ids of runs that finished before this time, have no pending webhook, and are in no suite."""
    old = (runs.c.created_at < before, runs.c.finished_at < before)
    query = select(runs.c.id).where(*old, runs.c.suite.is_(None), ~_kept(excluding))
    return list(connection.scalars(query.limit(limit)))


def delete_one_suite(connection: Connection, before: datetime, excluding: Collection[str]) -> list[str]:
    """Delete a suite that finished before this time, and return the ids of its runs, to be deleted with it.

    A run that must be kept keeps its whole suite, which would otherwise report only a part of its result.
    """
    unsent = exists().where(deliveries.c.suite == suites.c.id, _PENDING)
    needed = exists().where(runs.c.suite == suites.c.id, _kept(excluding))
    query = select(suites.c.id).where(suites.c.finished_at < before, ~unsent, ~needed)
    # It has no runs if another replica has just deleted them.
    while suite := connection.scalar(query.order_by(suites.c.finished_at).limit(1)):
        connection.execute(suites.delete().where(suites.c.id == suite))
        if members := list(connection.scalars(select(runs.c.id).where(runs.c.suite == suite))):
            return members
    return []


def _kept(excluding: Collection[str]) -> ColumnElement[bool]:
    return runs.c.id.in_(excluding) | exists().where(deliveries.c.run == runs.c.id, _PENDING)


def delete_runs(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Delete the runs, and return the digests of the evidence that they referred to."""
    digests = set(connection.scalars(select(run_evidence.c.digest).where(run_evidence.c.run.in_(ids))))
    connection.execute(runs.delete().where(runs.c.id.in_(ids)))
    return digests


def digests_of_schedules(connection: Connection) -> set[str]:
    return {digest for digests in connection.scalars(select(schedules.c.digests)) for digest in digests}


def referred_to(connection: Connection, digests: Sequence[str]) -> set[str]:
    """Those of the digests that some run refers to."""
    return set(connection.scalars(select(run_evidence.c.digest).where(run_evidence.c.digest.in_(digests))))
