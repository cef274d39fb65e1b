"""What bounds the getting of one image, and who is told how far it has come."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from faultwright.errors import Refusal, Unproved
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import Clock
from faultwright_worker.lab.host.inventory import Provision
from faultwright_worker.lab.host.inventory.sizes import show_size
from faultwright_worker.lab.step_errors import Stopped

Progress = Callable[[int, int | None], None]
"""It is given the bytes so far and, if it is known, the image's size."""


@dataclass(frozen=True)
class Transfer:
    provision: Provision
    progress: Progress
    stopping: threading.Event
    clock: Clock
    began: float

    def check(self) -> None:
        """Raises if the step is being stopped, or its time is up."""
        if self.stopping.is_set():
            raise Stopped
        if self.clock.monotonic() - self.began > self.provision.fetch_timeout:
            raise Unproved(
                f"the image was not fetched within {show_duration(self.provision.fetch_timeout)}. "
                "If it needs longer, raise `provision.fetch_timeout` in the inventory"
            )

    def wait(self, seconds: float) -> None:
        left = self.began + self.provision.fetch_timeout - self.clock.monotonic()
        self.clock.sleep(max(0, min(seconds, left)), self.stopping)
        self.check()

    def check_size(self, size: int, *, is_whole: bool = True) -> None:
        if size > self.provision.max_size:
            has = f"has {show_size(size)}, which is" if is_whole else "is"
            raise Refusal(
                f"the image {has} over the rig's limit of {show_size(self.provision.max_size)}. "
                "To allow it, raise `provision.max_size` in the inventory"
            )
