"""Takes faults back on a `process` tier, so that its session is as if only the others had been applied."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

from faultwright.plugins.substrate import Session, Verb

K = TypeVar("K")


def savepoint(mapping: MutableMapping[K, Any], key: K) -> Callable[[], None]:
    """A function that gives the key the value that it has now, or removes it if it has none."""
    saved = {key: mapping[key]} if key in mapping else {}

    def return_to() -> None:
        mapping.update(saved) if saved else mapping.pop(key, None)

    return return_to


@dataclass(eq=False, slots=True)
class _Entry:
    order: int
    fault: Verb[Any]
    apply: Callable[[], None]
    savepoints: Mapping[Hashable, Callable[[], None]] = field(default_factory=dict)


class AppliedFaults:
    """The faults on one session, each under a key.

    With the session's savepoints, an undo rolls back only the parts that its faults touched, and applies
    the later faults on those parts again. Without them, it restores the session and applies all others.
    """

    def __init__(self, session: Session[Any]) -> None:
        self._session, self._orders = session, count(1)
        self._entries: dict[Hashable, _Entry] = {}
        self._on_part: dict[Hashable, list[_Entry]] = {}
        """Oldest first."""
        self._barrier: float = 0
        """The order of the newest fault that has no savepoints. Nothing can be rolled back past it."""

    def add(self, key: Hashable, fault: Verb[Any], apply: Callable[[], None]) -> None:
        """Calls `apply` now, and again whenever the fault has to be put back."""
        if self._entries.pop(key, None):
            self.lose_track()
        self._entries[key] = entry = _Entry(next(self._orders), fault, apply)
        self._apply(entry)

    def lose_track(self) -> None:
        """The session was changed in another way, so the next undo must rebuild it."""
        self._barrier = math.inf

    def take_back(self, keys: Iterable[Hashable]) -> None:
        """A key that was never added is passed over."""
        undone = {self._entries.pop(key) for key in keys if key in self._entries}
        if self._barrier >= min((each.order for each in undone), default=math.inf):
            self._session.restore(())
            self._on_part, self._barrier = {}, 0
            again = list(self._entries.values())
        else:
            again = [each for each in self._roll_back(undone) if each not in undone]
        for entry in again:
            self._apply(entry)

    def _apply(self, entry: _Entry) -> None:
        if (savepoints := self._session.savepoints_for(entry.fault)) is None:
            self._barrier = max(self._barrier, entry.order)
        entry.savepoints = savepoints or {}
        for part in entry.savepoints:
            self._on_part.setdefault(part, []).append(entry)
        entry.apply()

    def _roll_back(self, undone: set[_Entry]) -> list[_Entry]:
        """Roll back these faults, and each later one that shares a part with any. Returns all, in order."""
        reached, waiting = set(undone), list(undone)
        while waiting:
            entry = waiting.pop()
            for part in entry.savepoints:
                entries = self._on_part[part]
                while entries and entries[-1].order >= entry.order:
                    if (later := entries.pop()) not in reached:
                        reached.add(later)
                        waiting.append(later)
        oldest_first = sorted(reached, key=lambda each: each.order)
        for entry in reversed(oldest_first):
            for return_to in entry.savepoints.values():
                return_to()
        return oldest_first
