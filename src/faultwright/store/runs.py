"""Runs and their events: storing and finding them."""

import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    Row,
    Select,
    bindparam,
    case,
    exists,
    func,
    literal_column,
    select,
)

from faultwright.protocol.workflow import RESTORE
from faultwright.records.events import EXIT_CODES, Event, Pause
from faultwright.records.hosts import OFFLINE_AFTER
from faultwright.records.run import RunSummary
from faultwright.records.run.doing import RESTORING, doing
from faultwright.records.wire import updated
from faultwright.store.database import find_by_id, insert_new
from faultwright.store.tables import (
    LookupKey,
    UtcDateTime,
    events,
    hosts,
    queues,
    run_evidence,
    run_labels,
    runs,
)
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of

RunRow = Row[Any]
LIVE_STATES = ("queued", "running", "waiting")
# Written into the statements, which would otherwise be put together again at each call.
LIVE = runs.c.state.in_([literal_column(f"'{state}'") for state in LIVE_STATES])
PLACED = runs.c.state.in_([literal_column("'running'"), literal_column("'waiting'")])
OWNED = runs.c.owner == bindparam("owned_by")
HELD = "paused; next: "
"""What a run's `progress` starts with while its workflow stands still."""
_COLLECTED = "collected_events"
_IDS_AT_ONCE = 500
"""A statement can have only so many parameters."""

# A queued run's own column has only what its last event said. Its queue has the present reason.
_OF_QUEUE = select(queues.c.waiting_for).where(queues.c.key == runs.c.queue).scalar_subquery()
_IN_QUEUE = (runs.c.state == "queued") & runs.c.waiting_for.is_not(None)
# A placed run waits for its host while that is offline.
_OFFLINE = hosts.c.last_seen <= bindparam(
    "offline_before", callable_=lambda: now() - OFFLINE_AFTER, type_=UtcDateTime()
)
_HOST_STATE = case((hosts.c.drained.is_(None), "offline"), else_="offline and drained")
_ITS_HOST = (hosts.c.owner == runs.c.owner) & (hosts.c.name == runs.c.host) & _OFFLINE
_OF_HOST = (
    select("its host '" + hosts.c.name + "', which is " + _HOST_STATE).where(_ITS_HOST).scalar_subquery()
)
_OFFLINE_SINCE = case((PLACED, select(hosts.c.last_seen).where(_ITS_HOST).scalar_subquery()))
_AT_PRESENT = case((_IN_QUEUE, _OF_QUEUE), (PLACED, _OF_HOST))
_WAITING_FOR = func.coalesce(_AT_PRESENT, runs.c.waiting_for).label("waiting_for")
ROWS: Select[Any] = select(
    *(column for column in runs.c if column is not runs.c.waiting_for),
    _WAITING_FOR,
    _OFFLINE_SINCE.label("host_offline_since"),
)
_LOCKED_ROWS = ROWS.with_for_update()
_AMONG = runs.c.id.in_(bindparam("ids", expanding=True))
_SOME_ROWS, _SOME_LOCKED_ROWS = ROWS.where(_AMONG), _LOCKED_ROWS.where(_AMONG)
_CHANGE = runs.update().where(runs.c.id == bindparam("changed"))
_OF_RUN = events.c.run == bindparam("of_run")
_TAKEN_KEYS = select(events.c.key).where(_OF_RUN, events.c.key.in_(bindparam("keys", expanding=True)))
_HISTORY = select(events.c.seq, events.c.body).where(
    _OF_RUN, events.c.seq > bindparam("after", type_=BigInteger)
)
_HISTORY = _HISTORY.order_by(events.c.seq).limit(bindparam("most", type_=Integer))
_NO_LIMIT = 2**31 - 1
_SUMMARY_FIELDS = frozenset(RunSummary.model_fields)


def new_id() -> str:
    return secrets.token_hex(8)


def add_all(connection: Connection, new: Sequence[tuple[Mapping[str, Any], Iterable[str]]]) -> list[RunRow]:
    """Insert runs in order, each with the evidence that it refers to, and return their rows.

    A run is left out if an earlier one has its submitter and idempotency key.
    """
    # One statement takes only rows that have the same columns.
    for _, alike in groupby((values for values, _ in new), set):
        insert_new(
            connection, runs, [{**each, "name_digest": digest_of_name(each["name"])} for each in alike]
        )
    digests = {values["id"]: digests for values, digests in new}
    rows = find_all(connection, digests)
    labels = [
        {"seq": row.seq, "key": key, "value": value} for row in rows for key, value in row.labels.items()
    ]
    insert_new(connection, run_labels, labels)
    _refer_each(connection, ((row.id, digests[row.id]) for row in rows))
    return rows


