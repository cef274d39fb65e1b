"""Decides which run has a piece of equipment, by a lock file and an owner record beside it.

Both are in the lock folder, which every state folder on the machine shares.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from faultwright.errors import Unproved
from faultwright.protocol.workflow import Job
from faultwright.records.wire import Wire, updated
from faultwright.syntax.fields import show_duration
from faultwright.system import files
from faultwright.system.evidence import digest_of
from faultwright_worker.lab.step_errors import Blocked, Fenced, RigUnfit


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
    """One address's lock and record."""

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

    def clear(self, cleared: int) -> None:
        """Lift a quarantine that an operator has released, so that other databases' runs can start too.

        The record takes the release's epoch. With a lower one, the same release would also lift the
        quarantines of later owners.
        """
        owner = self.owner()
        lifted = owner and owner.state == "quarantined" and owner.epoch <= cleared
        released = lifted or (owner and owner.state == "closed" and owner.epoch < cleared)
        if owner and released and (descriptor := files.try_lock(self.lock)) is not None:
            try:
                if self.owner() == owner:
                    self.write(updated(owner, state="closed", epoch=cleared))
            finally:
                os.close(descriptor)


class RigLock:
    """A run's hold on its equipment. With no addresses, every method does nothing."""

    def __init__(self, folder: Path, addresses: Sequence[str], job: Job, alive: Path, timeout: float) -> None:
        self._folder, self._job, self._alive, self._timeout = folder, job, alive, timeout
        self.addresses = sorted(addresses)
        self._equipment = [Equipment(folder, address) for address in self.addresses]
        self.locks: list[int] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A command that an earlier worker left running still holds the lock, and is waited for."""
        try:
            self._lock(self._timeout)
            yield
        finally:
            self._unlock()

    def outwait_children(self) -> None:
        """Inside `locked`: return once nothing that our own commands left behind holds the lock."""
        self._unlock()
        self._lock(self._timeout)

    def disown_children(self) -> None:
        """Inside `locked`, once our commands have ended: take the lock from any daemon that they left."""
        for descriptor in self.locks:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        self.outwait_children()

    def take(self, *, wait_for_dead_owner: bool) -> None:
        """Become the owner. Unless `wait_for_dead_owner`, give up if the present owner's worker has died."""
        try:
            self._lock(1)
        except Unproved:
            self._unlock()
            for each in self._equipment:
                self._check_free(each, wait_for_dead_owner)
            raise Blocked(f"{self._name} is locked by another process") from None
        try:
            for each in self._equipment:
                self._check_free(each, wait_for_dead_owner)
            self.mark("open")
        finally:
            self._unlock()

    def check(self) -> None:
        """Raise `Fenced` unless the equipment is still open for this run."""
        for each in self._equipment:
            owner = each.owner()
            if owner is None:
                # The lock folder was wiped. The journal shows that the equipment is ours.
                self.take(wait_for_dead_owner=False)
            elif not self._ours(owner):
                raise Fenced(
                    f"{self._name} has passed to run {owner.run or 'unknown'}, so nothing more was done"
                )
            elif owner.state != "open":
                raise Fenced(f"{self._name} was already restored, so nothing more was done")

    def held(self) -> bool:
        """Whether a record names this run and is not yet closed."""
        owners = (each.owner() for each in self._equipment)
        return any(owner and self._ours(owner) and owner.state in ("open", "restoring") for owner in owners)

    def other_owner(self) -> Owner | None:
        return next((o for each in self._equipment if (o := each.owner()) and not self._ours(o)), None)

    def mark(self, state: str, detail: str | None = None) -> None:
        job = self._job
        for each in self._equipment:
            before = each.owner() or Owner(state="closed")
            epoch = before.epoch if self._ours(before) else max(before.epoch + 1, job.epoch)
            owner = Owner(
                database=job.database,
                run=job.run,
                rig=job.rig,
                lease=job.epoch,
                epoch=epoch,
                state=state,
                alive=str(self._alive),
                detail=detail,
            )
            each.write(owner)

    @property
    def _name(self) -> str:
        return f"rig {self._job.rig!r}" if self._job.rig else self._equipment[0].address

    def _ours(self, owner: Owner) -> bool:
        return (owner.database, owner.run) == (self._job.database, self._job.run)

    def _check_free(self, equipment: Equipment, wait_for_dead_owner: bool) -> None:
        job, owner = self._job, equipment.owner()
        if owner is None or (self._ours(owner) and owner.state == "open"):
            return
        same_queue = bool(job.rig) and (owner.database, owner.rig) == (job.database, job.rig)
        if self._ours(owner) or (same_queue and owner.lease >= job.epoch):
            raise Fenced(f"this run's lease of {self._name} is over, so nothing was done")
        if owner.state == "closed":
            return
        if owner.state != "quarantined" and not same_queue and files.is_locked(Path(owner.alive)):
            raise Blocked(f"run {owner.run} has {self._name}")
        if owner.epoch <= job.cleared:
            return
        way_out = f"faultwright rigs release {job.rig}" if job.rig else f"rm {equipment.record}"
        if owner.state == "quarantined" or same_queue:
            cause = owner.detail or "it was never restored"
            raise RigUnfit(f"run {owner.run} left {self._name} unfit: {cause}. Once it is healthy: {way_out}")
        raise (Blocked if wait_for_dead_owner else Unproved)(
            f"the interrupted run {owner.run} still has {self._name}. Let that finish first: start its "
            f"worker again or, for a local run, `faultwright resume {owner.run}`. "
            f"Its state is in {Path(owner.alive).parent}. If that is gone, restore by hand, then: {way_out}"
        )

    def _lock(self, timeout: float) -> None:
        if self._equipment and not self._folder.is_dir():
            files.make_folder(self._folder)
            with suppress(OSError):
                # Every user of the machine must be able to take part.
                self._folder.chmod(0o777)
        deadline = time.monotonic() + timeout
        for each in self._equipment:
            if (descriptor := files.wait_lock(each.lock, deadline - time.monotonic())) is None:
                raise Unproved(
                    f"an earlier command still holds the lock of {self._name} after {show_duration(timeout)}"
                )
            self.locks.append(descriptor)

    def _unlock(self) -> None:
        # Close, never unlock: unlocking would also release the copy that a running child holds.
        while self.locks:
            os.close(self.locks.pop())
