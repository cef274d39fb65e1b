"""The addresses at which one session serves referees: one for each kind of need."""

import secrets
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from faultwright.vertical import Endpoint, Login, Needs
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.serving.logins import Logins
from faultwright_bmc.redfish.source import Reply

if TYPE_CHECKING:
    from faultwright_bmc.redfish.serving.listener import Listener

Answer = Callable[[str, Shown], Reply]
"""The reply to a GET. It adds what the reply shows to the set, and is called from many threads."""


class Endpoints:
    """Each starts to listen when it is first asked for, and keeps its address and login until `close`."""

    def __init__(self, answer: Answer, folder: Path, *, waits: bool = True) -> None:
        self._answer, self._folder, self._waits = answer, folder, waits
        self._listeners: list[Listener] = []
        self._open: dict[Needs, Endpoint] = {}
        self.shown: Shown | None = None
        """What clients have been shown since the latest `for_capture`."""

    def for_capture(self, needs: Needs) -> Endpoint:
        self.shown = set()
        if needs not in self._open:
            self._open[needs] = self._listen(needs)
        return self._open[needs]

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for endpoint in self._open.values():
            if endpoint.cafile:
                endpoint.cafile.unlink(missing_ok=True)
        self._listeners, self._open = [], {}

    def _listen(self, needs: Needs) -> Endpoint:
        login = Login("monitor", f"fw{secrets.token_hex(9)}") if needs.login else None
        if not needs.tls:
            return Endpoint(self._start(login, None), login=login)

        import trustme

        # The authority's key is never written, so a client that trusts it trusts only this one certificate.
        authority = trustme.CA(organization_name="Faultwright")
        self._folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=self._folder, prefix="ca-", suffix=".pem", delete=False) as cafile:
            cafile.write(authority.cert_pem.bytes())
        issued = authority.issue_cert("127.0.0.1", "localhost", common_name="127.0.0.1")
        with issued.private_key_and_cert_chain_pem.tempfile(dir=str(self._folder)) as certificate:
            url = self._start(login, Path(certificate))
        return Endpoint(url, login=login, cafile=Path(cafile.name).absolute())

    def _start(self, login: Login | None, certificate: Path | None) -> str:
        from faultwright_bmc.redfish.serving.listener import Listener

        logins = Logins(self._for_client, lambda link: self._answer(link, set()), login)
        self._listeners.append(Listener(logins.handle, certificate, waits=self._waits))
        return self._listeners[-1].url

    def _for_client(self, link: str) -> Reply:
        return self._answer(link, set() if self.shown is None else self.shown)
