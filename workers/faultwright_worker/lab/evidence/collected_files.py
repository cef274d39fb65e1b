"""Stores what `collect` commands have left in their folders, redacted and within bounds."""

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from faultwright.errors import FaultwrightError
from faultwright.plugins.referee import Output
from faultwright.scenario.bundle import check_names
from faultwright.syntax.plain_text import escaped
from faultwright.wording import clip, count
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import MAX_OUTPUT, last_words

MOST_BYTES = 64 << 20
"""Of one collection. Each file also has the limit of any command's output."""
MOST_FILES = 200
"""Of one command."""
_MOST_LOOKED_AT = 20_000


@dataclass(frozen=True)
class CommandFolder:
    path: Path

    @property
    def files(self) -> Path:
        """The command's working folder."""
        return self.path / "files"

    @property
    def stdout(self) -> Path:
        return self.path / "stdout"

    @property
    def stderr(self) -> Path:
        return self.path / "stderr"

    def entries(self) -> Iterator[tuple[Path, os.stat_result]]:
        """All that is in it, nearest the top first. No link is followed, and the command may be running."""
        waiting = deque([self.path])
        while waiting:
            with suppress(OSError), os.scandir(waiting.popleft()) as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode):
                            waiting.append(Path(entry.path))
                        yield Path(entry.path), status


class _File(NamedTuple):
    size: int
    name: str
    """It starts with the command's name."""
    path: Path


@dataclass
class Intake:
    """Takes in one collection. Each of its `problems` starts with a command's name."""

    redact: Redactor
    put: Callable[[bytes], str]
    evidence: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def take(self, folder: Path, endings: Mapping[str, str | None]) -> None:
        """Small files go first, so that one endless output cannot crowd out the rest."""
        files = [file for name in endings for file in self._files_of(CommandFolder(folder / name))]
        room, errors = MOST_BYTES, {}
        for file in sorted(files):
            command, _, inner = file.name.partition("/")
            try:
                data = _read(file.path, most := min(room, MAX_OUTPUT))
            except OSError as error:
                self.problems.append(f"{clip(file.name, 200)} could not be read: {error.strerror}")
                continue
            if file.size > most:
                self.problems.append(f"{clip(file.name, 200)} was cut to {most:,} of {file.size:,} bytes")
            room -= len(data)
            data = self.redact.data(data, cut=file.size > most or bool(endings[command]))
            self.evidence[file.name] = self.put(data)
            if inner == "stderr":
                errors[command] = last_words(Output(0, "", data[-2000:].decode(errors="replace")))
        failed = [f"{name} {ending}{errors.get(name, '')}" for name, ending in endings.items() if ending]
        self.problems[:0] = map(self.redact.text, failed)

    def _files_of(self, folder: CommandFolder) -> list[_File]:
        found: dict[str, _File] = {}
        left_out: Counter[str] = Counter()
        for path, status in islice(folder.entries(), _MOST_LOOKED_AT):
            if stat.S_ISDIR(status.st_mode):
                with suppress(OSError):  # An unpacked archive may have folders that could not be deleted.
                    path.chmod(0o700)
            elif path in (folder.stdout, folder.stderr) and not status.st_size:
                continue
            elif not stat.S_ISREG(status.st_mode):
                left_out["links, pipes and devices are not read"] += 1
            elif len(found) == MOST_FILES:
                left_out[f"the limit is {MOST_FILES}"] += 1
            elif (name := self._name(path.relative_to(folder.path.parent))) and name not in found:
                found[name] = _File(status.st_size, name, path)
            else:
                left_out["its name cannot be kept"] += 1
        for why, files in left_out.items():
            self.problems.append(f"{folder.path.name} has {count(files, 'file')} left out: {why}")
        return list(found.values())

    def _name(self, path: Path) -> str | None:
        command, *inner = path.parts
        name = f"{command}/{escaped(os.fsdecode(self.redact.data(os.fsencode('/'.join(inner)))))}"
        try:
            check_names([name])
        except FaultwrightError:
            return None
        return name if len(os.fsencode(name)) <= 1000 else None


def _read(path: Path, most: int) -> bytes:
    """A process that could not be killed may have put a link or a pipe in the file's place."""
    with open(
        path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    ) as file:
        return file.read(most) or b""
