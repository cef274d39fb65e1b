"""Starts the queued runs that `Placement` finds a place for, and records why the others wait."""

import json
from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import RunQueued, RunStarted
from faultwright.records.lab import Hold, hold_ids
from faultwright.records.wire import updated
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import holds
from faultwright.service.scheduling.placement import Lease, Place, Placement, Retired, RigState, Wait
from faultwright.service.scheduling.turns import Turns
from faultwright.service.scheduling.unchanged_waits import UnchangedWaits
from faultwright.service.submitting import earlier_runs
from faultwright.store import queues, runs, scheduling, transitions
from faultwright.store.database import lock_rigs
from faultwright.store.lab import hosts, rigs
from faultwright.store.queues import QueuedRun
from faultwright.store.runs import RunRow
from faultwright.system.clock import now

_MOST_NOTICES = 4
"""Events about its wait that a run gets before it is at the front. Each new cause costs one for every run."""


def rig_states(connection: Connection) -> list[RigState]:
    """By name. A state that has not changed is usually the same object as before."""
    return [_rig_state(*row) for row in scheduling.rig_states(connection)]


@lru_cache(maxsize=20_000)
def _rig_state(
    name: str,
    quarantine: str | None,
    run: str | None,
    retired: bool,
    host: str,
    image: str | None,
    unchecked: bool,
    run_owner: str | None,
    run_host: str | None,
    hold: str | None,
    tags: str,
) -> RigState:
    return RigState(
        name,
        quarantine,
        Lease(run, run_owner or SERVICE, run_host) if run else None,
        Hold(**json.loads(hold)) if hold else None,
        Retired(host, json.loads(tags)) if retired else None,
        image,
        unchecked,
    )


