"""One piece of equipment's files in the lock folder, which every state folder on the machine shares."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from faultwright.protocol.restrictions import Bar, Restriction
from faultwright.records.wire import Wire, decode_with_paths, encode_with_paths, updated
from faultwright.system import files
from faultwright.system.evidence import digest_of

_RENEWAL_UNDER_WAY = timedelta(seconds=10)
"""How long a hold's renewal may take to reach the lock folder."""


class Owner(Wire):
    """`state` is `open`, `restoring`, `closed` or `quarantined`."""

    version: int = 1
    database: str = ""
    run: str = ""
    moves: int = 0
    """A run that has moved off the equipment may come back to it, and is then a new owner."""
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
    """One address's lock and owner record, and the copies of its holds and quarantines."""

    def __init__(self, folder: Path, address: str = "", *, key: str | None = None) -> None:
        """A database knows equipment only by its `key`."""
        self.address, self.key = address, key or digest_of(address.encode())[:32]
        self.lock = folder / f"{self.key}.lock"
        self.record = self.lock.with_suffix(".owner")

    def owner(self) -> Owner | None:
        try:
            return decode_with_paths(Owner, self.record.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            return Owner(
                state="quarantined", epoch=1, detail=f"its owner record {self.record} cannot be read"
            )

    def write(self, owner: Owner) -> None:
        files.write(self.record, encode_with_paths(owner))

    def try_lock(self) -> int | None:
        """A descriptor that holds the lock until `unlock`, or None if another has it."""
        make_lock_folder(self.lock.parent)
        return files.try_lock(self.lock)

    def unlock(self, descriptor: int) -> None:
        # Close, never unlock: unlocking would also release the copy that a command's supervisor holds.
        os.close(descriptor)

    def worker_lives(self, owner: Owner) -> bool:
        return files.is_locked(Path(owner.alive))

    def restrictions(self) -> dict[Path, Restriction]:
        """One for each database and name that has ever held, quarantined or released this equipment."""
        return _read_restrictions(self.lock.parent, f"{self.key}.*.restriction")

    def restriction_file(self, restriction: Restriction) -> Path:
        return self.lock.with_suffix(_suffix(restriction))

    def restrict(self, restriction: Restriction) -> None:
        file = self.restriction_file(restriction)
        if _read_restriction(file) != restriction:
            files.write(file, encode_with_paths(restriction))
            file.chmod(0o644)  # Whatever the umask, every user's runs must be able to read it.

    def bars(self, now: datetime) -> list[Bar]:
        found = self.restrictions()
        releases = [each.released_at for each in found.values() if each.released_at]
        return [bar for file, each in found.items() for bar in _bars(each, file, releases, now)]

    def past_holds(self) -> set[str]:
        """The ids of the recent holds that are over."""
        found = self.restrictions().values()
        return {id for each in found for id in each.hold_ids} - {each.hold.id for each in found if each.hold}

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


def make_lock_folder(folder: Path) -> None:
    if not folder.is_dir():
        files.make_folder(folder)
        with suppress(OSError):
            # Every user of the machine must be able to take part.
            folder.chmod(0o777)


def copies_of(folder: Path, restriction: Restriction) -> dict[str, Restriction]:
    """What the folder has of this rig's restriction, by the key of the equipment."""
    found = _read_restrictions(folder, f"*{_suffix(restriction)}")
    return {file.name.partition(".")[0]: copy for file, copy in found.items()}


def _suffix(restriction: Restriction) -> str:
    return f".{digest_of(f'{restriction.database} {restriction.rig}'.encode())[:16]}.restriction"


def _read_restrictions(folder: Path, pattern: str) -> dict[Path, Restriction]:
    return {file: found for file in sorted(folder.glob(pattern)) if (found := _read_restriction(file))}


def _read_restriction(file: Path) -> Restriction | None:
    try:
        return decode_with_paths(Restriction, file.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        return Restriction(database="", rig="", origin="", quarantine=f"{file} cannot be read")


def _bars(restriction: Restriction, file: Path, releases: list[datetime], now: datetime) -> Iterator[Bar]:
    bar = partial(Bar, database=restriction.database, rig=restriction.rig, source=restriction)
    if not restriction.database:
        reason = f"may be quarantined: {restriction.quarantine}. Once it is healthy, remove that file"
        yield bar(reason=reason, needs_person=True)
        return
    where = f"as rig {restriction.rig!r} of {restriction.origin}"
    way_out = (
        f"Once it is healthy, release it there: faultwright rigs release {restriction.rig}. "
        f"If that is gone: rm {file}"
    )
    unfit_at = restriction.left_unfit_at
    if restriction.quarantine and not (unfit_at and any(unfit_at < each for each in releases)):
        yield bar(reason=f"is quarantined {where} ({restriction.quarantine}). {way_out}", needs_person=True)
    if hold := restriction.hold:
        if now < hold.expires + _RENEWAL_UNDER_WAY:
            yield bar(reason=f"is held by {hold.by}, {where}", hold=hold.id, secured=hold.granted)
        elif hold.granted:
            reason = f"is quarantined {where} (the hold of {hold.by} lapsed). {way_out}"
            yield bar(reason=reason, hold=hold.id, secured=True, needs_person=True)
