"""Lists, drains and removes the service's lab hosts. A local run's host lasts only as long as its command."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.records.hosts import OFFLINE_AFTER, Drain, HeldRig, Host, LiveRun
from faultwright.records.wire import updated
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import inventories
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs, scheduling
from faultwright.store.database import lock_rigs
from faultwright.store.lab import hosts, rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.wording import count, listing


@dataclass(frozen=True)
class HostUpkeep:
    uow: UnitOfWork
    caller: str
    """The name that is recorded as having drained a host."""

    def hosts(self) -> list[Host]:
        with self.uow.read() as connection:
            return _with_their_work(connection, hosts.known(connection, SERVICE))

    def drain(self, host: str, reason: str | None = None) -> Host:
        """Draining it again changes nothing, unless it gives another reason."""
        with self._changing(host) as (connection, known):
            if not known.drained or (reason and reason != known.drained.reason):
                hosts.set_drain(
                    connection, SERVICE, host, Drain(by=self.caller, at=now(), reason=reason or None)
                )
            return _with_their_work(connection, [_find(connection, host)])[0]

    def undrain(self, host: str) -> Host:
        with self._changing(host) as (connection, _):
            hosts.set_drain(connection, SERVICE, host, None)
            return _with_their_work(connection, [_find(connection, host)])[0]

    def remove_host(self, host: str) -> None:
        """Its rigs are retired and keep their quarantines. The scheduler ends the runs that need them."""
        with self._changing(host) as (connection, known):
            _refuse_if_in_use(_with_their_work(connection, [known])[0])
            inventories.retire_all(connection, known)
            hosts.remove(connection, SERVICE, host)

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple[Connection, KnownHost]]:
        """The lock on the rigs keeps out the scheduler, so no run starts on a host after its drain."""
        with self.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            yield connection, _find(connection, name)


def _find(connection: Connection, name: str) -> KnownHost:
    known = {host.name: host for host in hosts.known(connection, SERVICE)}
    if name not in known:
        raise NotFound(str(UnknownName("host", name, known)))
    return known[name]


def _with_their_work(connection: Connection, known: list[KnownHost]) -> list[Host]:
    # Holds are read first, since a hold's command may start a run and then end.
    held = [
        (row.host, HeldRig(rig=row.name, by=hold.by))
        for row in rigs.every(connection).values()
        if (hold := rigs.active_hold(row)) and hold.granted
    ]
    placed = scheduling.placed(connection, SERVICE)
    return [
        updated(
            host.public(),
            runs=[_live(row) for row in placed if host.name in (row.host, *(row.job or {}).get("lanes", ()))],
            holds=[hold for name, hold in held if name == host.name],
        )
        for host in known
    ]


def _live(row: RunRow) -> LiveRun:
    question = row.question["text"] if row.question else None
    return LiveRun(
        id=row.id, name=row.name, state=row.state, rig=row.rig, paused=runs.pause_of(row), question=question
    )


def _refuse_if_in_use(host: Host) -> None:
    if host.online:
        raise Conflict(
            f"host {host.name!r} is online, and would register again. Run `faultwright hosts drain --wait "
            f"{host.name}`, stop its worker, and remove it {OFFLINE_AFTER.seconds} s later"
        )
    if host.runs:
        raise Conflict(
            f"host {host.name!r} has {count(len(host.runs), 'live run')} "
            f"({listing(run.id for run in host.runs)}), whose faults may still be in place. Start its "
            "worker, and let them finish or cancel them. If its machine is gone, start a worker with its "
            "token and inventory on another"
        )
