"""The health that a BMC gives its sensors, for a tier that reads their values elsewhere."""

import time

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.index import Index
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.parts.states import health_of
from faultwright_bmc.redfish.remote.caching_source import CachingSource
from faultwright_bmc.redfish.remote.client import Client

_REST = 10
"""A BMC that does not answer is left alone for so many times as long as it held up the run."""


class SensorHealth:
    def __init__(self, bmc: Client) -> None:
        self._bmc, self._not_before = bmc, 0.0
        self._index: Index | None = None

    def of(self, name: str) -> str | None:
        """None if the BMC does not answer, or has not exactly one sensor of this name."""
        if (began := time.monotonic()) < self._not_before:
            return None
        try:
            with self._bmc.walking(), self._bmc.watching():
                # Firmware lists a sensor only once it has found the device.
                if self._index is None or not self._index.called(name):
                    self._index = Index(CachingSource.from_chassis(self._bmc))
                if len(found := self._index.called(name)) == 1:
                    return health_of(Overlay(self._bmc).show(found[0]) or {})
        except Refusal:
            self._not_before = began + _REST * (time.monotonic() - began)
        return None
