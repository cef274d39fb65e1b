"""Redfish's two reset actions, as verbs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from pydantic import JsonValue

from faultwright.vertical import Duration, Name, Refusal, UnknownName, Verb
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.source import ROOT, Document, all_members, top_collection
from faultwright_bmc.verbs.resets.attempt import Attempt, next_number, read_before
from faultwright_bmc.verbs.resets.request import Action, Before, action_of, boot_progress_of, power_of
from faultwright_bmc.verbs.resets.session import MANAGER_RESETS, Resets, ResetType

_STARTS_WITHIN = 30
_OS_RESTARTS_WITHIN = 180

# Keys in the session's notes.
_SETTLE = "reset shows within"
_WHEN_ON = "reading before power-off"
_LOST = "lost in a reset"


class _Reset(Verb[Resets]):
    needs = Resets
    interrupts = True
    shorthand = "type"
    spellings: ClassVar[Mapping[str, str]] = {"ResetType": "type", "reset_type": "type"}
    collection: ClassVar[str]
    defaults: ClassVar[tuple[str, ...]]

    type: str | None = None
    member: Name | None = None
    starts_within: Duration | None = None

    def describe(self) -> str:
        return " ".join(filter(None, [self.verb, self.type, self.member]))

    def check(self, session: Resets) -> None:
        self._request(session.bmc, session.bmc.require(self._member(session.bmc)))

    def remember(self, session: Resets) -> JsonValue:
        lost: list[str] = session.noted(_LOST, [])
        reading, path = session.reading(skip_silent=bool(lost)), self._member(session.bmc)
        if lost:
            still_lost = Counter(lost) - Counter(reading)
            session.note(_LOST, [name for name in lost if name in still_lost])
        resource, boot = read_before(session, path)
        action, kind = self._request(session.bmc, resource)
        was = Before(
            **dict(boot),
            path=path,
            action=action.target,
            type=kind,
            takes_type=action.takes_type if self._of_manager and kind in self.defaults else True,
            power=None if self._of_manager else power_of(resource),
            boot_progress=boot_progress_of(resource),
            reading=reading,
            number=next_number(session),
        )
        if was.switches_to == "Off" and was.power != "Off":
            session.note(_WHEN_ON, [*reading])
        elif was.power == "Off":
            was = was.model_copy(update={"reading": session.noted(_WHEN_ON, [*reading])})
        lost_earlier = Counter(lost) - Counter(was.reading)
        was = was.model_copy(update={"lost_earlier": [*lost_earlier.elements()]})
        cannot_show = was.switches_to and was.power in (None, was.switches_to)
        session.note(_SETTLE, 0 if cannot_show else self._starts_within(kind))
        return was.model_dump(mode="json")

    def apply(self, session: Resets, before: JsonValue) -> None:
        if self._of_manager:
            session.note(MANAGER_RESETS, session.noted(MANAGER_RESETS, 0) + 1)
        self.attempt(session, before).send()

    def landed(self, session: Resets, before: JsonValue) -> bool | None:
        return None if before is None else self.attempt(session, before).landed()

    def settle(self, session: Resets) -> float:
        return float(session.noted(_SETTLE, self._starts_within(self.type)))

    def lasts(self, session: Resets) -> bool:
        return False

    def recovered(self, session: Resets, before: JsonValue) -> bool:
        if before is None:
            return True
        back = self.attempt(session, before).recovered()
        if back and session.noted(_LOST) and Before.model_validate(before).ends_as != "Off":
            session.note(_LOST, [])
        return back

    def lost_entities(self, session: Resets, before: JsonValue) -> Sequence[str]:
        if before is None or not (lost := self.attempt(session, before).lost_sensors()):
            return []
        # Each is noted as often as it was there, since names may repeat.
        was = Before.model_validate(before)
        session.note(_LOST, [name for name in (*was.reading, *was.lost_earlier) if name in lost])
        return lost

    def back_for(self, session: Resets, before: JsonValue) -> float:
        return 0 if before is None else self.attempt(session, before).back_for()

    def interruption_seen(self, session: Resets, before: JsonValue) -> bool | None:
        return before is not None and self.attempt(session, before).interruption_seen()

    def attempt(self, session: Resets, before: JsonValue) -> Attempt:
        was = Before.model_validate(before)
        return Attempt(session, was, self._starts_within(was.type), of_manager=self._of_manager)

    @property
    def _of_manager(self) -> bool:
        return self.collection == "Managers"

    def _starts_within(self, kind: str | None) -> float:
        if self.starts_within is not None:
            return self.starts_within
        return _OS_RESTARTS_WITHIN if kind == "GracefulRestart" and not self._of_manager else _STARTS_WITHIN

    def _member(self, bmc: Client) -> str:
        with bmc.walking():
            members = list(all_members(bmc, top_collection(bmc, self.collection)[1]))
        paths = list(dict.fromkeys(path_of(link) for link in map(link_in, members) if link))
        names = {path.rpartition("/")[2]: path for path in paths}
        if not paths:
            raise Refusal(f"{bmc.origin} lists nothing under {ROOT}/{self.collection}")
        if self.member is None:
            if len(paths) > 1:
                raise Refusal(f"there are {len(paths)} to reset. Name one as `member`: {', '.join(names)}")
            return paths[0]
        if (path := names.get(self.member, path_of(self.member))) not in paths:
            raise UnknownName("member", self.member, names, f"under {ROOT}/{self.collection}")
        return path

    def _request(self, bmc: Client, resource: Document) -> tuple[Action, str]:
        """Where to POST, and which type."""
        action = action_of(bmc, resource, self.synonyms[0])
        allowed, wanted = action.types, [self.type] if self.type else self.defaults
        if kind := next((each for each in wanted if not allowed or each in allowed), None):
            return action, kind
        raise Refusal(f"the BMC allows no reset of type {' or '.join(wanted)}, only {', '.join(allowed)}")


class SystemReset(_Reset):
    """Restart the host or switch its power, with Redfish's ComputerSystem.Reset."""

    verb = "system_reset"
    synonyms = ("ComputerSystem.Reset",)
    collection = "Systems"
    defaults = ("ForceRestart", "GracefulRestart", "PowerCycle")

    type: ResetType | None = None


class ManagerReset(_Reset):
    """Restart the BMC, with Redfish's Manager.Reset."""

    verb = "manager_reset"
    synonyms = ("Manager.Reset",)
    collection = "Managers"
    defaults = ("GracefulRestart", "ForceRestart")

    type: Literal["GracefulRestart", "ForceRestart", "PowerCycle"] | None = None
