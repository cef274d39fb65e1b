"""The verbs of the `host` tier. Each part says which of them it takes, and how its files show them."""

from typing import Annotated

from pydantic import Field, JsonValue

from faultwright.vertical import Name, Number, Verb
from faultwright_host.kernel.state import Fault
from faultwright_host.tier.session import HostSession

_Count = Annotated[int, Field(ge=1, le=1_000_000)]
_Share = Annotated[Number, Field(ge=0.0001, le=1)]
_HighShare = Annotated[Number, Field(ge=0.5, le=1)]
"""It is above the healthy server's use of anything."""


class HostVerb(Verb[HostSession]):
    needs = HostSession
    for_parts = True
    shorthand = "entity"

    entity: Name

    def amount(self) -> float:
        return 1

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def check(self, session: HostSession) -> None:
        session.check_fault(self.entity, Fault(self.verb))

    def apply(self, session: HostSession, before: JsonValue) -> None:
        session.inject(self.entity, Fault(self.verb), self.amount())

    def landed(self, session: HostSession, before: JsonValue) -> bool | None:
        return session.shows(self.entity, Fault(self.verb), self.amount())


class Overheat(HostVerb):
    """Heat a sensor past its maximum but short of critical, or to 110 C if it has no limit."""

    verb = "overheat"


class Unreadable(HostVerb):
    """Make reads fail: of a sensor's value, or of what one of the exporter's collectors needs."""

    verb = "unreadable"


class CorrectableErrors(HostVerb):
    """Have a memory controller correct errors, again and again."""

    verb = "correctable_errors"

    per_minute: _Count = 12

    def amount(self) -> float:
        return self.per_minute


class UncorrectableErrors(HostVerb):
    """Have a memory controller count an error that it could not correct."""

    verb = "uncorrectable_errors"

    count: _Count = 1

    def amount(self) -> float:
        return self.count


class TakeDown(HostVerb):
    """Fail a RAID member, stop an array, cut a link or stop the exporter."""

    verb = "take_down"


class Rebuild(HostVerb):
    """Have an array copy its data onto a member, as after a change of disk."""

    verb = "rebuild"


class Bounce(HostVerb):
    """Have a link lose its carrier for a moment, again and again."""

    verb = "bounce"

    per_minute: _Count = 4

    def amount(self) -> float:
        return self.per_minute


class _PacketErrors(HostVerb):
    share: _Share = 0.05

    def amount(self) -> float:
        return self.share


class ReceiveErrors(_PacketErrors):
    """Damage a share of the packets that a link receives."""

    verb = "receive_errors"


class TransmitErrors(_PacketErrors):
    """Fail a share of the packets that a link sends."""

    verb = "transmit_errors"


class _Use(HostVerb):
    to: _HighShare = 0.98

    def amount(self) -> float:
        return self.to


class Saturate(_Use):
    """Keep the processors, a disk or a link busy nearly all the time."""

    verb = "saturate"


class Exhaust(_Use):
    """Use up nearly all of the memory, the swap or one of the kernel's tables."""

    verb = "exhaust"


class SlowDown(HostVerb):
    """Make a disk's requests take 250 ms, or a link negotiate a tenth of its speed."""

    verb = "slow_down"


class Thrash(HostVerb):
    """Have the kernel page memory in and out without pause."""

    verb = "thrash"

    per_second: Annotated[int, Field(ge=10, le=1_000_000)] = 2500

    def amount(self) -> float:
        return self.per_second


class OomKill(HostVerb):
    """Have the kernel kill a process for lack of memory."""

    verb = "oom_kill"

    count: _Count = 1

    def amount(self) -> float:
        return self.count


VERBS = (
    *(Overheat, Unreadable, CorrectableErrors, UncorrectableErrors, TakeDown, Rebuild, Bounce),
    *(ReceiveErrors, TransmitErrors, Saturate, SlowDown, Exhaust, Thrash, OomKill),
)
