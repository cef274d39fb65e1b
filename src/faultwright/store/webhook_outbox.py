"""The webhook outbox. A delivery is stored in the same transaction as the change that it reports."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.config import secret_urls
from faultwright.errors import NotFound
from faultwright.records.admin import Delivery, DeliveryFilter, DeliveryPage
from faultwright.records.suite import FinishedSuite
from faultwright.store import runs, suites
from faultwright.store.admin.subscriptions import events_of
from faultwright.store.database import lock_rigs
from faultwright.store.runs import RunRow
from faultwright.store.tables import deliveries, subscriptions
from faultwright.system.clock import now
from faultwright.wording import clip

DeliveryRow = Row[Any]

_MOST_BYTES = 19_000
"""With its links, a message then stays under 20 kB."""
_OF_THE_MOMENT = ("doing", "progress", "resumes_at", "stopping", "host_offline_since", "waiting_for")
"""The keys of a run that would be out of date by the time of a delivery."""
_MOST_BYTES_OF_RUNS = 12_000
"""Of the runs that a suite's message lists."""
_EXPENDABLE: dict[str, object] = {
    "labels": {},
    "variables": {},
    "rerun_by": [],
    "not_passed": [],
    "stranded": [],
    "rigs": [],
}
"""What a message loses, in this order, until it fits."""
KEPT_ATTEMPTS = 50


@dataclass(frozen=True)
class _Topic:
    """What a subscription's filters see of an event. A filter lets an event through if its field is None."""

    type: str
    outcomes: set[str] | None = None
    labels: Mapping[str, str] | None = None
    summed_up_in: "_Topic | None" = None
    """The message of the run's suite. A chat channel that will get that is spared this one."""

    def interests(self, subscription: Row[Any]) -> bool:
        if (
            subscription.format != "standard"
            and self.summed_up_in
            and self.summed_up_in.interests(subscription)
        ):
            return False
        if self.outcomes and subscription.outcomes and self.outcomes.isdisjoint(subscription.outcomes):
            return False
        return self.type in events_of(subscription) and (
            self.labels is None
            or all(
                key in self.labels and value in (None, self.labels[key])
                for key, value in subscription.labels.items()
            )
        )


@dataclass(frozen=True)
class _Message:
    topic: _Topic
    data: dict[str, Any]
    callback_url: str | None = None
    run: RunRow | None = None
    suite: str | None = None


def announce_runs(connection: Connection, type: str, rows: Sequence[RunRow]) -> None:
    labels_of = cache(partial(suites.labels_of, connection))

    def message(run: RunRow) -> _Message:
        data = runs.summary(run).model_dump(mode="json", exclude={"links", *_OF_THE_MOMENT})
        topic = _Topic(type, labels=run.labels)
        if type == "run.finished":
            suite = run.suite and _Topic("suite.finished", labels=labels_of(run.suite))
            topic = _Topic(type, {run.outcome}, run.labels, suite)
        return _Message(topic, data, run.callback_url, run)

    _queue(connection, [*map(message, rows)])


def announce_suite(connection: Connection, suite: FinishedSuite, callback_url: str | None) -> None:
    data = suite.model_dump(mode="json", exclude={"links"})
    sizes = accumulate(len(json.dumps(each)) + 2 for each in data["not_passed"])
    del data["not_passed"][sum(size <= _MOST_BYTES_OF_RUNS for size in sizes) :]
    # One incomplete run makes a suite incomplete. That must not hide its failures from a filter for those.
    outcomes = {str(suite.outcome), *(run.outcome for run in suite.not_passed)}
    topic = _Topic("suite.finished", outcomes, suite.labels)
    _queue(connection, [_Message(topic, data, callback_url, suite=suite.id)])


def announce(connection: Connection, type: str, data: dict[str, Any], run: RunRow | None) -> None:
    """For an event of a host or a rig, which `run` may have caused."""
    topic = _Topic(type, labels=run.labels if run else None)
    _queue(connection, [_Message(topic, data, run.callback_url if run else None, run)])


def _queue(connection: Connection, messages: Sequence[_Message]) -> None:
    """Each delivery has the standard message and, if its subscription's URL is encrypted, only the mask.

    The service adds the links, the format and the URL when it sends, since a local run knows none of them.
    """
    if not messages:
        return
    enabled = connection.execute(select(subscriptions).where(subscriptions.c.disabled.is_(None))).all()
    rows = []
    for message in messages:
        topic, run = message.topic, message.run
        targets = [(row.url, row.id) for row in enabled if topic.interests(row)]
        if message.callback_url:
            targets.append((message.callback_url, None))
        if targets:
            shared = {
                "type": topic.type,
                "run": run.id if run else None,
                "trace": run.trace if run else None,
                "suite": message.suite,
                "body": _body(topic.type, message.data),
                "state": "pending",
                "created_at": now(),
            }
            rows += [
                {**shared, "id": f"msg_{secrets.token_hex(12)}", "subscription": subscription, "url": url}
                for url, subscription in targets
            ]
    if rows:
        connection.execute(deliveries.insert(), rows)


