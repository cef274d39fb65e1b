"""Sums up the runs that wait. No query here reads a finished run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Text, case, cast, func, select

from faultwright.protocol.hosts import Needs
from faultwright.store.runs import PLACED, RunRow, find_all
from faultwright.store.tables import runs


@dataclass(frozen=True)
class Backlog:
    """Queued runs that any place would suit alike."""

    needs: Needs
    size: int
    since: datetime
    """When the oldest was submitted."""
    queue: str | None

    @property
    def admitted(self) -> bool:
        """Whether the scheduler has seen them."""
        return self.queue is not None


def queued(connection: Connection, owner: str | None = None) -> list[Backlog]:
    """With no owner, everyone's."""
    c = runs.c
    unadmitted_needs = case((c.queue.is_(None), cast(c.needs, Text)))
    sums = select(func.min(c.seq).label("seq"), func.count().label("size"))
    sums = sums.add_columns(func.min(c.created_at).label("since"))
    ours = sums.where(c.state == "queued", c.stop.is_(None), *([c.owner == owner] if owner else []))
    groups = ours.group_by(c.queue, unadmitted_needs).subquery()
    query = select(c.needs, c.queue, groups.c.size, groups.c.since).join_from(
        groups, runs, c.seq == groups.c.seq
    )
    return [Backlog(Needs(**row.needs), row.size, row.since, row.queue) for row in connection.execute(query)]


@dataclass(frozen=True)
class RunOrder:
    """Every owner's queued runs, by priority and then arrival."""

    leaders: Mapping[str, str]
    """For each run's id, the id of the first run in its queue."""
    needs: Mapping[str, Needs]
    """Of each of those first runs. Any place suits the rest of its queue alike."""

    def suited(self, suits: Callable[[Needs], bool]) -> list[str]:
        """The ids of the runs whose needs suit."""
        chosen = {leader for leader, needs in self.needs.items() if suits(needs)}
        return [run for run, leader in self.leaders.items() if leader in chosen]


def in_order(connection: Connection) -> RunOrder:
    """A run that the scheduler has not seen counts as a queue of its own."""
    c = runs.c
    query = select(c.id, c.queue, case((c.queue.is_(None), c.needs)).label("needs"))
    query = query.where(c.state == "queued", c.stop.is_(None)).order_by(c.priority.desc(), c.seq)
    rows = connection.execute(query).all()
    fronts: dict[str, str] = {}
    leaders = {row.id: fronts.setdefault(row.queue, row.id) if row.queue else row.id for row in rows}
    needs = {row.id: Needs(**row.needs) for row in rows if not row.queue}
    needs |= {row.id: Needs(**row.needs) for row in find_all(connection, [*fronts.values()])}
    return RunOrder(leaders, needs)


def waiting_for_people(connection: Connection, owner: str) -> Sequence[RunRow]:
    """The runs that have a question or a pause."""
    waits = runs.c.question.is_not(None) | runs.c.pause.is_not(None)
    return connection.execute(select(runs).where(PLACED, runs.c.owner == owner, waits)).all()
