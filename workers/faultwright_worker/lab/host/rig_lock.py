"""Decides which run has a piece of equipment, by its lock and its owner record."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from faultwright.errors import Unproved
from faultwright.protocol.restrictions import first_binding, foreign, hold_is_over
from faultwright.protocol.workflow import Job
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import Clock
from faultwright_worker.lab.host.equipment import Equipment, Owner
from faultwright_worker.lab.step_errors import Blocked, Fenced, RigUnfit


class RigLock:
    """A run's hold on its equipment. With none, every method does nothing."""

    def __init__(
        self, equipment: Iterable[Equipment], job: Job, alive: Path, timeout: float, clock: Clock
    ) -> None:
        """`alive` is a file that this worker keeps locked. `timeout` is how long `locked` waits."""
        self._job, self._alive, self._timeout, self._clock = job, alive, timeout, clock
        self._equipment = sorted(equipment, key=lambda each: each.address)
        self.addresses = [each.address for each in self._equipment]
        self.locks: list[int] = []
        """The descriptors that hold the locks, inside `locked`."""

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[None]:
        """The supervisor of a command that an earlier worker left running has the lock, and is waited for."""
        try:
            self._lock(self._timeout if wait is None else wait)
            yield
        finally:
            self._unlock()

    def take(self, *, wait_for_dead_owner: bool) -> None:
        """Become the owner. Unless `wait_for_dead_owner`, give up wherever a person must act first."""
        try:
            self._lock(1)
        except Unproved:
            self._unlock()
            self._check_all_free(wait_for_dead_owner)
            raise Blocked(f"{self._name} is locked by another process") from None
        try:
            self._check_all_free(wait_for_dead_owner)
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

    def closed_as(self) -> Owner | None:
        """This run's own record, if that says that its restore is over."""
        owners = (each.owner() for each in self._equipment)
        return next((o for o in owners if o and self._ours(o) and o.state in ("closed", "quarantined")), None)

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
                moves=job.moves,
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
        job = self._job
        return (owner.database, owner.run, owner.moves) == (job.database, job.run, job.moves)

    def _check_all_free(self, wait_for_person: bool) -> None:
        job, now = self._job, self._clock.now()
        over = any(each.past_holds() & set(job.holds) for each in self._equipment if job.holds)
        if over and not self.held():
            raise Unproved(hold_is_over(self._name))
        bars = foreign([bar for each in self._equipment for bar in each.bars(now)], job.database, job.rig)
        # A run that already has the equipment goes on, and a hold waits for it.
        if (bar := first_binding(bars, job.holds)) and not self.held():
            raise (Unproved if bar.needs_person and not wait_for_person else Blocked)(
                f"{self._name} {bar.reason}"
            )
        for each in self._equipment:
            self._check_free(each, wait_for_person)

    def _check_free(self, equipment: Equipment, wait_for_dead_owner: bool) -> None:
        job, owner = self._job, equipment.owner()
        if owner is None or (self._ours(owner) and owner.state == "open"):
            return
        same_queue = bool(job.rig) and (owner.database, owner.rig) == (job.database, job.rig)
        if self._ours(owner) or (same_queue and owner.lease >= job.epoch):
            raise Fenced(f"this run's lease of {self._name} is over, so nothing was done")
        if owner.state == "closed":
            return
        if owner.state != "quarantined" and not same_queue and equipment.worker_lives(owner):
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
        deadline = self._clock.monotonic() + timeout
        for each in self._equipment:
            while (descriptor := each.try_lock()) is None:
                if self._clock.monotonic() >= deadline:
                    waited = show_duration(timeout)
                    raise Unproved(f"an earlier command still holds the lock of {self._name} after {waited}")
                self._clock.sleep(0.02)
            self.locks.append(descriptor)

    def _unlock(self) -> None:
        while self.locks:
            self._equipment[len(self.locks) - 1].unlock(self.locks.pop())