def _body(type: str, data: dict[str, Any]) -> str:
    """The message as JSON, shortened if receivers would find it too large. The run document has it all."""
    message = {"type": type, "timestamp": now().isoformat(), "data": data}
    body = json.dumps(message)
    for key, empty in _EXPENDABLE.items():
        if len(body) > _MOST_BYTES:
            data = {**data, key: empty} if key in data else data
            body = json.dumps({**message, "data": {**_shortened(data), "truncated": True}})
    return body


def _shortened(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _shortened(item) for key, item in data.items()}
    return clip(data, 150) if isinstance(data, str) else data


_UNSTARTED = (
    select(deliveries.c.id, deliveries.c.round)
    .where(deliveries.c.state == "pending", ~deliveries.c.started)
    .order_by(deliveries.c.seq.desc())
    .limit(100)
)


def unstarted(connection: Connection) -> list[str]:
    """The pending deliveries that have no workflow yet, each as `id/round`. A redelivery is a new round.

    The newest come first, so that none waits behind a backlog that is being started again.
    """
    rows = connection.execute(_UNSTARTED).all()
    return [f"{row.id}/{row.round}" for row in reversed(rows)]


def mark_started(connection: Connection, delivery_round: str) -> None:
    id, _, round = delivery_round.partition("/")
    same = deliveries.update().where(deliveries.c.id == id, deliveries.c.round == int(round))
    connection.execute(same, {"started": True})


def start_again(connection: Connection) -> None:
    """Have each pending delivery's workflow started again. Temporal ignores those that it still has."""
    lock_rigs(connection)
    connection.execute(deliveries.update().where(deliveries.c.state == "pending"), {"started": False})


def due(connection: Connection, delivery_round: str) -> DeliveryRow | None:
    """The delivery, or None if it is no longer pending, was deleted, or has a later round."""
    id, _, round = delivery_round.partition("/")
    same = (deliveries.c.id == id, deliveries.c.round == int(round), deliveries.c.state == "pending")
    return connection.execute(select(deliveries).where(*same)).first()


def log_attempt(connection: Connection, seen: DeliveryRow, state: str, result: str) -> None:
    same = deliveries.c.id == seen.id
    if row := connection.execute(select(deliveries).where(same).with_for_update()).first():
        attempts = [*row.attempts, {"at": now().isoformat(), "result": result}][-KEPT_ATTEMPTS:]
        state = state if row.round == seen.round else row.state
        connection.execute(deliveries.update().where(same), {"state": state, "attempts": attempts})


def redeliver(connection: Connection, id: str) -> Delivery:
    again = {"state": "pending", "started": False, "round": deliveries.c.round + 1}
    connection.execute(deliveries.update().where(deliveries.c.id == id).values(again))
    if (row := connection.execute(select(deliveries).where(deliveries.c.id == id)).first()) is None:
        raise NotFound(f"there is no delivery {clip(id, 80)!r}")
    return _public(row)


def page(connection: Connection, wanted: DeliveryFilter) -> DeliveryPage:
    query = select(deliveries).order_by(deliveries.c.seq.desc()).limit(wanted.limit + 1)
    if wanted.run:
        query = query.where(deliveries.c.run == runs.find(connection, wanted.run).id)
    if wanted.suite:
        query = query.where(deliveries.c.suite == suites.find(connection, wanted.suite).id)
    for column in ("subscription", "state"):
        if chosen := getattr(wanted, column):
            query = query.where(deliveries.c[column] == chosen)
    if wanted.cursor:
        query = query.where(deliveries.c.seq < int(wanted.cursor))
    rows = connection.execute(query).all()
    shown = rows[: wanted.limit]
    cursor = str(shown[-1].seq) if len(rows) > len(shown) else None
    return DeliveryPage(deliveries=[_public(row) for row in shown], next=cursor)


def _public(row: DeliveryRow) -> Delivery:
    stored = {name: getattr(row, name) for name in Delivery.model_fields}
    return Delivery.model_validate(stored | {"url": secret_urls.shown(row.url)})
