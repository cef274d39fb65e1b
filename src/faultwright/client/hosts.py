"""The client's calls about lab hosts."""

from pydantic import TypeAdapter

from faultwright.client.http import Connection, path_to
from faultwright.records.hosts import Host


class HostCalls(Connection):
    def hosts(self) -> list[Host]:
        return TypeAdapter(list[Host]).validate_python(
            self._send_with_retries("GET", "/v1/hosts").json()["hosts"]
        )

    def drain(self, host: str, reason: str | None = None) -> Host:
        """The host finishes what it has, and takes nothing new."""
        path = path_to("hosts", host, "drain")
        return Host(**self._send_with_retries("POST", path, json={"reason": reason}).json())

    def undrain(self, host: str) -> Host:
        return Host(**self._send_with_retries("POST", path_to("hosts", host, "undrain")).json())

    def remove_host(self, host: str) -> None:
        """Forget a host that is gone for good, and retire its rigs."""
        self._send("DELETE", path_to("hosts", host))
