"""The health that a BMC gives its sensors, for a tier that reads their values elsewhere."""

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.index import Index
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.parts.states import health_of
from faultwright_bmc.redfish.remote.caching_source import CachingSource
from faultwright_bmc.redfish.remote.client import Client


class SensorHealth:
    def __init__(self, bmc: Client) -> None:
        self._bmc = bmc
        self._index: Index | None = None

    def of(self, name: str) -> str | None:
        """None if the BMC has no such sensor, or gives it no health. Raises `Refusal` if it cannot say."""
        with self._bmc.walking():
            # Firmware lists a sensor only once it has found the device.
            if self._index is None or not self._index.called(name):
                self._index = Index(CachingSource.from_chassis(self._bmc))
            found, gaps = self._index.called(name), self._index.gaps
            if len(found) == 1:
                return health_of(Overlay(self._bmc).show(found[0]) or {})
        if found or gaps:
            why = f"the BMC has {len(found)} sensors of that name" if found else gaps[0]
            raise Refusal(f"the health of {name!r} is not known: {why}")
        return None
