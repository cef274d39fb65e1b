"""The `ipmi` tier, and what each verb does on it."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from faultwright.vertical import (
    Applied,
    Context,
    Endpoint,
    Entity,
    LogReading,
    Model,
    Needs,
    Refusal,
    Session,
    Tier,
    UnknownName,
    show_number,
)
from faultwright_bmc.ipmi.bmc import Bmc
from faultwright_bmc.ipmi.entities import LISTED, observed
from faultwright_bmc.ipmi.machine import BMC, HOST, MOST_COUNTS, SENSORS, Sensor, SensorState, Supply
from faultwright_bmc.ipmi.sel import Sel
from faultwright_bmc.ipmi.simulator import IPMI_SIM
from faultwright_bmc.ipmi.verbs import Flap, PowerOff, Silence, Unplug, Warn
from faultwright_bmc.redfish.parts.states import LEVELS, Level

_FAILURES = {"OK": 0, "Warning": Supply.FAILURE_PREDICTED, "Critical": Supply.FAILED}
_ONLY_FOR = {Silence.verb: BMC, PowerOff.verb: HOST}


class IpmiSetup(Model):
    """The tier has one machine, and no settings."""


class IpmiSession(Session[IpmiSetup]):
    def __init__(self, setup: IpmiSetup, context: Context) -> None:
        super().__init__(setup, context)
        IPMI_SIM.require()
        self._sel = Sel(context.notes)
        self._bmc = Bmc(context.folder / "ipmi_sim", self._sel)

    def endpoint(self, capture: int) -> Endpoint:
        bmc = self._bmc
        bmc.machine.step, bmc.machine.recovered = capture - 1, False
        self._sel.write(bmc.show(), bmc.machine)
        return Endpoint(bmc.address, login=bmc.login)

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        if needs.tls:
            raise Refusal("the ipmi tier serves IPMI, which has no TLS. This referee needs another tier")
        return self.endpoint(capture)

    def tick(self, step: int, seconds: float) -> None:
        self._bmc.machine.tick(step)
        self._bmc.show()

    def check_access(self, partial: bool) -> None:
        self._bmc.simulator.tell([])

    def read_log(self, cursor: JsonValue) -> LogReading:
        return self._sel.read(self._bmc.simulator, self._bmc.machine, cursor)

    def entities(self) -> Sequence[Entity]:
        return [each for name in LISTED if (each := observed(self._bmc, name)).presence != "absent"]

    def nameable(self) -> Sequence[Entity]:
        return list(LISTED.values())

    def observe(self, name: str) -> Entity:
        return observed(self._bmc, name) if name in LISTED else Entity(name, "absent")

    def require(self, name: str) -> Entity:
        if name not in LISTED:
            raise UnknownName("entity", name, LISTED, "on this substrate")
        if (entity := self.observe(name)).presence == "absent":
            raise Refusal(f"{name!r} has been pulled, so its slot is empty")
        return entity

    def restore(self, faults: Sequence[Applied]) -> None:
        self._bmc.reset()

    def close(self) -> None:
        self._bmc.close()

    def disable(self, entity: str) -> None:
        machine = self._bmc.machine
        if entity == BMC:
            machine.logs_events = False
        elif entity == HOST:
            machine.reports_power = False
        else:
            machine.sensors[entity].scanning = False
        self._bmc.show()

    def check_value(self, entity: str, value: JsonValue) -> None:
        _counts(self._measuring(entity), value)

    def set_value(self, entity: str, value: JsonValue) -> None:
        self._change(entity, _counts(self._measuring(entity), value))

    def freeze(self, entity: str, reading: JsonValue) -> None:
        self.set_value(entity, reading)

    def holds(self, entity: str, value: JsonValue) -> bool:
        sensor = SENSORS[entity]
        # A reading that wobbles passes through the value at which it could have been frozen.
        still = not self._state(entity).moves
        return still and self.observe(entity).value == sensor.value(_counts(sensor, value))

    def plan_trip(self, entity: str) -> JsonValue:
        if self._measuring(entity).past_critical() is None:
            raise Refusal(f"{entity!r} has no critical limit to pass")
        if self.health(entity) == "Critical":
            raise Refusal(f"{entity!r} is past its limit already, so nothing would change")
        return SENSORS[entity].past_critical()

    def apply_trip(self, entity: str, plan: JsonValue) -> None:
        assert isinstance(plan, int)
        self._change(entity, plan, moves=plan > 0)

    def shows_trip(self, entity: str, plan: JsonValue) -> bool:
        return self.health(entity) == "Critical"

    def require_status(self, entity: str) -> None:
        if self._reporting(entity).kind != "power supply":
            raise Refusal(
                f"{entity!r} is not a power supply, and on the ipmi tier only those take this fault"
            )

    def health(self, entity: str) -> str | None:
        return self.observe(entity).health

    def set_health(self, entity: str, level: Level) -> None:
        self._change(entity, Supply.PRESENT | _FAILURES[level])

    def pull(self, entity: str) -> None:
        self._change(entity, 0)

    def is_pulled(self, entity: str) -> bool:
        return self.observe(entity).presence == "absent"

    def check_condition(self, entity: str, verb: str) -> None:
        if verb in _ONLY_FOR:
            if self.require(entity).name != _ONLY_FOR[verb]:
                raise Refusal(f"{verb} is only for {_ONLY_FOR[verb]!r}, not for {entity!r}")
        elif verb != Warn.verb:
            self.require_status(entity)
        elif self._measuring(entity).past_warning() is None:
            raise Refusal(f"{entity!r} has no warning limit to pass")

    def set_condition(self, entity: str, verb: str) -> None:
        machine = self._bmc.machine
        match verb:
            case Warn.verb:
                self._change(entity, SENSORS[entity].past_warning() or 0, moves=True)
            case Unplug.verb:
                self._state(entity).counts |= Supply.INPUT_LOST.value
            case Flap.verb:
                self._change(entity, self._state(entity).counts | Supply.FAILED, moves=True)
            case Silence.verb:
                machine.on_network = False
            case PowerOff.verb:
                machine.powered = False
        self._bmc.show()

    def shows_condition(self, entity: str, verb: str) -> bool:
        bmc = self._bmc
        match verb:
            case Warn.verb:
                return self.health(entity) == "Warning"
            case Unplug.verb:
                return bool(bmc.reading(SENSORS[entity]).status & Supply.INPUT_LOST)
            case Flap.verb:
                failed = bool(bmc.reading(SENSORS[entity]).status & Supply.FAILED)
                return self._state(entity).moves and failed != bmc.machine.recovered
            case Silence.verb:
                return not bmc.is_on_network()
        return bmc.is_powered() is False

    def _state(self, name: str) -> SensorState:
        return self._bmc.machine.sensors[name]

    def _change(self, name: str, counts: int, *, moves: bool = False) -> None:
        state = self._state(name)
        state.counts, state.moves = int(counts), moves
        self._bmc.show()

    def _reporting(self, name: str) -> Entity:
        if (entity := self.require(name)).presence != "reading":
            raise Refusal(f"{name!r} is disabled, so no monitor could see this fault")
        return entity

    def _measuring(self, name: str) -> Sensor:
        if self._reporting(name).part:
            raise Refusal(f"{name!r} has a state, and no reading")
        return SENSORS[name]


def _counts(sensor: Sensor, value: JsonValue) -> int:
    most = sensor.value(MOST_COUNTS)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        span = f"0 to {show_number(most, 6)} {sensor.kind.unit}"
        raise Refusal(f"{sensor.name!r} can read from {span}, and not {value!r}")
    return sensor.counts(value)


IPMI = Tier(
    name="ipmi",
    summary="OpenIPMI's simulator of a BMC on loopback, with a small server's sensors and supplies",
    setup=IpmiSetup,
    session=IpmiSession,
    state="process",
    self_contained=True,
    severities=LEVELS,
    healths=LEVELS,
    requires=(IPMI_SIM,),
    exporter=Path(__file__).with_name("ipmi_exporter.toml"),
)
