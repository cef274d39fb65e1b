"""The client's calls about lab hosts."""

from pydantic import TypeAdapter

from faultwright.client.http import Connection
from faultwright.records.hosts import Host


class HostCalls(Connection):
    def hosts(self) -> list[Host]:
        return TypeAdapter(list[Host]).validate_python(
            self._send_with_retries("GET", "/v1/hosts").json()["hosts"]
        )
