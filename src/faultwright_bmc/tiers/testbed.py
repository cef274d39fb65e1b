"""The `testbed` tier: a real BMC, which is observed here and faulted by the rig's commands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from faultwright.vertical import Applied, Context, Endpoint, Entity, Needs, Presence, Refusal, Tier
from faultwright_bmc.redfish.index import Index, Member, Sensor, firmware_of, label_of
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.readings import is_reporting, reading_of
from faultwright_bmc.redfish.remote.caching_source import CachingSource
from faultwright_bmc.redfish.remote.referee_access import RefereeAccess
from faultwright_bmc.redfish.source import Document, Unreadable, all_members, read
from faultwright_bmc.verbs.resets.power import put_power_back
from faultwright_bmc.verbs.resets.session import Resets, ResetSetup


class TestbedSession(Resets):
    def __init__(self, setup: ResetSetup, context: Context) -> None:
        super().__init__(setup, context)
        self._referee_access = RefereeAccess(setup, self.bmc, context.folder)
        self._latest: Index | None = None

    def endpoint(self, capture: int) -> Endpoint:
        return self._referee_access.endpoint()

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        return self._referee_access.relay(needs)

    def check_access(self, partial: bool) -> None:
        self._referee_access.check(partial)

    def entities(self) -> Sequence[Entity]:
        cache, index = self._walk()
        return [_entity(sensor, Overlay(cache).show(sensor)) for sensor in index.sensors]

    def reading(self, *, skip_silent: bool = False) -> list[str]:
        cache, index = self._walk(skip_silent)
        return [each.name for each in index.sensors if is_reporting(Overlay(cache).show(each) or {})]

    def observe(self, name: str) -> Entity:
        """Look where the sensor was last seen, which takes a request or two. Otherwise read all sensors."""
        known = self._latest.called(name) if self._latest else []
        if len(known) == 1 and (shown := self._where_it_was(known[0])):
            return _entity(known[0], shown)
        cache, index = self._walk()
        found = index.called(name)
        if len(found) > 1:
            places = ", ".join(sensor.address for sensor in found)
            raise Refusal(f"{name!r} names {len(found)} sensors. Use one of: {places}")
        if not found and index.gaps:
            raise Refusal(f"it is not known whether {name!r} is there: {index.gaps[0]}")
        return _entity(found[0], Overlay(cache).show(found[0])) if found else Entity(name, "absent")

    def facts(self) -> Mapping[str, str]:
        with self.bmc.walking():
            return {"firmware": version} if (version := firmware_of(self.bmc)) else {}

    def restore(self, faults: Sequence[Applied]) -> None:
        put_power_back(self, faults)

    def close(self) -> None:
        self._referee_access.close()
        self.bmc.close()

    def _walk(self, skip_silent: bool = False) -> tuple[CachingSource, Index]:
        with self.bmc.walking():
            cache = CachingSource.from_chassis(self.bmc, skip_silent=skip_silent)
            self._latest = Index(cache)
        return cache, self._latest

    def _where_it_was(self, sensor: Sensor) -> Document | None:
        """A member that its collection no longer lists is gone, even if its URI still answers."""
        cache, place = CachingSource(self.bmc), sensor.places[0]
        with suppress(Unreadable), self.bmc.walking():
            if isinstance(place, Member):
                members = all_members(cache, read(cache, place.collection))
                if all(path_of(link_in(each) or "") != place.path for each in members):
                    return None
            shown = Overlay(cache).show(sensor)
            return shown if shown and label_of(shown) in (sensor.name, None) else None
        return None


def _entity(sensor: Sensor, shown: Document | None) -> Entity:
    presence: Presence = "reading" if is_reporting(shown or {}) else "disabled"
    return Entity(sensor.name, presence, reading_of(shown or {}), sensor.address)


TESTBED = Tier(
    name="testbed",
    summary="A real BMC, faulted by the commands in the rig's inventory and by Redfish resets",
    setup=ResetSetup,
    session=TestbedSession,
    state="external",
    equipment=ResetSetup.equipment,
    wired=True,
)
