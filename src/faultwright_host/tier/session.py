"""A session of the `host` tier. It keeps the standing faults, and writes the files that follow from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from faultwright.vertical import (
    Applied,
    Context,
    Endpoint,
    Entity,
    Model,
    Refusal,
    Session,
    SubstrateChoice,
    SubstrateRequest,
    Tier,
    UnknownName,
)
from faultwright_host.kernel import server
from faultwright_host.kernel.hwmon import Sensor
from faultwright_host.kernel.processors import idle_seconds
from faultwright_host.kernel.state import Fault, Part, State
from faultwright_host.kernel.tree import Tree

_PARTS = {each.name: each for each in server.PARTS}
_LARGEST_READING = 1_000_000
_IDLE_STEP_BACK = 3.1
"""node_exporter lets CPU times fall only if idle time falls by 3 s. Otherwise it repeats the highest."""


class HostSetup(Model):
    """The server is always the same, so there is nothing to set."""


class HostSession(Session[HostSetup]):
    def __init__(self, setup: HostSetup, context: Context) -> None:
        super().__init__(setup, context)
        self._state = State()
        self._restarts, self._needs_restart = 0, False

    def endpoint(self, capture: int) -> Endpoint:
        """A new address restarts the exporter. It is given when the running one would keep old CPU times."""
        self._show(replace(self._state, step=0))
        address = self._tree.root
        self._restarts, self._needs_restart = self._restarts + self._needs_restart, False
        if self._restarts and not (address := address.with_name(f"host-{self._restarts}")).is_symlink():
            address.symlink_to(self._tree.root.name)
        return Endpoint(str(address), {"exporter": "down"} if server.EXPORTER.is_down(self._tree) else {})

    def tick(self, step: int, seconds: float) -> None:
        self._show(replace(self._state, step=step, seconds=seconds))
        self._needs_restart = step > 0 and idle_seconds(self._state) < _IDLE_STEP_BACK

    def entities(self) -> Sequence[Entity]:
        entities = (each.entity(self._tree) for each in server.PARTS)
        return [each for each in entities if each.presence != "absent"]

    def observe(self, name: str) -> Entity:
        part = self._find(name)
        return part.entity(self._tree) if part else Entity(name, "absent")

    def restore(self, faults: Sequence[Applied]) -> None:
        self._show(replace(self._state, step=0, faults={}))

    def check_fault(self, entity: str, fault: Fault) -> Part:
        """Refuses a fault that this entity can never have."""
        if (part := self._find(entity)) is None:
            raise UnknownName("entity", entity, _PARTS, "on this substrate", self._aliases)
        if fault not in part.takes:
            able = ", ".join(name for name, each in _PARTS.items() if fault in each.takes)
            raise Refusal(f"{part.name!r} cannot have this fault: {fault} is for {able}")
        return part

    def inject(self, entity: str, fault: Fault, amount: float = 1) -> None:
        part = self.check_fault(entity, fault)
        if self.require(entity).presence == "disabled" and fault not in (Fault.REMOVE, Fault.REBUILD):
            raise Refusal(f"{part.name!r} is out of service, so {fault} would not show. Undo its fault first")
        standing = part.faulted(self._state, fault, amount)
        self._show(replace(self._state, faults={**self._state.faults, part.name: standing}))

    def shows(self, entity: str, fault: Fault, amount: float = 1) -> bool:
        part = self.check_fault(entity, fault)
        return part.entity(self._tree).presence != "absent" and part.shows(self._tree, fault, amount)

    def remove(self, entity: str) -> None:
        self.inject(entity, Fault.REMOVE)

    def check_value(self, entity: str, value: JsonValue) -> None:
        self._as_reading(entity, value)

    def set_value(self, entity: str, value: JsonValue) -> None:
        self.inject(entity, Fault.SET, self._as_reading(entity, value))

    def freeze(self, entity: str, reading: JsonValue) -> None:
        self.set_value(entity, reading)

    def holds(self, entity: str, value: JsonValue) -> bool | None:
        """A moving reading passes through the value too, so the file alone cannot show that it is held."""
        held = Fault.SET in self._state.of(self.check_fault(entity, Fault.SET))
        return held and self.shows(entity, Fault.SET, self._as_reading(entity, value))

    def plan_trip(self, entity: str) -> JsonValue:
        sensor = self._find(entity)
        if sensor and not (isinstance(sensor, Sensor) and sensor.limits):
            raise Refusal(f"{sensor.name!r} has no critical limit to pass")
        self.check_fault(entity, Fault.TRIP)
        return None

    def apply_trip(self, entity: str, plan: JsonValue) -> None:
        self.inject(entity, Fault.TRIP)

    def shows_trip(self, entity: str, plan: JsonValue) -> bool | None:
        return self.shows(entity, Fault.TRIP)

    @cached_property
    def _tree(self) -> Tree:
        """Nothing is written until something is read."""
        tree = Tree(self.context.folder.absolute() / "host")
        tree.show(server.files(self._state))
        return tree

    @cached_property
    def _aliases(self) -> dict[str, str]:
        entities = (each.entity(self._tree) for each in server.PARTS)
        return {name: each.name for each in entities for name in each.aliases}

    def _show(self, state: State) -> None:
        if state != self._state:
            self._tree.show(server.files(state))
            self._state = state

    def _find(self, name: str) -> Part | None:
        return _PARTS.get(name) or _PARTS.get(self._aliases.get(name, ""))

    def _as_reading(self, entity: str, value: JsonValue) -> float:
        part = self.check_fault(entity, Fault.SET)
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not abs(value) <= _LARGEST_READING
        ):
            raise Refusal(f"{part.name!r} needs a number between minus and plus a million, not {value!r}")
        if value < 0 and part.kind == "fan":
            raise Refusal(f"{part.name!r} cannot turn at {value} RPM")
        return value


HOST = Tier(
    name="host",
    summary="A made-up /sys and /proc of a healthy Linux server, for node_exporter to read",
    setup=HostSetup,
    session=HostSession,
    state="process",
    self_contained=True,
    exporter=Path(__file__).with_name("node_exporter.toml"),
)


def choose_substrate(request: SubstrateRequest) -> SubstrateChoice | None:
    """Only when it is named, or for the `prometheus` referee. Other referees get the BMC's mock."""
    elsewhere = "--target" if request.target else "--mockup" if request.mockup else None
    if request.tier == HOST.name and elsewhere:
        raise Refusal(f"{elsewhere}: the host tier is a made-up server, and reads no other. Leave it out")
    for_rules = request.referee is not None and request.referee.name == "prometheus"
    if request.tier == HOST.name or (for_rules and not (request.tier or elsewhere)):
        return SubstrateChoice(HOST.name, {}, "A healthy Linux server, as node_exporter reads it.")
    return None
