"""One piece of equipment's files in the lock folder, which every state folder on the machine shares."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from faultwright.records.wire import Wire, updated
from faultwright.system import files
from faultwright.system.evidence import digest_of


class Owner(Wire):
    """`state` is `open`, `restoring`, `closed` or `quarantined`."""

    version: int = 1
    database: str = ""
    run: str = ""
    rig: str | None = None
    lease: int = 0
    """The epoch of the run's lease, in its own database."""
    epoch: int = 0
    """Rises with every owner, of whichever database."""
    state: str
    alive: str = ""
    """A file that the owner's worker keeps locked."""
    detail: str | None = None


class Equipment:
    """One address's lock and owner record."""

    def __init__(self, folder: Path, address: str) -> None:
        self.address = address
        self.lock = folder / f"{digest_of(address.encode())[:32]}.lock"
        self.record = self.lock.with_suffix(".owner")

    def owner(self) -> Owner | None:
        try:
            return Owner.model_validate_json(self.record.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            return Owner(
                state="quarantined", epoch=1, detail=f"its owner record {self.record} cannot be read"
            )

    def write(self, owner: Owner) -> None:
        files.write(self.record, owner.model_dump_json().encode())

    def try_lock(self) -> int | None:
        """A descriptor that holds the lock until `unlock`, or None if another has it."""
        if not (folder := self.lock.parent).is_dir():
            files.make_folder(folder)
            with suppress(OSError):
                # Every user of the machine must be able to take part.
                folder.chmod(0o777)
        return files.try_lock(self.lock)

    def unlock(self, descriptor: int) -> None:
        # Close, never unlock: unlocking would also release the copy that a command's supervisor holds.
        os.close(descriptor)

    def worker_lives(self, owner: Owner) -> bool:
        return files.is_locked(Path(owner.alive))

    def clear(self, cleared: int) -> None:
        """Lift a quarantine that an operator has released, so that other databases' runs can start too.

        The record takes the release's epoch. With a lower one, the same release would also lift the
        quarantines of later owners.
        """
        owner = self.owner()
        lifted = owner and owner.state == "quarantined" and owner.epoch <= cleared
        released = lifted or (owner and owner.state == "closed" and owner.epoch < cleared)
        if owner and released and (descriptor := self.try_lock()) is not None:
            try:
                if self.owner() == owner:
                    self.write(updated(owner, state="closed", epoch=cleared))
            finally:
                self.unlock(descriptor)