def by_key(connection: Connection, submitter: str, key: str) -> RunRow | None:
    same = (runs.c.submitted_by == submitter, runs.c.idempotency_key == key)
    return connection.execute(select(runs).where(*same)).first()


def find(connection: Connection, run: str, *, lock: bool = False) -> RunRow:
    """The run with this id, or the only one whose id starts with these four or more characters."""
    return find_by_id(connection, _LOCKED_ROWS if lock else ROWS, runs.c.id, run, "run")


def find_all(connection: Connection, ids: Iterable[str], *, lock: bool = False) -> list[RunRow]:
    """Those of the runs that exist, in the order given. Call `lock_rigs` before locking several."""
    query, wanted = _SOME_LOCKED_ROWS if lock else _SOME_ROWS, list(ids)
    found: dict[str, RunRow] = {}
    for start in range(0, len(wanted), _IDS_AT_ONCE):
        some = {"ids": wanted[start : start + _IDS_AT_ONCE]}
        found |= {row.id: row for row in connection.execute(query, some)}
    return [found[id] for id in wanted if id in found]


def of_suite(connection: Connection, suite: str, *, lock_live: bool = False) -> Sequence[RunRow]:
    """In the order of submission. With `lock_live`, only those that have not finished, and locked."""
    query = ROWS.where(runs.c.suite == suite).order_by(runs.c.seq)
    return connection.execute(query.where(LIVE).with_for_update() if lock_live else query).all()


def unfinished(connection: Connection) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for row in connection.execute(select(runs.c.owner, runs.c.id).where(LIVE).order_by(runs.c.seq)):
        found.setdefault(row.owner, []).append(row.id)
    return found


def of_owner(connection: Connection, owner: str) -> list[str]:
    return list(connection.scalars(select(runs.c.id).where(runs.c.owner == owner).order_by(runs.c.seq)))


def live_run_of(connection: Connection, submitter: str) -> str | None:
    live = select(runs.c.id).where(LIVE, runs.c.submitted_by == submitter)
    return next(iter(connection.scalars(live.limit(1))), None)


def latest_of(connection: Connection, submitter: str) -> RunRow | None:
    theirs = select(runs).where(runs.c.submitted_by == submitter)
    return connection.execute(theirs.order_by(runs.c.seq.desc()).limit(1)).first()


def last_passed(
    connection: Connection, name_digest: str, rig: str | None, manifests: Iterable[str] | None = None
) -> str | None:
    """The id of the newest run of this name that passed on this rig. A rejudge does not count."""
    same = (runs.c.name_digest == name_digest, runs.c.rig.is_not_distinct_from(rig))
    passed = select(runs.c.id).where(*same, runs.c.outcome == "passed", runs.c.rejudges.is_(None))
    if manifests is not None:
        passed = passed.where(runs.c.manifest.in_(list(manifests)))
    return next(iter(connection.scalars(passed.order_by(runs.c.seq.desc()).limit(1))), None)


def versions_of(connection: Connection, name: str, rig: str | None, most: int) -> list[RunRow]:
    """Each `manifest`, `rig` and `outcome` of the runs of this name that passed or are live, newest first.

    With a `rig`, the runs on other rigs are left out.
    """
    columns = (runs.c.manifest, runs.c.rig, runs.c.outcome)
    wanted = (named(name), (runs.c.outcome == "passed") | LIVE)
    query = select(*columns).where(*wanted, runs.c.rejudges.is_(None), runs.c.manifest.is_not(None))
    if rig:
        query = query.where((runs.c.rig == rig) | runs.c.rig.is_(None))
    return list(
        connection.execute(query.group_by(*columns).order_by(func.max(runs.c.seq).desc()).limit(most))
    )


def named(name: str) -> ColumnElement[bool]:
    return runs.c.name_digest == digest_of_name(name)


def digest_of_name(name: str) -> str:
    """Editors and file systems store an accent either in its letter or after it. Both give one digest."""
    return digest_of(unicodedata.normalize("NFC", name).encode(errors="replace"))


def needed_by(connection: Connection, host: str, digest: str) -> bool:
    """Whether the evidence belongs to a live run of this host, or to such a run's baseline."""
    ids = set()
    for job in connection.scalars(select(runs.c.job).where(PLACED, runs.c.job.is_not(None))):
        if host == job["host"] or host in job.get("lanes", ()):
            ids |= {job["run"], (job.get("baseline") or {}).get("run") or job["run"]}
    return bool(
        connection.scalar(
            select(exists().where(run_evidence.c.digest == digest, run_evidence.c.run.in_(ids)))
        )
    )


