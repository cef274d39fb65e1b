"""The queries that find and delete old runs."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection, exists, select

from faultwright.store.runs import LIVE
from faultwright.store.tables import deliveries, run_evidence, runs, schedules


def delete_runless_deliveries(connection: Connection, before: datetime) -> None:
    """Delete the old deliveries that are about no run and are not pending. The others go with their runs."""
    settled = (deliveries.c.state != "pending", deliveries.c.created_at < before)
    connection.execute(deliveries.delete().where(deliveries.c.run.is_(None), *settled))


def baselines_of_schedules(connection: Connection) -> set[str]:
    named = (options.get("baseline") for options in connection.scalars(select(schedules.c.options)))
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
    """The ids of runs that finished before this time and have no pending webhook."""
    unsent = exists().where(deliveries.c.run == runs.c.id, deliveries.c.state == "pending")
    query = select(runs.c.id).where(
        runs.c.created_at < before, runs.c.finished_at < before, runs.c.id.not_in(excluding), ~unsent
    )
    return list(connection.scalars(query.limit(limit)))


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
