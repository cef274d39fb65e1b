"""Single HTTP exchanges with one BMC. Import it late: httpx and ssl are slow to load."""

import hashlib
import ssl
from collections.abc import Mapping
from typing import Any

import httpx

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.remote import connections
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.deadline import Deadline
from faultwright_bmc.redfish.source import Reply, Unreadable

_LARGEST = 16 * 2**20


class _PinnedContext(ssl.SSLContext):
    """Checks each connection straight after its handshake, before a request is written to it."""

    pin: str

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        connection = super().wrap_socket(*arguments, **options)
        found = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
        if found != self.pin:
            connection.close()
            raise OSError(f"its certificate has the SHA-256 {found}, which is not the pinned one")
        return connection


def _context(access: Access) -> ssl.SSLContext:
    tls = access.tls
    if tls is None and access.origin().startswith("https:"):
        return ssl.create_default_context()
    if tls and tls.cafile:
        try:
            return ssl.create_default_context(cafile=tls.cafile)
        except (OSError, ValueError) as error:
            raise Refusal(f"the cafile {tls.cafile} cannot be used: {error}") from error
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if tls and tls.pin_sha256:
        context = _PinnedContext(ssl.PROTOCOL_TLS_CLIENT)
        context.pin = tls.pin_sha256
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Transport:
    """Connects to the target alone, never through a proxy. Many threads may use it."""

    def __init__(self, access: Access) -> None:
        self._origin, tls = access.origin(), _context(access)
        options: dict[str, Any] = {
            "trust_env": False,
            "headers": {"Accept": "application/json", "Accept-Encoding": "identity"},
        }
        self._reader = httpx.Client(**options, transport=connections.Pool(tls, idle=8))
        # A write is never retried, so it gets a new connection: a reused one might have gone stale.
        self._writer = httpx.Client(**options, transport=connections.Pool(tls, idle=0))

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: object, deadline: Deadline
    ) -> Reply:
        """Headers are named in lower case. Only a GET is sent again, once, if its connection was dropped."""
        try:
            with connections.ending_at(deadline.at):
                try:
                    return self._exchange(method, path, headers, body)
                except connections.DROPPED:
                    if method != "GET":
                        raise
                    return self._exchange(method, path, headers, body)
        except connections.TIMED_OUT as error:
            raise self._unreachable(method, path, deadline.missed) from error
        except connections.UNSENDABLE:
            # The error's text quotes the header, which may be a secret.
            raise self._unreachable(method, path, "a header cannot be sent") from None
        except (*connections.FAILED, httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += ". Set `tls` to a `cafile`, a `pin_sha256` or `insecure`"
            raise self._unreachable(method, path, cause) from error

    def _exchange(self, method: str, path: str, headers: Mapping[str, str], body: object) -> Reply:
        client = self._reader if method == "GET" else self._writer
        content = bytearray()
        request = client.build_request(method, self._origin + path, headers=headers, json=body)
        request.headers.pop("cookie", None)
        response = client.send(request, stream=True)
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _LARGEST:
                    raise self._unreachable(method, path, f"the reply is over {_LARGEST >> 20} MiB")
        finally:
            response.close()
        return Reply.received(response.status_code, bytes(content), dict(response.headers))

    def _unreachable(self, method: str, path: str, cause: str) -> Unreadable:
        return Unreadable(f"{method} {self._origin}{path[:200]} failed: {cause}")

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