def change(connection: Connection, run: str, **values: Any) -> None:
    connection.execute(_CHANGE, {"changed": run, **values})


def change_each(connection: Connection, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Change the same columns of each of these runs."""
    if rows := [{"changed": run, **values} for run, values in changes.items()]:
        connection.execute(_CHANGE, rows)


@contextmanager
def collecting_events(connection: Connection) -> Iterator[dict[str, list[Event]]]:
    """Yields a dictionary in which `append` lists, by run, the events that it stores on this connection."""
    collected: dict[str, list[Event]] = {}
    connection.info[_COLLECTED] = collected
    try:
        yield collected
    finally:
        if not connection.invalidated:
            del connection.info[_COLLECTED]


def append(connection: Connection, run: str, given: Sequence[Event]) -> list[Event]:
    """Store and return the events whose keys the run does not have yet.

    The caller must have locked the run's row. Events then commit in the order of `seq`, so a reader that
    follows `seq` misses none.
    """
    if not given:
        return []
    known = set(connection.scalars(_TAKEN_KEYS, {"of_run": run, "keys": [each.key for each in given]}))
    first = {each.key: each for each in reversed(given)}
    new = [first[key] for key in dict.fromkeys(each.key for each in given) if LookupKey.of(key) not in known]
    append_new(connection, {run: new})
    return new


def append_new(connection: Connection, by_run: Mapping[str, Sequence[Event]]) -> None:
    """Like `append` for many runs at once, if no run can have one of these keys yet."""
    rows = [
        {"run": run, "key": each.key, "body": each.model_dump_json(exclude_defaults=True)}
        for run, new in by_run.items()
        for each in new
    ]
    insert_new(connection, events, rows)
    _refer_each(
        connection,
        ((run, (digest for each in new for digest in each.evidence.values())) for run, new in by_run.items()),
    )
    if _COLLECTED in connection.info:
        for run, new in by_run.items():
            connection.info[_COLLECTED].setdefault(run, []).extend(new)


def refer(connection: Connection, run: str, digests: Iterable[str]) -> None:
    """Record that this evidence belongs to the run."""
    _refer_each(connection, [(run, digests)])


def _refer_each(connection: Connection, owned: Iterable[tuple[str, Iterable[str]]]) -> None:
    rows = [{"run": run, "digest": digest} for run, digests in owned for digest in set(digests)]
    insert_new(connection, run_evidence, rows)


def refers(connection: Connection, run: str, digest: str) -> bool:
    return bool(
        connection.scalar(select(exists().where(run_evidence.c.run == run, run_evidence.c.digest == digest)))
    )


def history(
    connection: Connection, run: str, after: int = 0, limit: int = _NO_LIMIT
) -> list[tuple[int, Event]]:
    rows = connection.execute(_HISTORY, {"of_run": run, "after": after, "most": limit})
    return [(row.seq, Event.model_validate_json(row.body)) for row in rows]


def event(connection: Connection, run: str, key: str) -> Event | None:
    body = connection.scalar(select(events.c.body).where(events.c.run == run, events.c.key == key))
    return Event.model_validate_json(body) if body else None


def pause_of(row: RunRow) -> Pause | None:
    """A replica of the first release leaves the pause's column as it is when it stops a run or steps on."""
    if not row.pause or row.stop or row.state == "finished":
        return None
    pause = Pause(**row.pause)
    return updated(pause, held=pause.held and (row.progress or "").startswith(HELD))


def summary(row: RunRow, *, interrupted: bool = False) -> RunSummary:
    """`interrupted` means that the process that drives this live run has died."""
    values = {name: value for name, value in zip(row._fields, row, strict=True) if name in _SUMMARY_FIELDS}
    # A replica of the first release never clears the timer's column, so it is believed only in a live wait.
    timer = values.pop("resumes_at")
    run = RunSummary(**values, paused=pause_of(row), exit_code=EXIT_CODES.get(row.outcome))
    if row.state == "finished":
        return run
    restores = row.state != "queued" and (row.stop or row.progress == RESTORE.words)
    stands_still = row.stop or interrupted or (run.paused and run.paused.held)
    resume = f"`faultwright resume {row.id}`: its process has died"
    run = updated(
        run,
        progress=RESTORING if restores else row.progress,
        resumes_at=timer if row.state == "running" and not stands_still and timer and timer > now() else None,
        stopping=row.stop,
        waiting_for=resume if interrupted else row.waiting_for,
    )
    return updated(run, doing=doing(run, interrupted=interrupted))