class Scheduler:
    """One pass over one owner's queue. Making one locks the rigs until the connection's transaction ends."""

    def __init__(
        self, connection: Connection, owner: str, database_id: str, is_interrupted: Callable[[str], bool]
    ) -> None:
        lock_rigs(connection)
        holds.settle(connection)
        self._connection, self._owner, self._database_id = connection, owner, database_id
        self._hosts, self._rigs = hosts.known(connection), rig_states(connection)
        busy_slots = scheduling.busy_slots(connection, owner)
        self._placement = Placement(owner, self._hosts, self._rigs, busy_slots, is_interrupted)

    def place_all(self, *, wait_for_person: bool, unchanged: UnchangedWaits | None = None) -> None:
        """A run whose rig is gone is stopped. Without `wait_for_person`, so is one that needs a person.

        A pass that is given the same `unchanged` as the last one does the same, with less work.
        """
        connection, unchanged = self._connection, unchanged or UnchangedWaits()
        queues.admit(connection)
        queues.forget_empty(connection)
        turns = Turns(self._placement, queues.overtakers(connection))

        def line_up(key: str, after: QueuedRun | None = None) -> None:
            if run := queues.next_run(connection, key, after):
                turns.add(run)

        for key in unchanged.others(queues.overview(connection), self._hosts, self._rigs):
            line_up(key)
        # Once a run has to wait, so do those behind it, and they are not read.
        while turn := turns.take():
            run = turn.run
            if run.owner != self._owner:
                if self._placement.reserve(turn.found, run.id, run.owner):
                    line_up(run.queue, run)
            elif self._leaves_queue(run, turn.found, wait_for_person):
                for key, overtakers in turn.overtaken.items():
                    queues.set_overtakers(connection, key, overtakers)
                line_up(run.queue, run)
            elif isinstance(turn.found, Wait):
                unchanged.note(run, turn.found)

    def has_prospect(self, needs: Needs) -> bool:
        """Whether a run with these needs could start, now or later, without a person's help."""
        found = self._placement.find(needs)
        return isinstance(found, Place) or _is_worth_waiting(found, wait_for_person=False)

    def _leaves_queue(self, front: QueuedRun, found: Place | Wait, wait_for_person: bool) -> bool:
        """Start or stop the run, or else record why its queue waits."""
        lost = holds.why_lost(self._connection, front.needs)
        if isinstance(found, Wait) and not lost:
            if found.behind:
                make_way(self._connection, *found.behind)
            if _is_worth_waiting(found, wait_for_person and not front.needs.moves):
                self._record_wait(front, found)
                return False
        if _is_queued(row := runs.find(self._connection, front.id, lock=True)):
            if lost:
                transitions.stop(self._connection, row, lost)
            elif isinstance(found, Place):
                self._start(row, found)
            else:
                transitions.stop(self._connection, row, f"it would wait for {found.reason}")
        return True

    def _record_wait(self, front: QueuedRun, wait: Wait) -> None:
        """The front run gets an event for each change. The others get one at first, and for a new cause."""
        change = queues.set_wait(self._connection, front, wait.reason, wait.cause)
        most = _MOST_NOTICES if change == "cause" else 1
        told = queues.noticed_less_than(self._connection, front.queue, most)
        # A replica of the first release writes its own words. Answering each time would add events for ever.
        if change and front.waiting_for != wait.reason and front.id not in told:
            told.append(front.id)
        rows = [row for row in runs.find_all(self._connection, told, lock=True) if _is_queued(row)]
        changes = {row.id: {"waiting_for": wait.reason, "notices": row.notices + 1} for row in rows}
        runs.change_each(self._connection, changes)
        waiting = RunQueued(key=f"queued/{now()}", message=f"waiting for {wait.reason}").event()
        runs.append_new(self._connection, {row.id: [waiting] for row in rows})

    def _start(self, row: RunRow, place: Place) -> None:
        needs = Needs(**row.needs)
        [host] = [each for each in self._hosts if (each.owner, each.name) == (self._owner, place.host)]
        equipment = next((rig.equipment for rig in host.offer.rigs if rig.name == place.rig), [])
        job = Job(
            protocol=needs.protocol,
            run=row.id,
            image=needs.image,
            on_mismatch=needs.on_mismatch,
            moves=needs.moves,
            database=self._database_id,
            manifest=row.manifest,
            host=place.host,
            equipment=equipment,
            baseline=earlier_runs.resolve(self._connection, row, place.rig, equipment),
            recording=needs.recording,
            holds=hold_ids(needs.hold),
            lanes=self._placement.lanes(needs) if needs.sweep and not place.rig else {},
        )
        if place.rig:
            rig = rigs.locked(self._connection, place.rig)
            job = updated(
                job, rig=rig.name, epoch=rigs.lease(self._connection, rig, row.id), cleared=rig.cleared
            )
        self._placement.occupy(place, row.id)
        runs.change(
            self._connection,
            row.id,
            state="running",
            job=job.model_dump(mode="json"),
            host=place.host,
            rig=place.rig,
            started_at=now(),
            deadline=now() + timedelta(seconds=row.timeout) if row.timeout is not None else None,
            waiting_for=None,
            attention=True,
        )
        where = f"rig {place.rig} of host {place.host}" if place.rig else f"host {place.host}"
        started = RunStarted(key="started", message=f"started on {where}")
        runs.append(self._connection, row.id, [started.event()])


def _is_worth_waiting(wait: Wait, wait_for_person: bool) -> bool:
    return not wait.endless and (wait_for_person or not wait.needs_person)


def _is_queued(row: RunRow) -> bool:
    return row.state == "queued" and not row.stop


def make_way(connection: Connection, leased: str, hold: str) -> None:
    """Stop a run that has the lease and waits on its host for a hold, whose command now waits for that lease.

    Neither could ever go on. The stopped run has touched nothing.
    """
    row = runs.find(connection, leased, lock=True)
    if not row.token and hold not in hold_ids(row.needs.get("hold")):
        reason = "its rig was held from another state folder, and the holder needed this run's turn"
        transitions.stop(connection, row, reason)
