"""Redfish's two reset actions, as verbs."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal

from pydantic import JsonValue

from faultwright.vertical import Applied, Context, Duration, Name, Refusal, Session, UnknownName, Verb
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.actions import act
from faultwright_bmc.redfish.remote.client import Client, Unanswered
from faultwright_bmc.redfish.remote.restarts import Boot, read_boot, restarted
from faultwright_bmc.redfish.source import ROOT, Document, all_members

_ON, _OFF = ("On", "ForceOn"), ("ForceOff", "GracefulShutdown")
_POWER_TIMEOUT = 120

# Keys in the session's notes. Each `remember` resets the first three.
_CAN_PROBE = "reset can be probed"
_WENT_DOWN = "seen down"
_PUT_BACK = "power put back"
_WHEN_ON = "reading before power-off"


class Resets(Session[Access]):
    """A session that may write to its BMC."""

    def __init__(self, setup: Access, context: Context) -> None:
        super().__init__(setup, context)
        self.bmc, self.notes = Client(setup, context.notes), context.notes


class _Before(Boot):
    path: str
    action: str
    type: str
    power: str | None
    reading: list[str]

    @property
    def switches_to(self) -> str | None:
        """The power state that was asked for. None for a restart."""
        if self.type == "PushPowerButton":
            return "On" if self.power == "Off" else "Off"
        return "On" if self.type in _ON else "Off" if self.type in _OFF else None


class _Reset(Verb[Resets], ABC):
    needs = Resets
    interrupts = True
    shorthand = "type"
    spellings: ClassVar[Mapping[str, str]] = {"ResetType": "type", "reset_type": "type"}
    collection: ClassVar[str]
    defaults: ClassVar[tuple[str, ...]]

    type: str | None = None
    member: Name | None = None
    starts_within: Duration = 30

    def describe(self) -> str:
        return " ".join(filter(None, [self.verb, self.type, self.member]))

    def check(self, session: Resets) -> None:
        self._request(session.bmc, session.bmc.require(self._member(session.bmc)))

    def remember(self, session: Resets) -> JsonValue:
        reading = _reading(session)
        path = self._member(session.bmc)
        resource = session.bmc.require(path)
        action, kind = self._request(session.bmc, resource)
        boot = dict(read_boot(session.bmc, resource))
        before = _Before(
            **boot, path=path, action=action, type=kind, power=self._power(resource), reading=reading
        )
        notes: MutableMapping[str, Any] = session.notes
        if before.switches_to == "Off" and before.power != "Off":
            notes[_WHEN_ON] = reading
        elif before.power == "Off" and _WHEN_ON in notes:
            before = before.model_copy(update={"reading": notes[_WHEN_ON]})
        can_probe = (
            before.power not in (None, before.switches_to) if before.switches_to else before.shows_restarts
        )
        notes.update({_CAN_PROBE: can_probe, _WENT_DOWN: False, _PUT_BACK: False})
        return before.model_dump(mode="json")

    def apply(self, session: Resets, before: JsonValue) -> None:
        was = _Before.model_validate(before)
        act(session.bmc, was.action, {"ResetType": was.type})

    def landed(self, session: Resets, before: JsonValue) -> bool | None:
        if before is None:
            return None
        was = _Before.model_validate(before)
        try:
            resource = session.bmc.require(was.path)
            has_restarted = restarted(was, read_boot(session.bmc, resource))
        except Refusal:
            _saw_it_down(session)
            return None
        power = self._power(resource)
        if has_restarted or (was.power in ("On", "Off") and power not in (None, was.power)):
            _saw_it_down(session)
            return True
        # Switching the power may leave the reset time unchanged, so the power state must be checked too.
        unmoved = was.power not in (None, was.switches_to) if was.switches_to else True
        certain = has_restarted is False and unmoved and self._starts_promptly(was.type)
        return False if certain and not session.notes.get(_WENT_DOWN) else None

    def settle(self, session: Resets) -> float:
        return self.starts_within if session.notes.get(_CAN_PROBE, True) else 0

    def lasts(self, session: Resets) -> bool:
        return False

    def recovered(self, session: Resets, before: JsonValue) -> bool:
        if before is None or session.notes.get(_PUT_BACK):
            return True
        was = _Before.model_validate(before)
        try:
            resource = session.bmc.require(was.path)
            power, has_restarted = self._power(resource), restarted(was, read_boot(session.bmc, resource))
            if was.switches_to == "Off":
                return power == "Off" or (power is None and self._overdue(was))
            if power not in ("On", None, was.power):
                _saw_it_down(session)
            if has_restarted is False and not was.switches_to and not session.notes.get(_WENT_DOWN):
                return False
            up = power in ("On", None) and not Counter(was.reading) - Counter(_reading(session))
        except Refusal:
            up = False
        if not up:
            _saw_it_down(session)
            return False
        # A BMC still looks ready just before it goes down, so also require a sign of the restart.
        went_down = has_restarted or (has_restarted is None and session.notes.get(_WENT_DOWN))
        return bool(went_down or was.switches_to) or self._overdue(was)

    def _overdue(self, was: _Before) -> bool:
        return time.time() - was.at > self.starts_within

    @abstractmethod
    def _power(self, resource: Document) -> str | None:
        """The power state, where it says something about this kind of reset."""

    @abstractmethod
    def _starts_promptly(self, kind: str) -> bool:
        """Whether this type of reset either begins within `starts_within` or does not happen at all."""

    def _member(self, bmc: Client) -> str:
        with bmc.walking():
            members = list(all_members(bmc, bmc.get(f"{ROOT}/{self.collection}")))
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

    def _request(self, bmc: Client, resource: Document) -> tuple[str, str]:
        """Where to POST, and which type."""
        action, allowed = _action(bmc, resource, self.synonyms[0])
        wanted = [self.type] if self.type else self.defaults
        if kind := next((each for each in wanted if not allowed or each in allowed), None):
            return action, kind
        raise Refusal(f"the BMC allows no reset of type {' or '.join(wanted)}, only {', '.join(allowed)}")


class SystemReset(_Reset):
    """Restart the host or switch its power, with Redfish's ComputerSystem.Reset."""

    verb = "system_reset"
    synonyms = ("ComputerSystem.Reset",)
    collection = "Systems"
    defaults = ("ForceRestart", "GracefulRestart", "PowerCycle")

    type: (
        Literal[
            "ForceRestart",
            "GracefulRestart",
            "PowerCycle",
            "FullPowerCycle",
            "On",
            "ForceOn",
            "ForceOff",
            "GracefulShutdown",
            "PushPowerButton",
        ]
        | None
    ) = None

    def _power(self, resource: Document) -> str | None:
        return _power_state(resource)

    def _starts_promptly(self, kind: str) -> bool:
        # These types wait for the operating system, which may take any time.
        return kind not in ("GracefulRestart", "GracefulShutdown", "PushPowerButton")


