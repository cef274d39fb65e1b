"""The queues of runs. Runs of one owner that any place would suit alike are in one queue.

They all wait for the same, so a pass of the scheduler reads only the front of each queue, and writes the
reason once. Call these functions with the rigs locked.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Integer, Select, bindparam, case, exists, select

from faultwright.protocol.hosts import Needs
from faultwright.store.runs import change_each
from faultwright.store.tables import queues, runs
from faultwright.store.tables.columns import SafeText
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


_c = runs.c
_NEW = select(_c.id, _c.owner, _c.needs).where(_QUEUED, _c.queue.is_(None))


def admit(connection: Connection) -> None:
    """Put each new run into its queue."""
    rows = connection.execute(_NEW).all()
    change_each(connection, {row.id: {"queue": key_of(row.owner, Needs(**row.needs))} for row in rows})


def key_of(owner: str, needs: Needs) -> str:
    digest = needs.image.sha256 if needs.image else ""
    return digest_of(f"{owner} {needs.model_dump_json(exclude=_NO_BEARING_ON_PLACE)}{digest}".encode())


def _front(key: ColumnElement[str], *more: ColumnElement[bool]) -> Select[Any]:
    """The id of the first of a queue's runs that meet `more`."""
    waiting = select(_c.id).where(_QUEUED, _c.queue == key, _c.stop.is_(None), *more).limit(1)
    # The index cannot be read downwards by one column and upwards by the next in a single query.
    highest = waiting.with_only_columns(_c.priority).order_by(_c.priority.desc()).correlate_except(runs)
    return waiting.where(_c.priority == highest.scalar_subquery()).order_by(_c.seq).correlate_except(runs)


@cache
def _overview() -> Select[str, str | None]:
    # Each key is found by one step in the index, where `DISTINCT` would read every run.
    following = select(_c.queue).where(_QUEUED).order_by(_c.queue).limit(1).correlate_except(runs)
    keys = select(following.where(_c.queue > "").scalar_subquery().label("key")).cte(recursive=True)
    after = following.where(_c.queue > keys.c.key).scalar_subquery()
    keys = keys.union_all(select(after).where(keys.c.key.is_not(None)))
    untold = exists().where(_QUEUED, _c.queue == keys.c.key, _c.notices < 1, _c.stop.is_(None))
    told = (_front(keys.c.key).scalar_subquery() == queues.c.front) & ~untold
    query = select(keys.c.key, case((told, queues.c.waiting_for)))
    return query.outerjoin_from(keys, queues, queues.c.key == keys.c.key).where(keys.c.key.is_not(None))


def overview(connection: Connection) -> dict[str, str | None]:
    """Each queue's key, with what it was last said to wait for. None if its front or its runs are new."""
    return dict(connection.execute(_overview()).all())


@cache
def _next_runs() -> tuple[Select[Any], Select[Any], Select[Any]]:
    """The front; the next run of the same priority; and the front of the lower priorities."""
    key, priority = bindparam("key", type_=SafeText), bindparam("priority", type_=Integer)
    columns = (_c.id, _c.queue, _c.owner, _c.needs, _c.waiting_for, _c.priority, _c.seq)
    peer = select(*columns).where(_QUEUED, _c.queue == key, _c.stop.is_(None), _c.priority == priority)
    return (
        _front(key).with_only_columns(*columns),
        peer.where(_c.seq > bindparam("seq")).order_by(_c.seq).limit(1),
        _front(key, _c.priority < priority).with_only_columns(*columns),
    )


def next_run(connection: Connection, key: str, after: QueuedRun | None = None) -> QueuedRun | None:
    """The front of the queue, or the run behind `after`. Runs go by priority and then by arrival."""
    front, peer, lower = _next_runs()
    if after is None:
        row = connection.execute(front, {"key": key}).first()
    else:
        place = {"key": key, "priority": after.priority, "seq": after.seq}
        row = connection.execute(peer, place).first() or connection.execute(lower, place).first()
    if row is None:
        return None
    return QueuedRun(row.id, row.queue, row.owner, Needs(**row.needs), row.priority, row.seq, row.waiting_for)


_SELDOM_TOLD = select(_c.id).where(
    _QUEUED, _c.queue == bindparam("key"), _c.notices < bindparam("times"), _c.stop.is_(None)
)
_THIS = queues.c.key == bindparam("queue")
_WAIT = select(queues.c.waiting_for, queues.c.cause, queues.c.front).where(_THIS)
_SAVE = queues.update().where(_THIS)
_OVERTAKERS = select(queues.c.key, queues.c.overtakers).where(queues.c.overtakers.is_not(None))
_EMPTY = queues.delete().where(~exists().where(_QUEUED, _c.queue == queues.c.key))


def noticed_less_than(connection: Connection, key: str, times: int) -> list[str]:
    """The queue's runs that have fewer than this many events about their wait."""
    return list(connection.scalars(_SELDOM_TOLD, {"key": key, "times": times}))


def set_wait(connection: Connection, front: QueuedRun, waiting_for: str, cause: str) -> WaitChange:
    """Store what the run's queue waits for."""
    wait = {"waiting_for": waiting_for, "cause": cause, "front": front.id}
    before = connection.execute(_WAIT, {"queue": front.queue}).first()
    if before is None or before._asdict() != wait:
        _save(connection, front.queue, wait)
        return "cause" if before is None or before.cause != cause else "detail"
    return None


def overtakers(connection: Connection) -> dict[str, list[int]]:
    """For each queue that has been overtaken, the `seq` of the newest runs that did so."""
    return {row.key: row.overtakers for row in connection.execute(_OVERTAKERS)}


def set_overtakers(connection: Connection, key: str, seqs: list[int]) -> None:
    _save(connection, key, {"overtakers": seqs})


def _save(connection: Connection, key: str, values: Mapping[str, object]) -> None:
    if not connection.execute(_SAVE, {"queue": key, **values}).rowcount:
        connection.execute(queues.insert(), {"key": key, "waiting_for": "its turn", "cause": "", **values})


def forget_empty(connection: Connection) -> None:
    connection.execute(_EMPTY)
