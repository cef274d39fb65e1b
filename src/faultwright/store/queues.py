"""The queues of runs. Runs of one owner that any place would suit alike are in one queue.

They all wait for the same, so a pass of the scheduler reads only the front of each queue, and writes the
reason once. Call these functions with the rigs locked.
"""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.protocol.hosts import Needs
from faultwright.store.runs import change_each
from faultwright.store.tables import queues, runs
from faultwright.system.evidence import digest_of

QueuedRun = Row[Any, Any, Any, Any, Any, Any, Any]

_QUEUED = runs.c.state == "queued"
_NO_BEARING_ON_PLACE = {"baseline", "baseline_manifests", "recording", "sweep"}


def admit(connection: Connection) -> None:
    """Put each new run into its queue."""
    new = select(runs.c.id, runs.c.owner, runs.c.needs).where(_QUEUED, runs.c.queue.is_(None))
    keys = {}
    for row in connection.execute(new).all():
        needs = Needs(**row.needs).model_dump_json(exclude=_NO_BEARING_ON_PLACE)
        keys[row.id] = {"queue": digest_of(f"{row.owner} {needs}".encode())}
    change_each(connection, keys)


def keys(connection: Connection) -> Iterator[str]:
    """Each is found by one step in the index, where `DISTINCT` would read every run."""
    following, key = select(runs.c.queue).order_by(runs.c.queue).limit(1), ""
    while key := connection.scalar(following.where(_QUEUED, runs.c.queue > key)) or "":
        yield key


def next_run(connection: Connection, key: str, after: QueuedRun | None = None) -> QueuedRun | None:
    """The front of the queue, or the run behind `after`. Runs go by priority and then by arrival."""
    c = runs.c
    waiting = select(c.id, c.queue, c.owner, c.needs, c.waiting_for, c.priority, c.seq)
    waiting = waiting.where(_QUEUED, c.queue == key, c.stop.is_(None)).limit(1)
    earliest = waiting.order_by(c.seq)
    if after:
        if peer := connection.execute(
            earliest.where(c.priority == after.priority, c.seq > after.seq)
        ).first():
            return peer
        waiting = waiting.where(c.priority < after.priority)
    # The index cannot be read downwards by one column and upwards by the next in a single query.
    highest = waiting.with_only_columns(c.priority).order_by(c.priority.desc()).correlate(None)
    return connection.execute(earliest.where(c.priority == highest.scalar_subquery())).first()


def noticed_less_than(connection: Connection, key: str, times: int) -> list[str]:
    """The queue's runs that have fewer than this many events about their wait."""
    few = (runs.c.queue == key, runs.c.notices < times, runs.c.stop.is_(None))
    return list(connection.scalars(select(runs.c.id).where(_QUEUED, *few)))


def set_wait(connection: Connection, key: str, waiting_for: str, cause: str) -> bool:
    """Store what the queue waits for, and say whether the cause is a new one."""
    same, wait = queues.c.key == key, {"waiting_for": waiting_for, "cause": cause}
    before = connection.execute(select(queues.c.waiting_for, queues.c.cause).where(same)).first()
    if before is None:
        connection.execute(queues.insert(), {"key": key, **wait})
    elif before._asdict() != wait:
        connection.execute(queues.update().where(same), wait)
    return before is None or before.cause != wait["cause"]


def keep_only(connection: Connection, keys: Collection[str]) -> None:
    for key in set(connection.scalars(select(queues.c.key))).difference(keys):
        connection.execute(queues.delete().where(queues.c.key == key))
