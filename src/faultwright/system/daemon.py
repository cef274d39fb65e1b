"""A program that runs beside a session, such as a simulator, and never outlives this process."""

import ipaddress
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from faultwright.errors import Refusal
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.programs import scrubbed_environment
from faultwright.wording import clip

# The program starts only once the watcher knows of it. If we die before that, `read` fails.
_ONCE_WATCHED = ("/bin/sh", "-c", 'read -r _ && exec "$@"', "daemon")
_TAIL = 4096


class Daemon:
    """It starts at once. It and all its children end at `close`, and when this process dies or is killed."""

    def __init__(
        self, arguments: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        """It runs in `folder`, with a referee's few variables and those of `environment`."""
        # Every command imports this module, and psutil is slow to import.
        from faultwright.system.process_family import Family, new_tag, tagged

        tag = new_tag()
        self._output = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)
        try:
            self._process = subprocess.Popen(
                [*_ONCE_WATCHED, *arguments],
                cwd=folder,
                env={**scrubbed_environment(), **(environment or {}), **tagged(tag)},
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                bufsize=0,
                process_group=0,
            )
        except (OSError, ValueError) as error:
            self._output.close()
            raise Refusal(f"{arguments[0]} could not be started: {error}") from error
        self._family, self._cleanup = Family(tag, self._process.pid), ChildCleanup()
        self._cleanup.watch(self._process.pid, tag)
        self.write("\n")

    def write(self, text: str) -> None:
        """To its standard input. What it is told after it has ended is dropped."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(text.encode())

    def status(self) -> int | None:
        """None while it runs. Then its exit code or, if negative, the signal that ended it."""
        return self._process.poll()

    def last_words(self) -> str:
        """The last line with any word that it has printed."""
        file = self._output.fileno()
        tail = os.pread(file, _TAIL, max(0, os.fstat(file).st_size - _TAIL))
        worded = (
            line for line in reversed(tail.decode(errors="replace").splitlines()) if re.search(r"\w", line)
        )
        return clip(next(worded, "").strip(), 300)

    def listens_on(self) -> set[int]:
        """The TCP and UDP ports of it and its children. Raises `Refusal` if one is open beyond loopback."""
        import psutil

        ports = set()
        for process in self._family.members():
            with suppress(psutil.Error):
                for each in process.net_connections():
                    listening = each.status == psutil.CONN_LISTEN
                    if not each.laddr or not (listening or each.status == psutil.CONN_NONE):
                        continue
                    # A UDP client's socket is bound to every interface too, and cannot be told apart.
                    if _is_loopback(each.laddr.ip):
                        ports.add(each.laddr.port)
                    elif listening:
                        raise Refusal(
                            f"it listens on {each.laddr.ip} port {each.laddr.port}, not on loopback"
                        )
        return ports

    def close(self) -> None:
        if self._output.closed:
            return
        self._family.kill()
        self._cleanup.kill(self._process.pid)
        self._process.communicate()
        self._cleanup.close()
        self._output.close()


def _is_loopback(text: str) -> bool:
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
