"""Sends the service the logs of commands' output, in a thread that no run waits for."""

import logging
import os
import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from faultwright.errors import NotFound, Unavailable, explain
from faultwright.protocol.output import OutputChunk
from faultwright_worker.lab.evidence.live_output import LiveOutput, log_in, pieces_of
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.run_folder import RunFolder
from faultwright_worker.lab.run_context import RunContext

_log = logging.getLogger(__name__)

CHUNK = 256 << 10
"""Bytes of a log in one request, and the rest of the line in which they end."""
GIVE_UP_AFTER = 86400
"""Seconds from the end of a run. Its evidence still has what its commands printed."""
_SEND_EVERY = 0.5
_PAUSE_IF_AWAY = 2
_LONGEST_PAUSE = 600


@dataclass
class _Log:
    run: RunFolder
    live: LiveOutput | None = None
    """None for a log that an earlier worker left, until a step of its run is asked for."""
    ended_unseen: bool = False
    """The run ended while this host was away, so no restore may ever close its folder."""
    sent: int = 0
    refusals: int = 0
    not_before: float = 0
    settled: threading.Event = field(default_factory=threading.Event)
    """All of it was sent, or has been tried."""

    @property
    def folder(self) -> Path:
        return self.run.path / "output"


class OutputSender:
    """The service says how far it has each log, so neither side's restart loses or repeats anything."""

    def __init__(self, host: LabHost, live_workflows: Collection[str]) -> None:
        """`live_workflows` are those of the host's runs as it starts. Each id contains its run's."""
        self._host, self._live_workflows = host, live_workflows
        self._logs: dict[str, _Log] = {}
        self._woken, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_sending, name="output", daemon=True)
        self._problem: str | None = None

    def watch(self, run: RunContext) -> None:
        """From now on, the output of the run's rig commands is logged and sent."""
        if not run.job.rig or run.transcript.live:
            return
        log = _Log(run.folder)
        with suppress(OSError):  # A restore must go on even if the run's folder cannot be read.
            if log.folder.exists() or not run.folder.closed.exists():
                log.live = LiveOutput(log.folder, run.job, run.redact, run.host.clock)
                run.transcript.live = run.collector.live = log.live
                self._logs[run.job.stay] = log

    def start(self) -> None:
        self._thread.start()

    def hurry(self, run: RunContext, seconds: float = 0) -> None:
        """Send now what a restored run has printed, and wait at most `seconds` for that."""
        log = self._logs.get(run.job.stay)
        self._woken.set()
        if log and run.folder.cleanup():
            log.settled.wait(seconds)

    def stop(self, seconds: float) -> None:
        """What is not sent within `seconds` is left to the next worker."""
        self._stopping = True
        self._woken.set()
        self._thread.join(seconds)

    def find_left_over(self) -> None:
        with suppress(OSError):
            for folder in self._host.runs_folder.glob("*/output"):
                run = folder.parent.name.partition("-")[0]
                ended = not any(run in each for each in self._live_workflows)
                log = _Log(RunFolder(folder.parent), ended_unseen=ended)
                if self._logs.setdefault(folder.parent.name, log) is log and ended:
                    for spool in folder.glob("*.spool"):  # They may hold secrets, and no step will read them.
                        spool.unlink(missing_ok=True)

    def send_all(self) -> None:
        for stay, log in list(self._logs.items()):
            over = False
            try:
                over = log.ended_unseen or log.run.closed.exists()
                if log.live:
                    log.live.catch_up(run_is_over=over)
                due = self._host.clock.monotonic() >= log.not_before
                if (over and self._is_too_old(log)) or (due and self._send(stay, log, over=over)):
                    self._forget(stay, log)
            except Exception as error:
                self._put_off(log, error)
            if over:
                log.settled.set()

    def _keep_sending(self) -> None:
        self.find_left_over()
        while not self._stopping:
            self._woken.wait(_SEND_EVERY)
            self._woken.clear()
            self.send_all()
        self.send_all()

    def _send(self, stay: str, log: _Log, *, over: bool) -> bool:
        """Whether the service has the whole log of a run that is over."""
        run, _, moves = stay.partition("-")
        for _ in range(16):  # Then the other runs have their turn.
            lines = _read(log_in(log.folder), log.sent)
            last = over and len(lines) < CHUNK
            if not (lines or last):
                return False
            start, end = log.sent, log.sent + len(lines)
            chunk = OutputChunk(
                moves=int(moves or 0), start=start, end=end, pieces=pieces_of(lines), last=last
            )
            log.sent = self._host.service.send_output(self._host.name, run, chunk)
            log.refusals, self._problem = 0, None
            if last and log.sent == end:
                return True
        self._woken.set()
        return False

    def _is_too_old(self, log: _Log) -> bool:
        ending = log.run.closed if log.run.closed.exists() else log.folder
        return self._host.clock.now().timestamp() - ending.stat().st_mtime > GIVE_UP_AFTER

    def _forget(self, stay: str, log: _Log) -> None:
        shutil.rmtree(log.folder, ignore_errors=True)
        del self._logs[stay]

    def _put_off(self, log: _Log, error: Exception) -> None:
        """A service of the first release refuses every chunk, and may be upgraded later."""
        away = isinstance(error, Unavailable)
        log.refusals += not away
        pause = _PAUSE_IF_AWAY if away else min(2 ** min(log.refusals - 1, 10), _LONGEST_PAUSE)
        log.not_before = self._host.clock.monotonic() + pause
        too_old = isinstance(error, NotFound) and log.run.path.name.partition("-")[0] not in str(error)
        if self._problem != (problem := "the service is too old for it" if too_old else explain(error)):
            _log.warning("The output for `logs` cannot be sent, and is kept for later: %s", problem)
        self._problem = problem


def _read(file: Path, start: int) -> bytes:
    """Whole lines. They are synced first, or a power cut could have other lines take their place."""
    with suppress(FileNotFoundError), file.open("rb") as log:
        log.seek(start)
        data = log.read(CHUNK) + log.readline()
        if lines := data[: data.rfind(b"\n") + 1]:
            os.fsync(log.fileno())
        return lines
    return b""
