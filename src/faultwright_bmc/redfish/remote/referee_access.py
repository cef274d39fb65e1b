"""Tells the referee how to reach a real BMC, without letting it try a password that the BMC refuses."""

from typing import TYPE_CHECKING

from faultwright.vertical import Endpoint
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.service import Service
from faultwright_bmc.redfish.source import CHASSIS, Reply, Unreadable

if TYPE_CHECKING:
    from faultwright_bmc.redfish.server import Server


class RefereeAccess:
    def __init__(self, access: Access, bmc: Client) -> None:
        self._access, self._bmc = access, bmc
        self._relay: Server | None = None
        self._gave_password = False

    def endpoint(self) -> Endpoint:
        """The BMC itself or, if the referee could not safely ask it, a relay through our client."""
        bmc, anonymous = self._bmc, self._access.credentials() is None
        status = 200 if bmc.needs_relay or (anonymous and bmc.has_answered) else self._try_password()
        # A BMC that is busy or troubled may not have looked at the password.
        if bmc.needs_relay or (not anonymous and status and status >= 429):
            self._gave_password = False
            return Endpoint(self._relay_url(), {"timeout": self._access.timeout})
        # A BMC that is away may come back with another password. Its capture is partial in any case.
        self._gave_password = not (anonymous or status is None or bmc.password_in_doubt)
        return self._access.endpoint(with_credentials=self._gave_password)

    def check(self, partial: bool) -> None:
        """After a capture. Raises `PasswordRefused` if that is what spoilt it."""
        if partial and self._gave_password:
            self._try_password()
        self._bmc.check_password()

    def close(self) -> None:
        if self._relay is not None:
            self._relay.close()
            self._relay = None

    def _try_password(self) -> int | None:
        """The status of one read, or None if there was no reply."""
        try:
            with self._bmc.for_referee():
                return self._bmc.reply(CHASSIS).status
        except Unreadable:
            return None

    def _relay_url(self) -> str:
        from faultwright_bmc.redfish.server import Server

        self._relay = self._relay or Server(self._answer)
        return self._relay.url

    def _answer(self, link: str) -> Reply:
        with self._bmc.for_referee():
            return Service(Overlay(self._bmc)).reply(link, set())
