"""Tells when a rig is ready after an install.

A device still answers just before it restarts, and answers again before all its entities read. So it must
answer with no break for `settle`, and is given its `ready_timeout` for what it showed before.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from faultwright.errors import Refusal, explain
from faultwright.plugins.substrate import Session


@dataclass(frozen=True)
class Look:
    problem: str | None = None
    """Why the rig is not fit for a run now."""
    reading: frozenset[str] | None = None
    """None if the tier cannot list its entities."""
    version: str | None = None


@dataclass(frozen=True)
class Watch:
    """What this process has seen since the install ended. A restart begins it again. Times are monotonic."""

    began: float
    steady_since: float | None = None
    latest: Look = Look()
    ever_reading: frozenset[str] = frozenset()

    def after(self, look: Look, now: float) -> Self:
        if look.problem:
            return replace(self, steady_since=None, latest=look, ever_reading=frozenset())
        reading = self.ever_reading | (look.reading or set())
        same = (reading, look.version) == (self.ever_reading, self.latest.version)
        since = self.steady_since if same and self.steady_since is not None else now
        return replace(self, steady_since=since, latest=look, ever_reading=reading)

    def is_ready(
        self,
        before: Collection[str] | None,
        settle: float,
        timeout: float,
        now: float,
        *,
        had_version: bool = False,
    ) -> bool:
        """`before` is None if the rig did not answer before the install."""
        if self.steady_since is None:
            return False
        waited, reading = now - self.began, self.latest.reading
        whole = reading is None or (bool(reading) if before is None else reading.issuperset(before))
        whole = whole and bool(self.latest.version or not had_version)
        steady = now - self.steady_since >= settle or waited >= timeout + 2 * settle
        return steady and (whole or waited >= timeout)


def check_can_open(open_session: Callable[[], Session[Any]]) -> None:
    """Raises `Refusal` if the lab host lacks something, such as a password, and could never see the rig."""
    try:
        open_session().close()
    except Refusal:
        raise
    except Exception:
        return  # The rig need not answer.


def look_at(open_session: Callable[[], Session[Any]]) -> Look:
    """Each look has a new session, since one may keep what it has read, or lose its connection.

    Raises `Refusal` if the lab's own access has failed, because asking on could lock the account.
    """
    session = None
    try:
        session = open_session()
        reading = frozenset(each.name for each in session.main_entities() if each.presence == "reading")
        return Look(None, reading if session.enumerable else None, session.image_version())
    except Exception as error:
        if session:
            session.check_access(True)
        return Look(explain(error))
    finally:
        with suppress(Exception):  # The rig may have gone away.
            if session:
                session.close()
