"""Works out which faults each `undo` of a scenario takes back."""

from collections import OrderedDict
from itertools import takewhile
from typing import NamedTuple

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import Action, Inject
from faultwright.plugins.substrate import Verb


class FaultKey(NamedTuple):
    """One of a plan's faults."""

    phase: int
    position: int
    """Among its phase's actions, from 0."""


class ActiveFaults:
    """The faults that an `undo` can still take back."""

    def __init__(self) -> None:
        self._names: OrderedDict[FaultKey, tuple[str, ...]] = OrderedDict()
        self._called: dict[str, set[FaultKey]] = {}

    def add(self, key: FaultKey, action: Action) -> None:
        if names := _names_for_undo(action):
            self._names[key] = names
        for name in names:
            self._called.setdefault(name, set()).add(key)

    def undo(self, which: str) -> list[FaultKey]:
        """The faults that it takes back, newest first. `last` is all that is left of the latest phase's."""
        if not self._names:
            raise Refusal("no earlier fault is left to undo")
        if which == "all":
            chosen = list(reversed(self._names))
        elif which == "last":
            latest = next(reversed(self._names)).phase
            chosen = list(takewhile(lambda key: key.phase == latest, reversed(self._names)))
        elif not (chosen := sorted(self._called.pop(which, ()), reverse=True)):
            known = (name for names in self._names.values() for name in names)
            raise UnknownName("active fault", which, ["last", "all", *known])
        for key in chosen:
            for name in self._names.pop(key):
                self._called.get(name, set()).discard(key)
        return chosen


def _names_for_undo(action: Action) -> tuple[str, ...]:
    """What an `undo` may call the fault. A reset or a manual step cannot be undone, and has none."""
    match action:
        case Inject(fault=name, affects=entities):
            return (name, action.label, *entities)
        case Verb(interrupts=False) as verb:
            return (verb.verb, *verb.targets())
    return ()
