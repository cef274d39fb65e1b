"""The `testbed` tier: a real BMC, which is observed here and faulted by the rig's commands."""

from collections.abc import Mapping, MutableMapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pydantic import JsonValue

from faultwright.vertical import Applied, Context, Endpoint, Entity, Refusal, Session, Tier
from faultwright_bmc.access import Access
from faultwright_bmc.redfish.client import Client
from faultwright_bmc.redfish.index import Member, Sensor
from faultwright_bmc.redfish.readings import is_reporting, reading_of
from faultwright_bmc.redfish.relay import relayed
from faultwright_bmc.redfish.source import Document, path_of
from faultwright_bmc.redfish.survey import Survey, firmware_facts
from faultwright_bmc.resets import put_power_back

if TYPE_CHECKING:
    from faultwright_bmc.redfish.server import Server


class TestbedSession(Session[Access]):
    def __init__(self, setup: Access, context: Context) -> None:
        super().__init__(setup, context)
        self.bmc = Client(setup, context.notes)
        self._relay: Server | None = None
        self._latest: list[Sensor] = []

    @property
    def notes(self) -> MutableMapping[str, JsonValue]:
        return self.context.notes

    def endpoint(self, capture: int) -> Endpoint:
        if not self.bmc.needs_login():
            return self.setup.endpoint()
        if self._relay is None:
            from faultwright_bmc.redfish.server import Server

            self._relay = Server(partial(relayed, self.bmc))
        return Endpoint(self._relay.url, {"timeout": self.setup.timeout})

    def entities(self) -> Sequence[Entity]:
        survey = Survey(self.bmc)
        self._latest = survey.sensors()
        return [_entity(sensor, survey.at(sensor.places[0])) for sensor in self._latest]

    def observe(self, name: str) -> Entity:
        """A sensor that is where it was last seen costs a request or two. Any other costs a whole walk."""
        survey = Survey(self.bmc)
        found = _called(name, self._latest)
        if not (len(found) == 1 and _still_there(found[0], survey)):
            self._latest = survey.sensors()
            found = _called(name, self._latest)
        if len(found) > 1:
            places = ", ".join(sensor.address for sensor in found)
            raise Refusal(f"{name!r} names {len(found)} sensors. Use one of: {places}")
        if not found and survey.errors:
            raise Refusal(f"it is not known whether {name!r} is there: {survey.errors[0]}")
        return _entity(found[0], survey.at(found[0].places[0])) if found else Entity(name, "absent")

    def facts(self) -> Mapping[str, str]:
        return firmware_facts(self.bmc)

    def restore(self, faults: Sequence[Applied]) -> None:
        put_power_back(self, faults)

    def close(self) -> None:
        if self._relay is not None:
            self._relay.close()
            self._relay = None
        self.bmc.close()


def _called(name: str, sensors: Sequence[Sensor]) -> list[Sensor]:
    fragment = name.partition("#")[2].strip("/")
    address = path_of(name) + (fragment and f"#/{fragment}")
    return [each for each in sensors if name == each.name or any(address == p.address for p in each.places)]


def _still_there(sensor: Sensor, survey: Survey) -> bool:
    place = sensor.places[0]
    if isinstance(place, Member) and place.path not in map(path_of, survey.members(place.collection)):
        return False
    return (survey.at(place) or {}).get("Name") == sensor.name


def _entity(sensor: Sensor, shown: Document | None) -> Entity:
    shown = shown or {}
    return Entity(
        sensor.name, "reading" if is_reporting(shown) else "disabled", reading_of(shown), sensor.address
    )


TESTBED = Tier(
    name="testbed",
    summary="A real BMC, faulted by the commands in the rig's inventory and by Redfish resets",
    setup=Access,
    session=TestbedSession,
    state="external",
    equipment=Access.equipment,
    wired=True,
)
