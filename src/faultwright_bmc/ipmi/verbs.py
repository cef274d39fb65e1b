"""The faults that only the `ipmi` tier has."""

from typing import Protocol, runtime_checkable

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.verbs.part import OnPart


@runtime_checkable
class ShowsConditions(Protocol):
    """A condition is named by the verb that brings it about."""

    def check_condition(self, entity: str, verb: str) -> None:
        """Raise `Refusal` if the entity cannot get into it."""

    def set_condition(self, entity: str, verb: str) -> None: ...

    def shows_condition(self, entity: str, verb: str) -> bool: ...


class _Condition(OnPart[ShowsConditions]):
    needs = ShowsConditions

    def check(self, session: ShowsConditions) -> None:
        session.check_condition(self.entity, self.verb)
        if session.shows_condition(self.entity, self.verb):
            raise Refusal(f"{self.entity!r} has this fault already, so nothing would change")

    def remember(self, session: ShowsConditions) -> JsonValue:
        self.check(session)
        return None

    def apply(self, session: ShowsConditions, before: JsonValue) -> None:
        session.set_condition(self.entity, self.verb)

    def landed(self, session: ShowsConditions, before: JsonValue) -> bool | None:
        return session.shows_condition(self.entity, self.verb)


class Warn(_Condition):
    """Move a reading past its warning limit, and not as far as its critical one."""

    verb = "warn"


class Unplug(_Condition):
    """Take a power supply's input away. The supply stays in its slot."""

    verb = "unplug"


class Flap(_Condition):
    """Make a power supply fail, and recover for one scrape in every five."""

    verb = "flap"


class Silence(_Condition):
    """Take the BMC off the network, so that requests to it time out."""

    verb = "silence"


class PowerOff(_Condition):
    """Switch the host's power off. Its BMC stays on."""

    verb = "power_off"
