"""The queues of runs. Runs of one owner that any place would suit alike are in one queue.

They all wait for the same, so a pass of the scheduler reads only the front of each queue, and writes the
reason once. Call these functions with the rigs locked.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, Executable, select

from faultwright.protocol.hosts import Needs
from faultwright.store.runs import change_each
from faultwright.store.tables import queues, runs
from faultwright.system.evidence import digest_of

WaitChange = Literal["cause", "detail"] | None
"""What is new about a queue's wait. A detail is the run at its front, or the run that is ahead of that."""

_QUEUED = runs.c.state == "queued"
_NO_BEARING_ON_PLACE = {"baseline", "baseline_manifests", "recording", "sweep", "image", "on_mismatch"}
"""Of an image, only the digest counts. `on_mismatch` needs a later host, which the stored verbs show."""


@dataclass(frozen=True, eq=False)
class QueuedRun:
    id: str
    queue: str
    owner: str
    needs: Needs
    priority: int
    seq: int
    waiting_for: str | None = None


def admit(connection: Connection) -> None:
    """Put each new run into its queue."""
    new = select(runs.c.id, runs.c.owner, runs.c.needs).where(_QUEUED, runs.c.queue.is_(None))
    rows = connection.execute(new).all()
    change_each(connection, {row.id: {"queue": key_of(row.owner, Needs(**row.needs))} for row in rows})


def key_of(owner: str, needs: Needs) -> str:
    digest = needs.image.sha256 if needs.image else ""
    return digest_of(f"{owner} {needs.model_dump_json(exclude=_NO_BEARING_ON_PLACE)}{digest}".encode())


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
        if peer := _first(connection, earliest.where(c.priority == after.priority, c.seq > after.seq)):
            return peer
        waiting = waiting.where(c.priority < after.priority)
    # The index cannot be read downwards by one column and upwards by the next in a single query.
    highest = waiting.with_only_columns(c.priority).order_by(c.priority.desc()).correlate(None)
    return _first(connection, earliest.where(c.priority == highest.scalar_subquery()))


def _first(connection: Connection, query: Executable) -> QueuedRun | None:
    if (row := connection.execute(query).first()) is None:
        return None
    return QueuedRun(row.id, row.queue, row.owner, Needs(**row.needs), row.priority, row.seq, row.waiting_for)


def noticed_less_than(connection: Connection, key: str, times: int) -> list[str]:
    """The queue's runs that have fewer than this many events about their wait."""
    few = (runs.c.queue == key, runs.c.notices < times, runs.c.stop.is_(None))
    return list(connection.scalars(select(runs.c.id).where(_QUEUED, *few)))


def set_wait(connection: Connection, front: QueuedRun, waiting_for: str, cause: str) -> WaitChange:
    """Store what the run's queue waits for."""
    wait, c = {"waiting_for": waiting_for, "cause": cause, "front": front.id}, queues.c
    before = connection.execute(select(c.waiting_for, c.cause, c.front).where(c.key == front.queue)).first()
    if before is None or before._asdict() != wait:
        _save(connection, front.queue, wait)
        return "cause" if before is None or before.cause != cause else "detail"
    return None


def overtakers(connection: Connection) -> dict[str, list[int]]:
    """For each queue that has been overtaken, the `seq` of the newest runs that did so."""
    query = select(queues.c.key, queues.c.overtakers).where(queues.c.overtakers.is_not(None))
    return {row.key: row.overtakers for row in connection.execute(query)}


def set_overtakers(connection: Connection, key: str, seqs: list[int]) -> None:
    _save(connection, key, {"overtakers": seqs})


def _save(connection: Connection, key: str, values: Mapping[str, object]) -> None:
    if not connection.execute(queues.update().where(queues.c.key == key), values).rowcount:
        connection.execute(queues.insert(), {"key": key, "waiting_for": "its turn", "cause": "", **values})


def keep_only(connection: Connection, keys: Collection[str]) -> None:
    for key in set(connection.scalars(select(queues.c.key))).difference(keys):
        connection.execute(queues.delete().where(queues.c.key == key))
