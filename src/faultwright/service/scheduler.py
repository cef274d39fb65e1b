"""Gives queued runs a host and a rig, by priority and then arrival, and says why the others wait."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, select

from faultwright.errors import UnknownName
from faultwright.protocol.hosts import PROTOCOL, Needs
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import RunQueued, RunStarted
from faultwright.records.wire import updated
from faultwright.service.submitting import earlier_runs
from faultwright.store import hosts, rigs, runs, transitions
from faultwright.store.database import lock_rigs
from faultwright.store.hosts import KnownHost
from faultwright.store.rigs import RigRow
from faultwright.store.runs import LIVE, RunRow
from faultwright.store.tables import runs as run_table
from faultwright.system.clock import now
from faultwright.wording import listing


@dataclass(frozen=True)
class _Wait:
    words: str
    hopeless: bool = False
    """Only a person can end this wait."""


class Scheduler:
    """One pass, in one transaction. `interrupted` tells whether an owner's process has died."""

    def __init__(
        self, connection: Connection, owner: str, database: str, interrupted: Callable[[str], bool]
    ) -> None:
        lock_rigs(connection)
        self._connection, self._database, self._interrupted = connection, database, interrupted
        self._owner, self._every_host = owner, hosts.known(connection)
        self._hosts = [host for host in self._every_host if host.owner == owner]
        self._promised: dict[str, str] = {}
        """The free rigs that another owner's run is first in line for, with that run."""
        self._online = {host.name for host in self._hosts if host.online}
        self._rigs = rigs.every(connection)
        self._mine = run_table.c.owner == owner
        placed = select(run_table.c.host).where(self._mine, LIVE, run_table.c.rig.is_(None))
        self._load = Counter(connection.scalars(placed.where(run_table.c.host.is_not(None))))

    def place_all(self, *, patient: bool) -> None:
        """Unless `patient`, a run that only a person could help is stopped."""
        columns = (run_table.c[name] for name in ("id", "owner", "needs", "waiting_for"))
        queued = select(*columns).where(run_table.c.state == "queued", run_table.c.stop.is_(None))
        waits: dict[str, _Wait] = {}
        for brief in self._connection.execute(
            queued.order_by(run_table.c.priority.desc(), run_table.c.seq)
        ).all():
            if brief.owner != self._owner:
                self._promise(brief.id, brief.owner, Needs(**brief.needs))
                continue
            found = waits.get(str(brief.needs)) or self._find(Needs(**brief.needs))
            if isinstance(found, _Wait):
                waits[str(brief.needs)] = found
                if found.words == brief.waiting_for and (patient or not found.hopeless):
                    continue
            row = runs.find(self._connection, brief.id, lock=True)
            if row.stop or row.state != "queued":
                continue
            if not isinstance(found, _Wait):
                self._place(row, *found)
            elif found.hopeless and not patient:
                transitions.stop(self._connection, row, f"it would wait for {found.words}")
            else:
                runs.change(self._connection, row.id, waiting_for=found.words)
                queue = RunQueued(key=f"queued/{now()}", message=f"waiting for {found.words}")
                runs.append(self._connection, row.id, [queue.event()])

    def _promise(self, run: str, owner: str, needs: Needs) -> None:
        """Owners of one database share the queues. Only a run that could start keeps its place."""
        if needs.rig or needs.tags:
            able = [host for host in self._every_host if host.owner == owner and not _lacks(host, needs)]
            found = self._find_rig(needs, able)
            if not isinstance(found, _Wait) and not self._interrupted(owner):
                self._promised[found[1].name] = run

    def _find(self, needs: Needs) -> tuple[KnownHost, RigRow | None] | _Wait:
        able = [host for host in self._hosts if not _lacks(host, needs)]
        if needs.rig or needs.tags:
            return self._find_rig(needs, able)
        if not able:
            return _Wait(self._nobody(needs), hopeless=True)
        online = [host for host in able if host.name in self._online]
        if not online:
            return _Wait(f"a lab host to come back online: {listing(host.name for host in able)}")
        host = min(online, key=lambda each: self._load[each.name] / each.offer.slots)
        return (
            (host, None) if self._load[host.name] < host.offer.slots else _Wait("a free slot on a lab host")
        )

    def _find_rig(self, needs: Needs, able: list[KnownHost]) -> tuple[KnownHost, RigRow] | _Wait:
        waits = []
        for host in able:
            for offered in host.offer.rigs:
                if rigs.suits(needs, offered.name, offered.tiers, offered.tags):
                    rig = self._rigs[offered.name]
                    if (wait := self._obstacle(needs, host, rig)) is None:
                        return host, rig
                    waits.append(wait)
        if not waits:
            return _Wait(self._nobody(needs), hopeless=True)
        return _Wait("; or ".join(each.words for each in waits[:3]), all(each.hopeless for each in waits))

    def _obstacle(self, needs: Needs, host: KnownHost, rig: RigRow) -> _Wait | None:
        name = f"rig {rig.name!r}"
        if rig.quarantine:
            way_out = f"Release it with: faultwright rigs release {rig.name}"
            return _Wait(f"{name}, which is quarantined ({rig.quarantine}). {way_out}", hopeless=True)
        if rig.run:
            if self._interrupted(runs.find(self._connection, rig.run).owner):
                way_out = f"Finish that with: faultwright resume {rig.run}"
                return _Wait(f"{name}, which the interrupted run {rig.run} has. {way_out}", hopeless=True)
            return _Wait(f"{name}, which run {rig.run} has")
        if (hold := rigs.active_hold(rig)) and hold.id != needs.hold:
            return _Wait(f"{name}, which {hold.by} holds")
        if not host.online:
            return _Wait(f"{name}, whose host {host.name!r} is offline")
        if ahead := self._promised.get(rig.name):
            return _Wait(f"{name}, for which run {ahead} is next")
        return None

    def _nobody(self, needs: Needs) -> str:
        offered = [(host, rig) for host in self._hosts for rig in host.offer.rigs]
        if needs.rig or needs.tags:
            asked = [pair for pair in offered if rigs.suits(needs, pair[1].name, [needs.tier], pair[1].tags)]
            if not asked and needs.rig:
                cause = str(UnknownName("rig", needs.rig, (rig.name for _, rig in offered)))
            elif not asked:
                cause = f"no rig is tagged {', '.join(needs.tags)}"
            else:
                host, rig = asked[0]
                cause = (
                    _lacks(host, needs) or f"rig {rig.name!r} offers {listing(rig.tiers)}, not {needs.tier}"
                )
        elif self._hosts:
            cause = _lacks(self._hosts[0], needs)
        else:
            cause = "none has registered. Start one with: faultwright worker"
        return f"a lab host that can serve it. No known host can: {cause}"

    def _place(self, row: RunRow, host: KnownHost, rig: RigRow | None) -> None:
        needs = Needs(**row.needs)
        lanes = {
            each.name: each.offer.cores
            for each in self._hosts
            if each.name in self._online and not _lacks(each, needs)
        }
        job = Job(
            run=row.id,
            database=self._database,
            manifest=row.manifest,
            host=host.name,
            baseline=earlier_runs.resolve(self._connection, row, rig.name if rig else None),
            recording=needs.recording,
            lanes=lanes if needs.sweep and not rig else {},
        )
        if rig:
            epoch = rigs.lease(self._connection, rig, row.id)
            job = updated(job, rig=rig.name, epoch=epoch, cleared=rig.cleared)
            self._rigs = rigs.every(self._connection)
        else:
            self._load[host.name] += 1
        runs.change(
            self._connection,
            row.id,
            state="running",
            job=job.model_dump(mode="json"),
            host=host.name,
            rig=job.rig,
            started_at=now(),
            deadline=now() + timedelta(seconds=row.timeout) if row.timeout is not None else None,
            waiting_for=None,
            attention=True,
        )
        where = f"rig {rig.name} of host {host.name}" if rig else f"host {host.name}"
        runs.append(
            self._connection, row.id, [RunStarted(key="started", message=f"started on {where}").event()]
        )


def _lacks(host: KnownHost, needs: Needs) -> str:
    if host.offer.protocol < PROTOCOL:
        return f"host {host.name!r} runs Faultwright {host.offer.version}, which is too old for this service"
    for kind, needed, offered in (
        ("tier", [needs.tier], host.offer.tiers),
        ("referee", needs.referees, host.offer.referees),
        ("verb", needs.verbs, host.offer.verbs),
    ):
        if missing := [name for name in needed if name not in offered]:
            return f"host {host.name!r} lacks the {kind} {missing[0]!r}"
    return ""
