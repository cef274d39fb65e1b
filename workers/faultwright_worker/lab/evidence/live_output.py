"""Keeps a redacted log of what one run's rig commands print, while they print it.

Each command has a *spool*: a private file with its raw output, which its supervisor goes on filling if the
worker dies. Each line of the log says how far into which spool it has got, so nothing is logged twice.
"""

import fcntl
import json
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from faultwright.errors import explain
from faultwright.protocol.output import MOST_OUTPUT, OutputPiece
from faultwright.protocol.workflow import Job
from faultwright.records.wire import updated
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.evidence.spool_reader import Heading, SpoolReader
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Spool, Unfinished
from faultwright_worker.lab.processes.supervised import inherited_environment

_log = logging.getLogger(__name__)

IN_FULL_UNTIL = 8 << 20
"""Once the log has this size, each command gets only a brief share."""
_FULL, _BRIEF = 512 << 10, 8 << 10
_KEPT_FOR_RESTORE = 4 << 20
_OVER = 1 << 62
"""The position of a spool whose command has ended."""
_UNSEEN = "was not seen to end: the worker or its supervisor died, or the disk was full"
_LOG_IS_FULL = "the run has printed too much, so nothing more is shown before its restore"


def log_in(folder: Path) -> Path:
    return folder / "log"


def pieces_of(lines: bytes) -> list[OutputPiece]:
    """Of some lines of a log. One that a power cut has damaged is left out."""
    pieces = []
    for line in lines.split(b"\n"):
        with suppress(ValueError, TypeError):
            _, _, logged = json.loads(line)
            pieces += [OutputPiece(**each) for each in logged]
    return pieces


class LiveOutput:
    """Its own trouble, such as a full disk, loses output and is never raised."""

    def __init__(self, folder: Path, job: Job, redact: Redactor, clock: Clock) -> None:
        self._folder, self._job, self._redact, self._clock = folder, job, redact, clock
        self._lock = threading.Lock()
        self._readers: dict[Path, SpoolReader] = {}
        self._logged: dict[int, int] = {}
        """How far the log has each spool that is still there."""
        self._size: int | None = None
        """Of the log. None until what an earlier worker left has been read."""
        self._latest = 0
        self._has_warned = False

    @contextmanager
    def spool(self, step: str, command: str) -> Iterator[Spool | None]:
        """For a command that runs inside the block."""
        self.catch_up()
        opened, ending = None, _UNSEEN
        with self._lock, self._harmless():
            opened = self._new_spool(step, command)
        if opened is None:
            yield None
            return
        file, spool = opened
        try:
            yield spool
        except Unfinished as problem:
            ending = str(problem)
            raise
        finally:
            with self._lock, self._harmless():
                os.close(spool.descriptor)
                self._take_in(file, ending)

    def catch_up(self, *, run_is_over: bool = False) -> None:
        """Log what is new. A spool is over once no process has it open, or with `run_is_over`."""
        with self._lock, self._harmless():
            if self._folder.is_dir():
                self._resume()
            for file in sorted(self._folder.glob("*.spool")):
                self._take_in(file, _UNSEEN if run_is_over or not files.is_locked(file) else None)

    def _new_spool(self, step: str, command: str) -> tuple[Path, Spool]:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        size = self._resume()
        self._latest += 1
        file = self._folder / f"{self._latest:09}.spool"
        secrets = self._redact.digests(self._job.run, inherited_environment().values())
        heading = Heading(self._clock.now().timestamp(), step, command, self._job.rig or "", sorted(secrets))
        with ExitStack() as on_failure:
            descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
            on_failure.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # The supervisor inherits the lock with the descriptor.
            os.write(descriptor, heading.line())
            on_failure.pop_all()
        return file, Spool(descriptor, _FULL if size < IN_FULL_UNTIL else _BRIEF)

    def _resume(self) -> int:
        """Returns the size of the log, without a last line that is torn."""
        if self._size is None:
            size, left = 0, {int(file.stem) for file in self._folder.glob("*.spool")}
            with log_in(self._folder).open("a+b") as log:
                log.seek(0)
                for line in filter(lambda line: line.endswith(b"\n"), log):
                    size += len(line)
                    with suppress(ValueError):
                        number, position = map(int, line[1:].split(b",", 2)[:2])
                        self._latest = max(self._latest, number)
                        self._logged.update({number: position} if number in left else {})
                log.truncate(size)
            self._size, self._latest = size, max([self._latest, *left])
        return self._size

    def _take_in(self, file: Path, ending: str | None) -> None:
        number = int(file.stem)
        # The reader is put back only on success. After a failed write, a new one starts from the top.
        reader = self._readers.pop(file, None) or self._reader(file)
        if reader:
            for position, pieces in reader.read():
                self._append(number, position, pieces)
            if ending is None:
                self._readers[file] = reader
                return
            self._append(number, _OVER, reader.end(ending))
        file.unlink(missing_ok=True)
        self._logged.pop(number, None)

    def _reader(self, file: Path) -> SpoolReader | None:
        try:
            reader = SpoolReader(file, self._redact)
        except (ValueError, TypeError, FileNotFoundError):
            return None
        reader.withheld = not self._redact.recall(reader.heading.secrets, self._job.run, os.environ.values())
        return reader

    def _append(self, number: int, position: int, pieces: Sequence[OutputPiece]) -> None:
        if not pieces or position <= self._logged.get(number, 0):
            return
        size, line = self._resume(), _line(number, position, pieces)
        most = MOST_OUTPUT - (0 if pieces[0].step == "restore" else _KEPT_FOR_RESTORE)
        if size < most < size + len(line):
            line = _line(number, position, [updated(pieces[0], kind="note", text=_LOG_IS_FULL)])
            line = line[:-1].ljust(most - size) + b"\n"  # So the note is the last, also after a restart.
        if size < most and size + len(line) <= MOST_OUTPUT:
            self._size = None  # A write that fails may leave a torn line.
            with log_in(self._folder).open("ab") as log:
                log.write(line)
            self._size = size + len(line)
        self._logged[number] = position

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._has_warned:
                cause = self._redact.text(explain(error))
                _log.warning("`logs` may lack some output: %s", cause, extra={"run_id": self._job.run})
            self._has_warned = True


def _line(number: int, position: int, pieces: Sequence[OutputPiece]) -> bytes:
    return f"[{number},{position},[{','.join(piece.model_dump_json() for piece in pieces)}]]\n".encode()
