"""Waits for a BMC that says that it is busy, and asks it again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from faultwright_bmc.redfish.source import Reply

BUSY = (429, 503)
PASSING_TROUBLE = (*BUSY, 500, 502, 504)
_OTHER_RETRIES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5


@dataclass
class Patience:
    """The seconds of waiting that are left, for one request or for all those of one walk."""

    seconds: float


class BusyWaiter:
    def __init__(self) -> None:
        self._hopeless: set[str] = set()
        """Waiting for these links did not help. A resource that stays broken must not hold up every walk."""

    def wait_out(
        self, link: str, request: Callable[[], Reply], patience: Patience, statuses: Sequence[int]
    ) -> Reply:
        """Repeats a request that is safe to repeat. Returns its last reply, which may still be an error."""
        retries = 0
        while (reply := request()).status in statuses:
            worn_out = reply.status not in BUSY and retries >= _OTHER_RETRIES
            if worn_out or patience.seconds <= 0 or link in self._hopeless:
                self._hopeless.add(link)
                return reply
            backoff = min(_FIRST_PAUSE * 2 ** min(retries, 10), _LONGEST_PAUSE)
            pause = min(max(backoff, _retry_after(reply)), patience.seconds)
            time.sleep(pause)
            patience.seconds -= pause
            retries += 1
        if reply.ok:
            self._hopeless.discard(link)
        return reply


def _retry_after(reply: Reply) -> float:
    """Seconds. A date in the header counts from the reply's own, since a BMC's clock is often wrong."""
    asked, now = reply.headers.get("retry-after", ""), reply.headers.get("date", "")
    try:
        if asked.isdecimal():
            return float(asked)
        return (parsedate_to_datetime(asked) - parsedate_to_datetime(now)).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return 0
