"""The client's calls about lab hosts."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import TypeAdapter

from faultwright.client.http import Connection, path_to
from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable
from faultwright.records.hosts import Host


class HostCalls(Connection):
    def hosts(self) -> list[Host]:
        return TypeAdapter(list[Host]).validate_python(
            self._send_with_retries("GET", "/v1/hosts").json()["hosts"]
        )

    def drain(self, host: str, reason: str | None = None) -> Host:
        """The host finishes what it has, and takes nothing new."""
        with self._naming_an_old_service():
            path = path_to("hosts", host, "drain")
            return Host(**self._send_with_retries("POST", path, json={"reason": reason}).json())

    def undrain(self, host: str) -> Host:
        with self._naming_an_old_service():
            return Host(**self._send_with_retries("POST", path_to("hosts", host, "undrain")).json())

    def remove_host(self, host: str) -> None:
        """Forget a host that is gone for good, and retire its rigs."""
        with self._naming_an_old_service():
            self._send("DELETE", path_to("hosts", host))

    @contextmanager
    def _naming_an_old_service(self) -> Iterator[None]:
        """The first release lacks these routes, and its answer reads as if the host were unknown."""
        try:
            yield
        except (Conflict, Denied, Unavailable):
            raise
        except FaultwrightError:
            if all(host.lists_its_work for host in self.hosts()):
                raise
            raise NotFound(
                "this service is of a release that cannot drain or remove hosts. Upgrade it"
            ) from None
