"""Waits until a hold's command may start, and says what for."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, explain
from faultwright.protocol.rig_service import RigService
from faultwright.records.lab import Hold, Rig
from faultwright.syntax.fields import show_duration
from faultwright_cli.output import terminal

PAUSE = 0.25
_PAUSE_IN_QUEUE = 1
_HOST_ANSWERS_WITHIN = 15
"""Seconds that a lab host gets to secure a free rig, however short the wait was to be."""


@dataclass
class Patience:
    seconds: float
    _began: float = field(default_factory=time.monotonic)
    _told: str = ""

    def wait_for(self, obstacle: str, pause: float = PAUSE, *, extra: float = 0) -> None:
        """Pause once, or give up if the time is over."""
        if time.monotonic() - self._began >= self.seconds + extra:
            after = f" after {show_duration(self.seconds)}" if self.seconds else ""
            raise FaultwrightError(f"the command was not run: --wait gave up{after} on {obstacle}")
        if self._told != obstacle:
            self._told = obstacle
            terminal.err(f"Waiting for {obstacle}")
        time.sleep(pause)


@dataclass
class Claim:
    """A hold, from the request for it to its end."""

    rigs: RigService
    hold: Hold
    seconds: float
    rig: str | None = None
    """Set once it is granted, and from the start on a service of the first release, which has no queue."""

    @classmethod
    def make(
        cls, rigs: RigService, seconds: float, rig: str | None, tags: Sequence[str], within: Sequence[str]
    ) -> "Claim":
        try:
            return cls(rigs, rigs.queue_hold(seconds, rig=rig, tags=tags, within=within), seconds)
        except NotFound:
            if rig:
                return cls(rigs, rigs.hold(rig, seconds, within=within), seconds, rig)
            if any(each.host_online is None for each in rigs.rigs()):
                raise NotFound("this service is of a release that cannot hold by tags. Name a rig") from None
            raise

    def renew(self) -> None:
        if self.rig:
            self.hold = self.rigs.hold(self.rig, self.seconds, self.hold.id)
        else:
            self.hold = self.rigs.renew_hold(self.hold.id)

    def wait(self, patience: Patience) -> str:
        """Until it is granted. Returns its rig."""
        trouble = None
        while not (hold := self.hold).granted:
            patience.wait_for(
                trouble or hold.waiting_for or f"the run that has rig {self.rig}",
                PAUSE if hold.has_rig or self.rig else _PAUSE_IN_QUEUE,
                extra=_HOST_ANSWERS_WITHIN if hold.securing else 0,
            )
            try:
                self.renew()
                trouble = None
            except (Conflict, Denied):
                raise
            except (FaultwrightError, ValueError) as error:
                # A gateway may answer anything while the service restarts.
                trouble = f"the service to answer: {explain(error)}"
        self.rig = self.rig or hold.rig
        assert self.rig
        return self.rig

    def end(self) -> None:
        try:
            self.rigs.end_hold(self.rig, self.hold.id)
        except FaultwrightError as error:
            if not self.hold.granted:
                raise FaultwrightError(f"{error}. The hold will leave the queue by itself") from error
            raise FaultwrightError(
                f"{error}. The hold was not ended, and will lapse. "
                f"To end it: faultwright rigs release {self.hold.rig or self.rig}"
            ) from error


def run_ahead(rig: Rig) -> str | None:
    """What an inner hold on the same rig waits for, since the outer hold's runs expect the rig as it is."""
    if rig.run:
        return f"the run that has rig {rig.name}"
    # No run starts on a quarantined rig, and the inner command may be its repair.
    if set(rig.hold_runs) & set(rig.queue) and rig.state != "quarantined":
        return f"the runs that were started under the outer hold on rig {rig.name}"
    return None
