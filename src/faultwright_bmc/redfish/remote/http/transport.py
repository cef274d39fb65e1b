"""Single HTTP exchanges with one BMC. Import it late: httpx and ssl are slow to load."""

import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from faultwright import __version__
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.errors import Unreachable
from faultwright_bmc.redfish.remote.http import connections
from faultwright_bmc.redfish.remote.http.deadline import Deadline
from faultwright_bmc.redfish.remote.http.tls import legacy_context, modern_context
from faultwright_bmc.redfish.source import Reply

_LARGEST = 16 * 2**20
_USER_AGENT = f"faultwright/{__version__} python-httpx/{httpx.__version__}"
_HEADERS = {"Accept": "application/json", "OData-Version": "4.0", "User-Agent": _USER_AGENT}


class _Pools:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self.reading = connections.Pool(tls, idle=8)
        # A POST is never retried, so it gets a new connection: a reused one might have gone stale.
        self.writing = connections.Pool(tls, idle=0)


class Transport:
    """Connects to the target alone, never through a proxy. Many threads may use it."""

    def __init__(self, access: Access) -> None:
        self._access, self._origin = access, access.origin()
        self._modern = _Pools(modern_context(access))
        self._legacy: _Pools | None = None
        self._proven: _Pools | None = None
        """The pools that the latest reply came through."""
        self._users = 0
        self._lock = threading.Lock()

    @property
    def has_answered(self) -> bool:
        return self._proven is not None

    @property
    def needs_legacy_tls(self) -> bool:
        return self._proven not in (None, self._modern)

    @contextmanager
    def keeping_alive(self) -> Iterator[None]:
        """Connections are reused only inside this. A BMC serves few at once, and the referee needs one."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self.close()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: object, deadline: Deadline
    ) -> Reply:
        """The reply's headers are named in lower case."""
        try:
            with connections.ending_at(deadline.at), self.keeping_alive():
                reply = self._send(method, path, {"Accept-Encoding": "identity", **headers}, body)
                if method == "GET" and reply.status == 406:  # Some iLOs hold a resource only compressed.
                    return self._send(method, path, {"Accept-Encoding": "gzip", **headers}, body)
                return reply
        except connections.TIMED_OUT as error:
            raise self._unreachable(method, path, deadline.missed) from error
        except connections.UNSENDABLE:
            # The error's text quotes the header, which may be a secret.
            raise self._unreachable(method, path, "a header cannot be sent") from None
        except (*connections.FAILED, httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += ". Set `tls` to a `cafile`, a `pin_sha256` or `insecure`"
                cause += " (with --target: --cafile, --pin-sha256 or --insecure)"
            raise self._unreachable(method, path, cause) from error

    def close(self) -> None:
        for pools in filter(None, [self._modern, self._legacy]):
            pools.reading.close()
            pools.writing.close()

    def _send(self, method: str, path: str, headers: Mapping[str, str], body: object) -> Reply:
        """A GET or a DELETE is sent again, once, if its connection was dropped."""
        request = httpx.Request(method, self._origin + path, headers={**_HEADERS, **headers}, json=body)
        try:
            return self._exchange(request)
        except connections.DROPPED:
            if method not in ("GET", "DELETE"):
                raise
            return self._exchange(request)

    def _exchange(self, request: httpx.Request) -> Reply:
        """Nothing is sent before the handshake, so even a write can be tried with the legacy settings."""
        if not self.needs_legacy_tls:
            try:
                return self._exchange_through(self._modern, request)
            except connections.HandshakeFailed:
                if self._proven:
                    raise
        with self._lock:
            legacy = self._legacy = self._legacy or _Pools(legacy_context(self._access))
        return self._exchange_through(legacy, request)

    def _exchange_through(self, pools: _Pools, request: httpx.Request) -> Reply:
        response = (pools.reading if request.method == "GET" else pools.writing).handle_request(request)
        self._proven, content = pools, bytearray()
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _LARGEST:
                    too_long = f"the reply is over {_LARGEST >> 20} MiB"
                    raise self._unreachable(request.method, request.url.path, too_long)
        finally:
            response.close()
        return Reply.received(response.status_code, bytes(content), dict(response.headers))

    def _unreachable(self, method: str, path: str, cause: str) -> Unreachable:
        return Unreachable(f"{method} {self._origin}{path[:200]} failed: {cause}")
