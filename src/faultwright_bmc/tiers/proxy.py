"""The `proxy` tier: a real BMC's replies, with faults that the BMC itself never has."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

from faultwright.vertical import Context, Endpoint, Entity, Needs, Tier
from faultwright_bmc.redfish.index import Index
from faultwright_bmc.redfish.logs.reader import LogReader
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.parts.states import LEVELS
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.caching_source import CachingSource
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.source import Reply, Source
from faultwright_bmc.tiers.served_session import RedfishSession

_WALK = "first walk"
_WALK_OF_PARTS = "walk of parts"


class ProxySession(RedfishSession[Access]):
    def __init__(self, setup: Access, context: Context) -> None:
        self._bmc = Client(setup, context.access_notes, resumed=context.resumed)
        super().__init__(setup, context, self._bmc)
        self._logs = replace(LogReader.of(self._bmc, setup, context.notes), source=self._logs.source)

    def main_entities(self) -> Sequence[Entity]:
        return self.entities() if _WALK_OF_PARTS in self.context.notes else super().main_entities()

    def _index(self) -> Index:
        """Made from the run's first walk, so a name means the same sensor after a crash as before it."""
        if isinstance(dumped := self.context.notes.get(_WALK), str):
            return Index(CachingSource.load(dumped))
        with self._walking():
            cache = CachingSource.from_chassis(self._bmc)
            index = Index(cache)
        self.context.notes[_WALK] = cache.dump()
        return index

    @contextmanager
    def _open_source(self, chassis: str | None) -> Iterator[Source]:
        """Later walks are kept as the first is. Any verb needs that of a chassis, so it never waits."""
        key = f"walk of {chassis}" if chassis and _WALK_OF_PARTS not in self.context.notes else _WALK_OF_PARTS
        if isinstance(dumped := self.context.notes.get(key), str):
            yield CachingSource.load(dumped)
            return
        cache = CachingSource(self._bmc, skip_silent=True)
        with self._walking(), self._bmc.watching() if chassis else nullcontext():
            yield cache
        self.context.notes[key] = cache.dump()

    def _walking(self) -> AbstractContextManager[None]:
        return self._bmc.walking()

    def _answer(self, link: str, shown: Shown) -> Reply:
        with self._bmc.for_referee():
            return super()._answer(link, shown)

    def _read_back(self, link: str) -> Reply:
        with self._bmc.watching():
            return super()._read_back(link)

    def check_access(self, partial: bool) -> None:
        self._bmc.check_password()

    def _serve(self, capture: int, needs: Needs) -> Endpoint:
        return replace(super()._serve(capture, needs), options={"timeout": self.setup.timeout})

    def close(self) -> None:
        super().close()
        self._bmc.close()


PROXY = Tier(
    name="proxy",
    summary="A real BMC's replies, faulted on loopback. The BMC itself is only read",
    setup=Access,
    session=ProxySession,
    state="process",
    equipment=Access.equipment,
    severities=LEVELS,
    healths=LEVELS,
)
