"""Stops the runs whose time is up, and those whose host is gone."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from faultwright.records.events import Pause, Question
from faultwright.store import pauses, runs, scheduling, transitions
from faultwright.store.lab import hosts
from faultwright.store.runs import RunRow
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now


def overdue(connection: Connection, owner: str) -> list[str]:
    return [row.id for row in scheduling.maybe_overdue(connection, owner, now()) if _why_overdue(row)]


def expire(connection: Connection, run: str) -> None:
    row = runs.find(connection, run, lock=True)
    if why := _why_overdue(row):
        transitions.stop(connection, row, why)


def pauses_run_out(connection: Connection, owner: str) -> list[str]:
    return [row.id for row in pauses.every(connection, owner) if pauses.is_over(row)]


def end_pause(connection: Connection, run: str) -> None:
    """A person may still be working on a held run's rig, so the run may not go on. Its end quarantines."""
    row = runs.find(connection, run, lock=True)
    if not pauses.is_over(row):
        return
    pause = Pause(**row.pause)
    if not pause.held:
        pauses.lapse(connection, row)
        return
    reason = f"the pause of {pause.by} ran out at {pause.until:%Y-%m-%d %H:%M:%S} UTC"
    transitions.stop(connection, row, reason)


def _why_overdue(row: RunRow) -> str | None:
    if (pause := runs.pause_of(row)) and pause.held:
        return None
    if row.deadline and row.deadline <= now():
        if row.state == "queued":
            waited = show_duration(row.queue_timeout or (row.deadline - row.created_at).total_seconds())
            return f"its queue_timeout of {waited} passed while it waited for {row.waiting_for or 'a host'}"
        return f"its timeout of {show_duration(row.timeout)} passed"
    if row.question and (question := Question(**row.question)).deadline and question.deadline <= now():
        return f"nobody decided within {show_duration(row.decision_timeout)}: {question.subject}"
    return None


def stranded(
    connection: Connection, owner: str, timeout: timedelta, rig_timeout: timedelta, since: datetime
) -> dict[str, timedelta]:
    """The runs whose substrate died with their silent host, each with the timeout that has passed.

    A host's silence counts from no earlier than `since`, when this process was first able to hear it.
    A run on an external tier is never included: its faults are still in place, and only its host knows them.
    Nor is a paused run, whose host may be restarted. It counts the silence from the end of its pause.
    """
    known = {host.name: host for host in hosts.known(connection, owner)}
    silence = {name: now() - max(host.last_seen, since) for name, host in known.items()}
    if not (silent := [name for name in known if silence[name] > min(timeout, rig_timeout)]):
        return {}
    return {
        row.id: allowed
        for row in scheduling.live_on(connection, owner, silent)
        if silence[row.host] > (allowed := rig_timeout if row.rig else timeout)
        and (row.rejudges or row.needs["tier"] not in known[row.host].offer.external_tiers)
        and not runs.pause_of(row)
        and now() - (pauses.last_ended(connection, row) or since) > allowed
    }


def abandon(connection: Connection, run: str, timeout: timedelta) -> None:
    """Stop a stranded run, and tell its workflow not to wait for the host."""
    row = runs.find(connection, run, lock=True)
    silence = show_duration(timeout.total_seconds())
    transitions.stop(connection, row, f"its host {row.host!r} was silent for {silence}")
    runs.change(connection, row.id, abandoned=True, attention=True)