class ManagerReset(_Reset):
    """Restart the BMC, with Redfish's Manager.Reset."""

    verb = "manager_reset"
    synonyms = ("Manager.Reset",)
    collection = "Managers"
    defaults = ("GracefulRestart", "ForceRestart")

    type: Literal["GracefulRestart", "ForceRestart", "PowerCycle"] | None = None

    def _power(self, resource: Document) -> str | None:
        return None

    def _starts_promptly(self, kind: str) -> bool:
        return True


def put_power_back(session: Resets, faults: Sequence[Applied]) -> None:
    """Each system that was switched on or off gets the power state that it had before the first switch."""
    first: dict[str, _Before] = {}
    for each in faults:
        if isinstance(each.fault, SystemReset) and each.before is not None:
            was = _Before.model_validate(each.before)
            if was.switches_to:
                first.setdefault(was.path, was)
    for was in first.values():
        _switch(session.bmc, was.path, was.power or ("On" if was.switches_to == "Off" else None))
    if first and isinstance(last := faults[-1].before, Mapping) and _Before.model_validate(last).switches_to:
        session.notes[_PUT_BACK] = True


def _switch(bmc: Client, path: str, state: str | None) -> None:
    if state not in ("On", "Off"):
        return
    deadline, asked, trouble = time.monotonic() + _POWER_TIMEOUT, False, ""
    while True:
        try:
            resource = bmc.require(path)
        except Refusal as refusal:
            trouble = str(refusal)
        else:
            power = _power_state(resource)
            if power == state or (asked and power is None):
                return
            trouble = f"it is {power}"
            if not asked and power not in ("PoweringOn", "PoweringOff"):
                action, allowed = _action(bmc, resource, SystemReset.synonyms[0])
                kinds = (*(_ON if state == "On" else _OFF), "PushPowerButton")
                kind, asked = next((each for each in kinds if each in allowed), kinds[0]), True
                with suppress(Unanswered):
                    act(bmc, action, {"ResetType": kind})
                continue
        if time.monotonic() > deadline:
            raise Refusal(f"the power of {path} is not {state} again after {_POWER_TIMEOUT}s: {trouble}")
        time.sleep(0.25)


def _action(bmc: Client, resource: Document, name: str) -> tuple[str, list[str]]:
    """The action's URI and its allowed reset types. The list is empty if the BMC does not give them."""
    actions = resource.get("Actions")
    action = actions.get(f"#{name}") if isinstance(actions, Mapping) else None
    if not (isinstance(action, Mapping) and isinstance(action.get("target"), str)):
        raise Refusal(f"{link_in(resource) or bmc.origin} has no {name} action")
    allowed = action.get("ResetType@Redfish.AllowableValues")
    if not allowed and isinstance(info := action.get("@Redfish.ActionInfo"), str):
        parameters = (bmc.get(info) or {}).get("Parameters")
        for parameter in parameters if isinstance(parameters, list) else ():
            if isinstance(parameter, Mapping) and parameter.get("Name") == "ResetType":
                allowed = parameter.get("AllowableValues")
    return action["target"], list(map(str, allowed)) if isinstance(allowed, list) else []


def _power_state(resource: Document) -> str | None:
    state = resource.get("PowerState")
    return state if isinstance(state, str) else None


def _reading(session: Resets) -> list[str]:
    """The names of the sensors that have a reading. URIs would not do: a restart may renumber them."""
    return [entity.name for entity in session.entities() if entity.presence == "reading"]


def _saw_it_down(session: Resets) -> None:
    if not session.notes.get(_WENT_DOWN):
        session.notes[_WENT_DOWN] = True
