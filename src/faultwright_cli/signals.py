"""Tells a request to stop from its echo, and from a person who will not wait."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from faultwright.system.clock import Clock

ECHO_SECONDS = 1.5
"""`timeout`, systemd and CI runners signal a process and then its group, so one request can arrive twice."""


def _raise() -> None:
    raise KeyboardInterrupt


class Interrupts:
    """The signals that a process has had. Outside `deferred`, all but an echo raise `KeyboardInterrupt`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._first: tuple[int, float] | None = None
        self._leave: Callable[[], object] | None = None
        self.hangups = 0

    @property
    def received(self) -> bool:
        return self._first is not None

    def install(self) -> None:
        signal.signal(signal.SIGTERM, self.handle)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # A shell's background job ignores Ctrl-C.
            signal.signal(signal.SIGINT, self.handle)

    def count_hangups(self) -> None:
        """From here on, a hangup only adds to `hangups`."""

        def add(*_: object) -> None:
            self.hangups += 1

        # Child processes would inherit SIG_IGN, but they do not inherit a handler.
        signal.signal(signal.SIGHUP, add)

    @contextmanager
    def deferred(self, leave: Callable[[], object] = _raise) -> Iterator[None]:
        """Inside, the first signal only sets `received`, and a deliberate second one calls `leave`.

        From here on, a hangup is only counted.
        """
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle)
        self.count_hangups()
        self._leave = leave
        try:
            yield
        finally:
            self._leave = None

    def handle(self, number: int, _: object = None) -> None:
        now, earlier = self._clock.monotonic(), self._first
        first, at = self._first = earlier or (number, now)
        if earlier and now - at < ECHO_SECONDS:
            return
        if self._leave is None:
            _raise()
        # A CI runner sends SIGTERM some seconds after its SIGINT. The restore needs that time too.
        elif earlier and number in (signal.SIGINT, first):
            self._leave()


interrupts = Interrupts(Clock())
"""This process's own."""
