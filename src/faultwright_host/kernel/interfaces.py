"""Network interfaces: two links in a bond, and loopback."""

from dataclasses import dataclass

from faultwright.vertical import Entity
from faultwright_host.kernel.state import UPTIME, Fault, Part, State, elapsed
from faultwright_host.kernel.tree import Files, Link, Tree, attributes

_CLASS = "sys/class/net"
_DEV = "proc/net/dev"
_HEADING = (
    "Inter-|   Receive                                                |  Transmit\n"
    " face |bytes    packets errs drop fifo frame compressed multicast"
    "|bytes    packets errs drop fifo colls carrier compressed\n"
)
_SPEED, _SLOW = 10_000, 1000
"""In Mbit/s."""
_MEGABIT, _PACKET, _USUAL = 125_000, 1000, 20_000_000
"""In bytes. `_USUAL` is what a link carries in a second, each way."""
_ERROR_COLUMNS = {Fault.RECEIVE_ERRORS: 2, Fault.TRANSMIT_ERRORS: 10}


@dataclass(frozen=True)
class Leg(Part):
    index: int

    kind = "network link"
    takes = (Fault.TAKE_DOWN, Fault.BOUNCE, *_ERROR_COLUMNS, Fault.SATURATE, Fault.SLOW_DOWN, Fault.REMOVE)

    def is_up(self, state: State) -> bool:
        return state.of(self).keys().isdisjoint((Fault.TAKE_DOWN, Fault.REMOVE))

    def speed(self, state: State) -> int:
        return (_SLOW if Fault.SLOW_DOWN in state.of(self) else _SPEED) if self.is_up(state) else 0

    def counts(self, state: State) -> list[int]:
        """Its columns in `net/dev`. A link that is up takes over the traffic of one that is not."""
        standing, working = state.of(self), sum(each.is_up(state) for each in PARTS)
        traffic = _USUAL * len(PARTS) / working if self.is_up(state) else 0
        if Fault.SATURATE in standing:
            traffic = standing[Fault.SATURATE] * self.speed(state) * _MEGABIT
        moved = state.count(traffic, _USUAL), state.count(traffic / _PACKET, _USUAL / _PACKET)
        bad_in, bad_out = (state.count(standing.get(each, 0) * traffic / _PACKET) for each in _ERROR_COLUMNS)
        return [*moved, bad_in, 0, 0, bad_in, 0, 0, *moved, bad_out, 0, 0, 0, bad_out, 0]

    def files(self, state: State) -> Files:
        bounces = state.count(state.of(self).get(Fault.BOUNCE, 0) / 60)
        return {
            **_ethernet(self.name, self.index, "0x1803", self.speed(state), bounces),
            f"{_CLASS}/{self.name}/bonding_slave/mii_status": "up\n" if self.is_up(state) else "down\n",
            f"{_CLASS}/bond0/lower_{self.name}": Link(f"../{self.name}"),
        }

    def entity(self, tree: Tree) -> Entity:
        if (operstate := tree.read(f"{_CLASS}/{self.name}/operstate")) is None:
            return self._entity("absent")
        return self._entity("reading" if operstate == "up" else "disabled", operstate)

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        folder, counts = f"{_CLASS}/{self.name}", [int(each) for each in tree.row(_DEV, f"{self.name}:")]
        speed = tree.number(f"{folder}/speed") or 0
        match fault:
            case Fault.TAKE_DOWN:
                return tree.read(f"{folder}/bonding_slave/mii_status") == "down"
            case Fault.BOUNCE:
                return tree.number(f"{folder}/carrier_up_count") != 1
            case Fault.SLOW_DOWN:
                return speed == _SLOW
            case Fault.SATURATE:
                return counts[0] - _USUAL * UPTIME > 0.9 * amount * speed * _MEGABIT * elapsed(tree) > 0
            case _:
                return counts[_ERROR_COLUMNS[fault]] > 0


PARTS = (Leg("eth0", 2), Leg("eth1", 3))


def files(state: State) -> Files:
    """A bond's counters are the sums of its legs', and keep what a leg counted before it left."""
    present = [each for each in PARTS if Fault.REMOVE not in state.of(each)]
    counts = {each.name: each.counts(state) for each in PARTS}
    rows = {
        "lo": [state.steady(50_000), state.steady(100), *[0] * 6] * 2,
        **{each.name: counts[each.name] for each in present},
        "bond0": [sum(column) for column in zip(*counts.values(), strict=True)],
    }
    lines = (f"{name:>6}: {' '.join(f'{count:7}' for count in row)}\n" for name, row in rows.items())
    shown: Files = {
        _DEV: _HEADING + "".join(lines),
        f"{_CLASS}/bonding_masters": "bond0\n",
        f"{_CLASS}/bond0/bonding/slaves": " ".join(each.name for each in present) + "\n",
        **_ethernet("bond0", 4, "0x1403", sum(each.speed(state) for each in present)),
        **_LOOPBACK,
    }
    for leg in present:
        shown |= leg.files(state)
    return shown


def _ethernet(name: str, index: int, flags: str, speed: int, bounces: int = 0) -> Files:
    """A speed of 0 is a lost carrier. The legs of a bond share its address."""
    ups, downs = 1 + bounces, 1 + bounces + (not speed)
    return attributes(
        f"{_CLASS}/{name}",
        address="02:00:00:00:00:01",
        broadcast="ff:ff:ff:ff:ff:ff",
        carrier=int(speed > 0),
        carrier_changes=ups + downs,
        carrier_down_count=downs,
        carrier_up_count=ups,
        duplex="full" if speed else "unknown",
        flags=flags,
        ifindex=index,
        mtu=1500,
        operstate="up" if speed else "down",
        speed=speed or -1,
        type=1,
    )


_LOOPBACK = attributes(
    f"{_CLASS}/lo", carrier=1, flags="0x9", ifindex=1, mtu=65536, operstate="unknown", type=772
)
