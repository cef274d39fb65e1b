"""The `testbed` tier: a real BMC, which is observed here and faulted by the rig's commands."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from faultwright.vertical import (
    Applied,
    Context,
    Endpoint,
    Entity,
    LogReading,
    Needs,
    Tier,
    UnknownName,
    Verb,
)
from faultwright_bmc.redfish.index import firmware_of
from faultwright_bmc.redfish.logs.reader import LogReader
from faultwright_bmc.redfish.parts.states import LEVELS
from faultwright_bmc.redfish.remote.referee_access import RefereeAccess
from faultwright_bmc.redfish.remote.relayed import shows
from faultwright_bmc.tiers.watch import Watch
from faultwright_bmc.verbs.resets.power import put_power_back
from faultwright_bmc.verbs.resets.session import MANAGER_RESETS, Resets, ResetSetup


class TestbedSession(Resets):
    def __init__(self, setup: ResetSetup, context: Context) -> None:
        super().__init__(setup, context)
        self._referee_access = RefereeAccess(setup, self.bmc, context.folder)
        self._watch = Watch(self)
        self._logs = LogReader.of(self.bmc, setup, context.notes)

    def endpoint(self, capture: int) -> Endpoint:
        return self._referee_access.endpoint()

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        return self._referee_access.relay(needs)

    def check_access(self, partial: bool) -> None:
        self._referee_access.check(partial)

    def fetched(self, fault: Verb[Any]) -> bool | None:
        if (shown := self._referee_access.shown) is None or not fault.targets():
            return None
        every = {name: self._watch.places_of(name) for name in fault.targets()}
        known = ([*places, *self._watch.places_above(name)] for name, places in every.items() if places)
        return all(shows(shown, places) for places in known) and (all(every.values()) or None)

    def fetched_indirectly(self, fault: Verb[Any]) -> bool:
        shown = self._referee_access.shown or set()
        return not all(shows(shown, self._watch.places_of(name) or ()) for name in fault.targets())

    def entities(self) -> Sequence[Entity]:
        return self._watch.everything()

    def main_entities(self) -> Sequence[Entity]:
        return self._watch.main()

    def nameable(self) -> Sequence[Entity]:
        return self._watch.ever_seen()

    def reading(self, *, skip_silent: bool = False) -> list[str]:
        sensors = self._watch.sensors(skip_silent=skip_silent)
        return [each.name for each in sensors if each.presence == "reading" and not each.part]

    def observe(self, name: str) -> Entity:
        return self._watch.observe(name)

    def require(self, name: str) -> Entity:
        if (entity := self.observe(name)).presence != "absent":
            return entity
        present = self.entities()
        aliases = {alias: each.name for each in present for alias in each.aliases}
        raise UnknownName(
            "entity", name, (each.name for each in present), "on this substrate", aliases=aliases
        )

    def facts(self) -> Mapping[str, str]:
        with self.bmc.walking():
            return {"firmware": version} if (version := firmware_of(self.bmc)) else {}

    def image_version(self) -> str | None:
        return self.facts().get("firmware")

    def read_log(self, cursor: JsonValue) -> LogReading:
        return self._logs.read(cursor, self.noted(MANAGER_RESETS, 0))

    def restore(self, faults: Sequence[Applied]) -> None:
        put_power_back(self, faults)

    def close(self) -> None:
        self._referee_access.close()
        self.bmc.close()


TESTBED = Tier(
    name="testbed",
    summary="A real BMC, faulted by the commands in the rig's inventory and by Redfish resets",
    setup=ResetSetup,
    session=TestbedSession,
    state="external",
    equipment=ResetSetup.equipment,
    wired=True,
    severities=LEVELS,
    healths=LEVELS,
)
