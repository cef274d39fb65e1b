"""Commands to a running QEMU. Import it late: `qemu.qmp` is slow to load."""

import asyncio
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from qemu.qmp import ExecuteError, QMPClient, QMPError

from faultwright.vertical import Refusal

# The library logs each failure that it also raises.
logging.getLogger("qemu.qmp").setLevel(logging.CRITICAL)


class Monitor:
    """Connects for each command. QEMU serves one client at a time, so the socket stays free for others."""

    def __init__(self, address: str | Path, timeout: float) -> None:
        self._address, self._timeout = address, timeout

    def execute(self, command: str, **arguments: object) -> Any:
        """`Refusal` means that QEMU did not carry it out. After a `ConnectionError`, it may have."""
        return asyncio.run(self._execute(command, arguments))

    async def _execute(self, command: str, arguments: dict[str, object]) -> object:
        client = QMPClient()
        with self._socket() as connection:
            try:
                await self._greet(client, connection)
                async with asyncio.timeout(self._timeout):
                    return await client.execute(command, arguments)
            except ExecuteError as error:
                raise Refusal(f"QEMU refused {command}: {error}") from error
            except (QMPError, OSError, EOFError) as error:
                raise ConnectionError(f"QEMU at {self._address} did not answer {command}") from error
            finally:
                with suppress(QMPError, OSError, EOFError):
                    await client.disconnect()

    async def _greet(self, client: QMPClient, connection: socket.socket) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await client.connect(connection)
        except TimeoutError as error:
            raise self._busy() from error
        except QMPError as error:
            raise Refusal(f"{self._address} does not speak QMP: {error}") from error

    def _socket(self) -> socket.socket:
        try:
            if isinstance(self._address, str):
                host, _, port = self._address.rpartition(":")
                return socket.create_connection((host.strip("[]"), int(port)), self._timeout)
            return _connected(self._address, self._timeout)
        except (TimeoutError, BlockingIOError) as error:
            raise self._busy() from error
        except OSError as error:
            cause = error.strerror or error
            raise Refusal(f"cannot reach QMP at {self._address}: {cause}. Is QEMU running?") from error

    def _busy(self) -> Refusal:
        return Refusal(
            f"QMP at {self._address} gave no greeting within {self._timeout:g}s. A socket serves one client "
            "at a time: close the other, or give QEMU a second -qmp"
        )


def _connected(path: Path, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection
