"""Takes a run off a sick rig, and puts it back into the queue."""

from datetime import timedelta

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs
from faultwright.records.event_types import RunMoved, RunStarted
from faultwright.records.events import Event
from faultwright.records.wire import updated
from faultwright.store import pauses, runs
from faultwright.store.runs import RunRow
from faultwright.store.tables import events
from faultwright.system.clock import now
from faultwright.wording import clip


def requeue(connection: Connection, row: RunRow, needs: Needs, reason: str) -> None:
    """The run keeps its priority and its time of arrival. The caller has locked it, and ended its lease."""
    pauses.end(connection, row, "the pause is dropped, because the run leaves its rig")
    _set_events_aside(connection, row.id, f"moved-{needs.moves}/")
    runs.change(
        connection,
        row.id,
        state="queued",
        needs=needs.model_dump(mode="json"),
        image=row.image and {**row.image, "installed": None, "version": None},
        deadline=now() + timedelta(seconds=row.queue_timeout) if row.queue_timeout is not None else None,
        notices=0,
        **dict.fromkeys(["job", "token", "decision", "host", "rig", "queue"]),
        **dict.fromkeys(["started_at", "progress", "resumes_at", "waiting_for"]),
    )
    message = f"left rig {row.rig}, and quarantined it: {clip(reason, 2000)}"
    runs.append(connection, row.id, [RunMoved(key=key(count(row), row.host), message=message).event()])


def count(row: RunRow) -> int:
    """How many sick rigs the run has left."""
    return int((row.needs or {}).get("moves", 0))


def last(connection: Connection, row: RunRow) -> Event | None:
    history = runs.history(connection, row.id) if count(row) else []
    return next((event for _, event in reversed(history) if event.type == RunMoved.type), None)


def key(moves: int, host: str) -> str:
    """That of the event which says that the run left this host's rig, after so many earlier moves."""
    return f"moved/{moves}/{host}"


def _set_events_aside(connection: Connection, run: str, prefix: str) -> None:
    """A run has each key and each name of evidence once, and the next rig's events need the same ones."""
    history = runs.history(connection, run)
    started = max(seq for seq, event in history if event.type == RunStarted.type)
    for seq, event in history:
        if seq >= started:
            kept = event.collection and updated(event.collection, folder=prefix + event.collection.folder)
            evidence = {prefix + name: digest for name, digest in event.evidence.items()}
            aside = updated(event, key=prefix + event.key, evidence=evidence, collection=kept)
            body = aside.model_dump_json(exclude_defaults=True)
            connection.execute(events.update().where(events.c.seq == seq), {"key": aside.key, "body": body})
