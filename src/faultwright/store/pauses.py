"""A run's pause: asked for by a person, and then held by the workflow between two steps.

Lock the run's row before calling a function that changes it.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, select

from faultwright.errors import Conflict
from faultwright.protocol.workflow import PAUSE_PROTOCOL
from faultwright.records.event_types import PauseAsked, RunPaused, RunUnpaused
from faultwright.records.events import Pause, Question
from faultwright.records.requests import SeenPause
from faultwright.records.wire import updated
from faultwright.store import runs
from faultwright.store.lab import hosts
from faultwright.store.runs import HELD, OWNED, PLACED, RunRow, pause_of
from faultwright.store.tables import runs as table
from faultwright.system.clock import now

_WITH_PAUSE = select(table).where(PLACED, OWNED, table.c.pause.is_not(None))


def ask(connection: Connection, row: RunRow, by: str, length: timedelta) -> None:
    """A run that is paused already stays so, until the new time."""
    _check_pausable(connection, row)
    at = now()
    if row.pause:
        earlier = Pause(**row.pause)
        pause = updated(earlier, by=by, until=at + length)
        changes = _put_off(row, pause.until - earlier.until) if earlier.held else {}
    else:
        pause, changes = Pause(by=by, since=at, until=at + length), {"attention": True}
    runs.change(connection, row.id, pause=pause.model_dump(mode="json"), **changes)
    runs.append(connection, row.id, [PauseAsked(key=f"pausing/{at}", message=pause.in_words()).event()])


def _check_pausable(connection: Connection, row: RunRow) -> None:
    if row.state == "finished" or row.stop:
        state = "has finished" if row.state == "finished" else "is stopping"
        raise Conflict(f"run {row.id} {state}, so it cannot be paused")
    if row.state == "queued":
        raise Conflict(
            f"run {row.id} is queued, and only a run that has started can be paused. "
            f"To let others go first: faultwright priority {row.id} {row.priority - 1}"
        )
    for host in hosts.known(connection, row.owner):
        if host.name == row.host and host.offer.protocol < PAUSE_PROTOCOL:
            raise Conflict(
                f"run {row.id} cannot be paused: its host {host.name!r} runs an earlier release, which would "
                "not probe the faults again afterwards. Upgrade that worker"
            )


def hold(connection: Connection, row: RunRow) -> None:
    """Record that the workflow stands still. The run's time limits are put off to the pause's end."""
    if (shown := pause_of(row)) is None or shown.held:
        return
    if is_over(row) and not row.pause["held"]:
        lapse(connection, row)
        return
    runs.change(connection, row.id, progress=HELD + (row.progress or "prepare"))
    if row.pause["held"]:  # The workflow was reset, and has come back to the pause.
        return
    pause, number = updated(shown, held=True), row.pauses + 1
    changes = _put_off(row, pause.until - now())
    runs.change(connection, row.id, pause=pause.model_dump(mode="json"), pauses=number, **changes)
    message = f"{pause.in_words()}. No step is running, and any faults are still in place"
    runs.append(connection, row.id, [RunPaused(key=f"paused/{number}", message=message).event()])


def end(connection: Connection, row: RunRow, why: str) -> None:
    """Let the run go on, and take back the time that the pause did not use. A repeat does nothing."""
    if pause_of(row) is None:
        return
    pause = Pause(**row.pause)
    changes = _put_off(row, now() - pause.until) if pause.held else {}
    runs.change(connection, row.id, attention=True, pause=None, progress=_progress(row), **changes)
    key = _end_key(row) if pause.held else f"unpaused/{now()}"
    runs.append(connection, row.id, [RunUnpaused(key=key, message=why).event()])


def lapse(connection: Connection, row: RunRow) -> None:
    """For a pause that never took hold. Nobody was told that the rig may be touched, so the run goes on."""
    end(connection, row, f"the pause of {row.pause['by']} ran out before it took hold")


def at_stop(row: RunRow) -> dict[str, Any]:
    """The columns of this run once it is told to stop. A held pause is stored for `cut_short`."""
    held = (pause := pause_of(row)) and pause.held
    return {"pause": row.pause if held else None, "progress": _progress(row)}


def cut_short(row: RunRow) -> Pause | None:
    """The pause that held the run when it was stopped, unless its own author cancelled the run."""
    pause = Pause(**row.pause) if row.pause and row.stop else None
    return pause if pause and pause.held and pause.by != row.cancelled_by else None


def last_ended(connection: Connection, row: RunRow) -> datetime | None:
    """When the run was last let go on."""
    ended = runs.event(connection, row.id, _end_key(row)) if row.pauses else None
    return ended.at if ended else None


def is_over(row: RunRow) -> bool:
    return bool((pause := pause_of(row)) and pause.until <= now())


def every(connection: Connection, owner: str) -> Sequence[RunRow]:
    """The owner's runs that have a pause."""
    return connection.execute(_WITH_PAUSE, {"owned_by": owner}).all()


def _progress(row: RunRow) -> str | None:
    return str(row.progress).removeprefix(HELD) if row.progress else None


def _end_key(row: RunRow) -> str:
    return f"unpaused/{row.pauses}"


def _put_off(row: RunRow, by: timedelta) -> dict[str, Any]:
    """The stored deadlines are moved, so that a replica of the first release also leaves the run alone."""
    changes = {"deadline": row.deadline and row.deadline + by}
    if row.question and (question := Question(**row.question)).deadline:
        changes["question"] = updated(question, deadline=question.deadline + by).model_dump(mode="json")
    return changes


def locked_as_seen(connection: Connection, run: str, seen: SeenPause) -> RunRow:
    """The run's row. Raises `Conflict` if it has a pause that the person did not see."""
    row = runs.find(connection, run, lock=True)
    if seen and (pause := runs.pause_of(row)) and pause.until != seen:
        raise Conflict(f"the pause of run {row.id} has changed since you looked. It is {pause.in_words()}")
    return row
