"""Keeps copies of holds and quarantines in the machine's lock folder, and secures equipment for a hold."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from faultwright.errors import explain
from faultwright.protocol.restrictions import Bar, Mirrored, Restriction, foreign
from faultwright.records.lab import Hold
from faultwright.records.wire import updated
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.host.equipment import Equipment, copies_of, make_lock_folder

_LONGEST_TURN = 5


@dataclass(frozen=True)
class LockFolder:
    """A `Mirror`."""

    path: Path
    clock: Clock = field(default_factory=Clock)

    def id(self) -> str | None:
        with suppress(OSError):
            return (self.path / "id").read_text(encoding="utf-8", errors="replace").strip()
        return None

    def make_id(self) -> str | None:
        """None if the folder cannot be written. A run that needs it then says so."""
        if not self.id():
            with suppress(OSError):
                make_lock_folder(self.path)
                files.read_or_create(self.path / "id", lambda: secrets.token_hex(8))
                (self.path / "id").chmod(0o644)
        return self.id()

    def bars(self, locks: list[str]) -> list[Bar]:
        now = self.clock.now()
        return [bar for each in self._equipment(locks) for bar in each.bars(now)]

    def mirror(self, restriction: Restriction) -> Mirrored:
        try:
            with self._turn():
                return self._mirror(restriction)
        except OSError as error:
            trouble = f"the lock folder {self.path}, which cannot be used: {explain(error)}"
            hold = restriction.hold
            return Mirrored(rig=restriction.rig, hold=hold.id if hold else None, waiting_for=trouble)

    def _mirror(self, wanted: Restriction) -> Mirrored:
        copies = copies_of(self.path, wanted)
        newest = max((copy.revision for copy in copies.values()), default=0)
        report = Mirrored(rig=wanted.rig, revision=max(newest, wanted.revision))
        for copy in copies.values():
            if copy.hold_unknown_to(wanted.hold_ids) or copy.quarantine_unknown_to(wanted.quarantine_ids):
                return Mirrored(rig=wanted.rig, newer=copy)
        if newest > wanted.revision:
            return report
        if (hold := wanted.hold) is None:
            self._write(wanted)
            return report
        report = updated(report, hold=hold.id)
        earlier = (copy.hold for copy in copies.values())
        if not (hold.granted or any(each and each.id == hold.id and each.granted for each in earlier)):
            if rival := self._rival(wanted, hold):
                self._write(updated(wanted, hold=None))
                return updated(report, refusal=rival.reason)
            # Write before looking: a run that takes the lock after the look then finds the hold.
            self._write(wanted)
            if wanted.leased:
                return report
            if user := self._user(wanted):
                return updated(report, waiting_for=user)
        # The copy counts as granted before the database does, because the service may die just after.
        self._write(updated(wanted, hold=updated(hold, granted=True)))
        return updated(report, secured=True)

    def _write(self, wanted: Restriction) -> None:
        """Equipment that the rig no longer names stays bound until the restriction is lifted."""
        for each in self._equipment(wanted.locks):
            each.restrict(wanted)
        for each in self._equipment([key for key in copies_of(self.path, wanted) if key not in wanted.locks]):
            if wanted.hold or wanted.quarantine:
                each.restrict(wanted)
            else:
                each.restriction_file(wanted).unlink()

    def _rival(self, wanted: Restriction, hold: Hold) -> Bar | None:
        """Another hold on the equipment, unless ours is nested in it."""
        bars = foreign(self.bars(wanted.locks), wanted.database, wanted.rig)
        return next((bar for bar in bars if bar.hold and bar.hold not in hold.within), None)

    def _user(self, wanted: Restriction) -> str | None:
        """Who still uses the equipment. The rig's own database waits for its own runs."""
        for each in self._equipment(wanted.locks):
            locked, owner = files.is_locked(each.lock), each.owner()
            if (
                owner
                and owner.state in ("open", "restoring")
                and (owner.database, owner.rig) != (wanted.database, wanted.rig)
            ):
                if each.worker_lives(owner):
                    return f"run {owner.run}, which has the equipment of rig {wanted.rig}"
                if owner.epoch > wanted.cleared:
                    return (
                        f"the interrupted run {owner.run}, which has the equipment of rig {wanted.rig}. "
                        f"Its state is in {Path(owner.alive).parent}. "
                        f"If that is gone, restore by hand, then: rm {each.record}"
                    )
            if locked:
                return f"a command that has locked the equipment of rig {wanted.rig}"
        return None

    def _equipment(self, locks: list[str]) -> list[Equipment]:
        return [Equipment(self.path, key=key) for key in locks]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One writer at a time. The equipment's own lock would not do, because a run may keep it for long."""
        make_lock_folder(self.path)
        if (descriptor := files.wait_lock(self.path / "restrictions.lock", _LONGEST_TURN)) is None:
            raise TimeoutError("another process keeps restrictions.lock")
        try:
            yield
        finally:
            os.close(descriptor)
