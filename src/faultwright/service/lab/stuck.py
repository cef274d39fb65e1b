"""Tells the queued runs that only wait their turn from those that wait for a repair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs, RigOffer
from faultwright.records.wire import updated
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling.placement import Place, Placement, RigState
from faultwright.service.scheduling.scheduler import rig_states
from faultwright.store.lab import rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.lab.rigs import RigRow


class IdleLab:
    """The service's lab as it will be once every run and hold has ended, if nobody repairs anything.

    Hosts that are offline stay so, quarantines stay, and an interrupted local run keeps its rig.
    """

    def __init__(
        self, connection: Connection, hosts: Sequence[KnownHost], is_interrupted: Callable[[str], bool]
    ) -> None:
        rows = rigs.every(connection)
        states = [
            RigState(
                rig.name,
                quarantine=rig.quarantine,
                lease=rig.lease if rig.lease and is_interrupted(rig.lease.owner) else None,
                retired=rig.retired,
            )
            for rig in rig_states(connection)
        ]
        idle = [_idle(host, rows) for host in hosts]
        self._placement = Placement(SERVICE, idle, states, [], is_interrupted)

    def can_start(self, needs: Needs) -> bool:
        return isinstance(self._placement.find(updated(needs, hold=None)), Place)


def in_service(host: KnownHost) -> KnownHost:
    """The host as it would be if it took runs."""
    return replace(host, online=True, drained=None)


def own_rigs(host: KnownHost, rows: Mapping[str, RigRow]) -> list[RigOffer]:
    """The last offer of an offline host may have rigs that have since moved, or been retired."""
    return [rig for rig in host.offer.rigs if rows[rig.name].host == host.name and not rows[rig.name].retired]


def _idle(host: KnownHost, rows: Mapping[str, RigRow]) -> KnownHost:
    unheld = [
        updated(rig, bars=[bar for bar in rig.bars if bar.needs_person]) for rig in own_rigs(host, rows)
    ]
    return replace(host, offer=updated(host.offer, rigs=unheld))
