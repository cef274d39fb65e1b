"""Tells the referee how to reach a real BMC, without letting it try a password that the BMC refuses."""

from dataclasses import replace
from pathlib import Path

from faultwright.vertical import Endpoint, Needs
from faultwright_bmc.redfish.overlay import Overlay, Shown
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.relayed import note_reply
from faultwright_bmc.redfish.service import Service
from faultwright_bmc.redfish.serving.endpoints import Endpoints
from faultwright_bmc.redfish.source import CHASSIS, Reply, Unreadable


class RefereeAccess:
    def __init__(self, access: Access, bmc: Client, folder: Path) -> None:
        self._access, self._bmc = access, bmc
        self._relays = Endpoints(self._answer, folder)
        self._gave_password = False

    def endpoint(self) -> Endpoint:
        """The BMC itself or, if the referee could not safely ask it, a relay through our client."""
        bmc, anonymous = self._bmc, self._access.credentials() is None
        status = 200 if bmc.needs_relay or (anonymous and bmc.has_answered) else self._try_password()
        # A BMC that is busy or troubled may not have looked at the password.
        if bmc.needs_relay or (not anonymous and status and status >= 429):
            return self.relay(Needs())
        self._relays.shown = None
        # A BMC that is away may come back with another password. Its capture is partial in any case.
        self._gave_password = not (anonymous or status is None or bmc.password_in_doubt)
        return self._access.endpoint(with_credentials=self._gave_password)

    def relay(self, needs: Needs) -> Endpoint:
        """The BMC's replies by way of our client, which alone has its password."""
        self._gave_password = False
        return replace(self._relays.for_capture(needs), options={"timeout": self._access.timeout})

    @property
    def shown(self) -> Shown | None:
        """What the latest capture has read. None if it did not go through the relay."""
        return self._relays.shown

    def check(self, partial: bool) -> None:
        """After a capture. Raises `PasswordRefused` if that is what spoilt it."""
        if partial and self._gave_password:
            self._try_password()
        self._bmc.check_password()

    def close(self) -> None:
        self._relays.close()

    def _try_password(self) -> int | None:
        """The status of one read, or None if there was no reply."""
        try:
            with self._bmc.for_referee():
                return self._bmc.reply(CHASSIS).status
        except Unreadable:
            return None

    def _answer(self, link: str, shown: Shown) -> Reply:
        with self._bmc.for_referee():
            reply = Service(Overlay(self._bmc)).reply(link, set())
        note_reply(link, reply, shown)
        return reply
