"""One run's files on a lab host."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from faultwright.records.events import Cleanup
from faultwright.system import files


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def journal(self) -> Path:
        return self.path / "journal"

    @property
    def closed(self) -> Path:
        """It exists once the restore is over, and says how that went."""
        return self.path / "closed"

    @property
    def command_status(self) -> Path:
        """What has become of the latest command that changes the rig."""
        return self.path / "command"

    @property
    def transcript(self) -> Path:
        """What the latest commands printed, until that is stored as evidence."""
        return self.path / "transcript"

    @property
    def collecting(self) -> Path:
        """What `collect` commands have written, until that is stored as evidence."""
        return self.path / "collecting"

    @property
    def ledger(self) -> Path:
        return self.path / "ledger"

    @property
    def work(self) -> Path:
        """Scratch files, which can all be made again."""
        return self.path / "work"

    @property
    def inputs(self) -> Path:
        return self.work / "input"

    @property
    def image(self) -> Path:
        """The folder of the run's own copy of its image."""
        return self.work / "image"

    def cleanup(self) -> Cleanup | None:
        """How the restore went, once it is over. If that cannot be read, the restore is done again."""
        try:
            return Cleanup.model_validate_json(self.closed.read_bytes())
        except (OSError, ValidationError):
            return None

    def record_cleanup(self, cleanup: Cleanup) -> None:
        files.write(self.closed, cleanup.model_dump_json().encode())

    def delete_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
