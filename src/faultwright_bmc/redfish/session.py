"""A session that serves a source of Redfish documents through a fault overlay."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pydantic import JsonValue

from faultwright.vertical import Applied, Context, Endpoint, Entity, Model, Refusal, Session
from faultwright_bmc.redfish.index import Sensor, find_sensors
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.readings import is_reporting, reading_of, switched_off, with_reading
from faultwright_bmc.redfish.source import ROOT, Source, link_in, path_of

if TYPE_CHECKING:
    from faultwright_bmc.redfish.server import Server

SetupT = TypeVar("SetupT", bound=Model)


class RedfishSession(Session[SetupT]):
    """Removes, disables, sets and fails. It opens no socket until the first `endpoint`."""

    def __init__(self, setup: SetupT, context: Context, source: Source) -> None:
        super().__init__(setup, context)
        self._overlay = Overlay(source)
        self._server: Server | None = None
        self._sensors = find_sensors(source)
        self._called: dict[str, list[Sensor]] = defaultdict(list)
        for sensor in self._sensors:
            for name in {sensor.name, *(place.address for place in sensor.places)}:
                self._called[name].append(sensor)

    def endpoint(self, capture: int) -> Endpoint:
        if self._server is None:
            from faultwright_bmc.redfish.server import Server

            self._server = Server(self._overlay.reply)
        return Endpoint(self._server.url)

    def close(self) -> None:
        if self._server is not None:
            self._server.close()
            self._server = None

    def restore(self, faults: Sequence[Applied]) -> None:
        self._overlay.clear()

    def entities(self) -> Sequence[Entity]:
        return [entity for sensor in self._sensors if (entity := self._entity(sensor)).presence != "absent"]

    def observe(self, name: str) -> Entity:
        sensors = self._called.get(name, [])
        if len(sensors) > 1:
            places = ", ".join(sensor.address for sensor in sensors)
            raise Refusal(f"{name!r} names {len(sensors)} sensors. Use one of: {places}")
        return self._entity(sensors[0]) if sensors else Entity(name, "absent")

    def require(self, name: str) -> Entity:
        entity = self.observe(name)
        if entity.presence == "absent" and name in self._called:
            raise Refusal(f"{name!r} has been removed, so no later action can use it")
        return super().require(name) if entity.presence == "absent" else entity

    def remove(self, entity: str) -> None:
        self._overlay.remove(self._sensor(entity))

    def disable(self, entity: str) -> None:
        self._overlay.edit(self._sensor(entity), "state", switched_off)

    def check_value(self, entity: str, value: JsonValue) -> None:
        _reading(entity, value)

    def set_value(self, entity: str, value: JsonValue) -> None:
        edit = partial(with_reading, value=_reading(entity, value))
        self._overlay.edit(self._sensor(entity), "reading", edit)

    def holds(self, entity: str, value: JsonValue) -> bool:
        shown, wanted = self.observe(entity).value, _reading(entity, value)
        return shown == wanted or (isinstance(shown, float) and math.isnan(shown) and math.isnan(wanted))

    def check_failure(self, region: str, status: JsonValue) -> None:
        _error_status(status)
        if "#" not in region and "?" not in region and self._overlay.get(region) is not None:
            return
        if region in self._called and self.observe(region).presence != "absent":
            path = self._called[region][0].places[0].path
            raise Refusal(f"{region!r} is a sensor, and a region is a resource's URI. It is served at {path}")
        served = self._served()
        nearest = get_close_matches(region[:200], served, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        wide = [path for path in served if path.count("/") <= f"{ROOT}/Chassis/1/Sensors".count("/")]
        raise Refusal(f"nothing is served at {region!r}. {hint}Regions include {', '.join(wide[:8])}")

    def fail(self, region: str, status: JsonValue) -> None:
        self.check_failure(region, status)
        self._overlay.fail(path_of(region), _error_status(status))

    def failing(self, region: str, status: JsonValue) -> bool:
        return self._overlay.reply(region).status == _error_status(status)

    def _sensor(self, name: str) -> Sensor:
        self.require(name)
        return self._called[name][0]

    def _entity(self, sensor: Sensor) -> Entity:
        shown = self._overlay.show(sensor)
        if shown is None:
            return Entity(sensor.name, "absent", address=sensor.address)
        return Entity(
            sensor.name, "reading" if is_reporting(shown) else "disabled", reading_of(shown), sensor.address
        )

    def _served(self) -> list[str]:
        """The paths that lead to sensors, for suggestions."""
        paths = {ROOT, f"{ROOT}/Chassis", *(place.path for each in self._sensors for place in each.places)}
        for member in (self._overlay.get(f"{ROOT}/Chassis") or {}).get("Members") or ():
            if link := link_in(member):
                chassis = self._overlay.get(link) or {}
                below = (link_in(chassis.get(key)) for key in ("Sensors", "Thermal", "Power"))
                paths.update(path_of(each) for each in (link, *below) if each)
        return sorted(path for path in paths if self._overlay.get(path) is not None)


def _reading(entity: str, value: JsonValue) -> float:
    # Text counts, because YAML 1.1 reads `1e3` as text.
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    raise Refusal(f"the reading of {entity!r} must be a number, not {_shown(value)}")


def _error_status(status: JsonValue) -> int:
    text = str(status)
    if len(text) == 3 and text.isascii() and text.isdigit() and 400 <= int(text) <= 599:
        return int(text)
    raise Refusal(f"the status must be an HTTP error from 400 to 599, such as 503, not {_shown(status)}")


def _shown(value: JsonValue) -> str:
    return "null" if value is None else repr(value)[:60]
