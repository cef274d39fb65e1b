"""Stops the runs whose time is up, and those whose host is gone."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from faultwright.records.events import Question
from faultwright.store import hosts, runs, transitions
from faultwright.store.runs import LIVE, RunRow
from faultwright.store.tables import runs as run_table
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now


def overdue(connection: Connection, owner: str) -> list[str]:
    timed = (run_table.c.deadline <= now()) | (run_table.c.state == "waiting")
    query = select(run_table).where(run_table.c.owner == owner, LIVE, run_table.c.stop.is_(None), timed)
    return [row.id for row in connection.execute(query) if _why(row)]


def expire(connection: Connection, run: str) -> None:
    row = runs.find(connection, run, lock=True)
    if why := _why(row):
        transitions.stop(connection, row, why)


def _why(row: RunRow) -> str | None:
    if row.deadline and row.deadline <= now():
        if row.state == "queued":
            waited = show_duration((row.deadline - row.created_at).total_seconds())
            return f"its queue_timeout of {waited} passed while it waited for {row.waiting_for or 'a host'}"
        return f"its timeout of {show_duration(row.timeout)} passed"
    if row.question and (question := Question(**row.question)).deadline and question.deadline <= now():
        return f"nobody decided within {show_duration(row.decision_timeout)}: {question.text}"
    return None


def stranded(
    connection: Connection, owner: str, patience: timedelta, rig_patience: timedelta, since: datetime
) -> dict[str, timedelta]:
    """Runs whose substrate died with their host. Silence counts from `since`, when we began to listen.

    A run on an external tier is never among them: its faults are still there, and only its host knows them.
    """
    known = {host.name: host for host in hosts.known(connection, owner)}
    silence = {name: now() - max(host.last_seen, since) for name, host in known.items()}
    if not (silent := [name for name in known if silence[name] > min(patience, rig_patience)]):
        return {}
    query = select(run_table).where(
        run_table.c.owner == owner, LIVE, run_table.c.host.in_(silent), ~run_table.c.abandoned
    )
    return {
        row.id: allowed
        for row in connection.execute(query)
        if silence[row.host] > (allowed := rig_patience if row.rig else patience)
        and (row.rejudges or row.needs["tier"] not in known[row.host].offer.external_tiers)
    }


def abandon(connection: Connection, run: str, patience: timedelta) -> None:
    row = runs.find(connection, run, lock=True)
    silence = show_duration(patience.total_seconds())
    transitions.stop(connection, row, f"its host {row.host!r} was silent for {silence}")
    runs.change(connection, row.id, abandoned=True, attention=True)
