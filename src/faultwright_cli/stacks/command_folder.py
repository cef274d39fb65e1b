"""The folder of one local `run` command. It exists until the command has reported all of its runs."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.spec import relative_to
from faultwright.protocol.stored import StoredMember
from faultwright.records.suite_requests import RerunRequest
from faultwright.records.wire import Wire, decode_with_paths, encode_with_paths
from faultwright.system import files
from faultwright_cli import compose

_RECORD = "invocation.json"


class PlannedRun(StoredMember):
    """One run that the command is to make."""

    run: str | None = None
    """Its id, once all of the command's runs are submitted."""


class PlannedSuite(Wire):
    name: str
    labels: dict[str, str] = {}


class PlannedRerun(Wire):
    suite: str
    request: RerunRequest
    key: str


class Invocation(Wire):
    """How `run` was called, so that `resume` can do the same from anywhere."""

    version: int = 1
    plugins: list[str] = []
    installed: bool = True
    lab: Path | None = None
    folder: Path = Path()
    jobs: int = 1
    # The first release did not write these three.
    database: str | None = None
    user: str | None = None
    planned: list[PlannedRun] = []
    suite: PlannedSuite | None = None
    """What the planned runs are submitted as. Without it, each is submitted alone."""
    rerun: PlannedRerun | None = None
    """With this, `planned` is empty until the suite has been submitted."""

    @property
    def submitted(self) -> bool:
        return all(each.run for each in self.planned) and not (self.rerun and not self.planned)

    def catalog(self) -> Catalog:
        specs = [relative_to(self.folder, spec) for spec in self.plugins]
        return Catalog.load(specs, installed=self.installed)


class CommandFolder:
    """Making one locks the folder, until it is left as a context."""

    def __init__(self, settings: Settings, owner: str, *, new: bool = False) -> None:
        self.owner, self.path, self._new = owner, compose.local_folder(settings, owner), new
        compose.make_home(settings)
        if (lock := files.wait_lock(self.path / "lock", 5)) is None:
            raise FaultwrightError(f"another process is already running what is in {self.path}")
        self.lock = lock

    @classmethod
    def new(cls, settings: Settings) -> Self:
        return cls(settings, new_owner(), new=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._new:
            self.remove()  # Nothing was saved, so there is nothing to resume.
        os.close(self.lock)

    def save(self, invocation: Invocation) -> None:
        files.write(self.path / _RECORD, encode_with_paths(invocation))
        self._new = False

    def forget(self) -> None:
        """Take back `save`, for a command that turned out to have no runs."""
        (self.path / _RECORD).unlink()
        self._new = True

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def new_owner() -> str:
    return compose.LOCAL + secrets.token_hex(6)


def saved_invocation(settings: Settings, owner: str) -> Invocation | None:
    file = compose.local_folder(settings, owner) / _RECORD
    try:
        return decode_with_paths(Invocation, file.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        way_out = "Delete it, and give `resume` the --lab and --plugin options that `run` had"
        raise FaultwrightError(f"{file} is damaged. {way_out}") from None


def owners_with_folders(settings: Settings) -> list[str]:
    """Oldest first."""
    written = {}
    for file in settings.home.glob(f"local/*/{_RECORD}"):
        with suppress(FileNotFoundError):
            written[compose.LOCAL + file.parent.name] = file.stat().st_mtime
    return sorted(written, key=written.__getitem__)
