"""Times on the lab host's monotonic clock, which a later process can compare with its own."""

import secrets
import time
from pathlib import Path
from typing import Self

from faultwright.vertical import Model

_THIS_PROCESS = secrets.token_hex(8)


class Moment(Model):
    at: float
    epoch: str | None = None
    """Names the start of the clock. None in older journals, whose `at` is from the wall clock."""

    @classmethod
    def now(cls) -> Self:
        return cls(at=time.monotonic(), epoch=_epoch())

    def since(self, earlier: "Moment") -> float | None:
        """None if the two are not on one clock, as after a reboot of the host."""
        comparable = self.epoch is not None and self.epoch == earlier.epoch and self.at >= earlier.at
        return self.at - earlier.at if comparable else None


def _epoch() -> str:
    """On Linux, all the processes of one boot share the monotonic clock."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    except OSError:
        return _THIS_PROCESS
