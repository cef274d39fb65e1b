"""Holds and quarantines on their way from a database into a machine's lock folder.

There they bind the runs of every other database, and of every other name for the same equipment.
"""

from datetime import datetime
from typing import Annotated, Protocol

from pydantic import Field, StringConstraints

from faultwright.records.lab import Hold
from faultwright.records.wire import Wire

LockKey = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
"""What the names of one piece of equipment's files in the lock folder begin with."""


class Restriction(Wire):
    """One rig's hold and quarantine, as its database has them. Either may be absent."""

    database: str
    rig: str
    origin: str
    """Names the database or its service, for a person."""
    revision: int = 0
    """Rises with each change, so that a late copy never replaces a newer one."""
    locks: list[LockKey] = []
    hold: Hold | None = None
    quarantine: str | None = None
    left_unfit_at: datetime | None = None
    """Set if only a run caused the quarantine. A later release, in any database, then lifts it for others."""
    released_at: datetime | None = None
    cleared: int = 0
    leased: bool = False
    """A run of its own database has the rig, so a new hold is not secured yet."""
    hold_ids: list[str] = []
    """The rig's last 50 holds. All but `hold` are over, or are marked as `ungranted`."""
    quarantine_ids: list[str] = []
    """One for each of the last 50 times that the rig was quarantined."""

    def hold_unknown_to(self, hold_ids: list[str]) -> Hold | None:
        """Its granted hold, unless a database with these ids has had it. A backup lacks the later ones."""
        if not ((hold := self.hold) and hold.granted and hold.id in self.hold_ids):
            return None
        return hold if {hold.id, ungranted(hold.id)}.isdisjoint(hold_ids) else None

    def quarantine_unknown_to(self, quarantine_ids: list[str]) -> str | None:
        """Likewise. Revisions cannot tell, because a restored database goes on to count its own changes."""
        return self.quarantine if set(self.quarantine_ids[-1:]) - set(quarantine_ids) else None


class Mirrored(Wire):
    """The revision of a restriction that the lock folder has, and how its hold stands there."""

    rig: str
    revision: int = Field(0, ge=0, lt=2**62)
    hold: str | None = None
    """The id of the hold that the next three fields are about. It has none while the rig is `leased`."""
    secured: bool = False
    waiting_for: str | None = None
    refusal: str | None = None
    newer: Restriction | None = None
    """The folder's copy, if it was kept for a hold or a quarantine that the database does not know."""


class Bar(Wire):
    """What a restriction means for the runs of another database, or of another name for its equipment."""

    database: str
    rig: str
    reason: str
    """Completes the words "the rig"."""
    hold: str | None = None
    """The runs of this hold are exempt."""
    secured: bool = False
    """The hold's command may have started."""
    needs_person: bool = False
    source: Restriction | None = None
    """The copy that it comes from, by which a restored database learns what it has lost."""


def foreign(bars: list[Bar], database: str, rig: str | None) -> list[Bar]:
    """Leaves out the rig's own, which its database's queue enforces."""
    return [bar for bar in bars if (bar.database, bar.rig) != (database, rig)]


def first_binding(bars: list[Bar], holds: list[str]) -> Bar | None:
    """What keeps a run under these holds from starting. One that needs a person comes first."""
    binding = [bar for bar in bars if bar.hold not in holds]
    return max(binding, key=lambda bar: bar.needs_person, default=None)


def ungranted(hold: str) -> str:
    """Stands among a rig's `hold_ids` for a hold that only waited there. It may have another rig by now."""
    return f"ungranted:{hold}"


def hold_is_over(rig: str) -> str:
    """Why a run under a hold does not start."""
    return (
        f"its hold on {rig} ended, lapsed or was released before the run could start, "
        "so the rig may no longer be as the hold's command left it"
    )


class Mirror(Protocol):
    """A machine's lock folder."""

    def id(self) -> str | None:
        """Equal for the processes that share the folder. None if no lab host has used it."""

    def mirror(self, restriction: Restriction) -> Mirrored: ...
    def bars(self, locks: list[str]) -> list[Bar]: ...
