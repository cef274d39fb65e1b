"""Tells the referee how to reach a real BMC, without letting it try a password that the BMC refuses."""

from typing import TYPE_CHECKING

from faultwright.vertical import Endpoint
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unreachable
from faultwright_bmc.redfish.service import Service
from faultwright_bmc.redfish.source import CHASSIS, Reply, Unreadable

if TYPE_CHECKING:
    from faultwright_bmc.redfish.server import Server


class RefereeAccess:
    def __init__(self, access: Access, bmc: Client) -> None:
        self._access, self._bmc = access, bmc
        self._relay: Server | None = None

    def endpoint(self) -> Endpoint:
        """The BMC itself or, if it needs what referees lack, a relay through our client."""
        tried = self._bmc.needs_relay or self._password_is_good()
        if not self._bmc.needs_relay:
            return self._access.endpoint(with_credentials=tried)
        if self._relay is None:
            from faultwright_bmc.redfish.server import Server

            self._relay = Server(self._answer)
        return Endpoint(self._relay.url, {"timeout": self._access.timeout})

    def close(self) -> None:
        if self._relay is not None:
            self._relay.close()
            self._relay = None

    def _password_is_good(self) -> bool:
        """A BMC that is away may come back with another password. Its capture is partial in any case."""
        if self._access.credentials() is None and self._bmc.has_answered:
            return True
        try:
            with self._bmc.for_referee():
                self._bmc.reply(CHASSIS)
        except Unreadable as trouble:
            return not isinstance(trouble, Unreachable)
        return not self._bmc.password_in_doubt

    def _answer(self, link: str) -> Reply:
        with self._bmc.for_referee():
            return Service(Overlay(self._bmc)).reply(link, set())
