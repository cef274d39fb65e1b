"""Which part a scenario means by a name, while faults rename and remove parts."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from faultwright.vertical import Refusal, savepoint
from faultwright_bmc.redfish.index import Part, Sensor
from faultwright_bmc.redfish.parts.inventory import Inventory
from faultwright_bmc.redfish.source import Unreadable


class PartNames:
    """A sensor's name and a name that a fault gave come first. Any other takes a walk of the machine."""

    def __init__(self, inventory: Callable[[], Inventory], is_removed: Callable[[Part], bool]) -> None:
        self._inventory, self._is_removed = inventory, is_removed
        self.latest: dict[Part, str] = {}
        """The latest name of each part that was renamed."""
        self._given: dict[str, tuple[Part, ...]] = {}
        """The parts that were ever renamed to each name."""

    def clear(self) -> None:
        self.latest, self._given = {}, {}

    def rename(self, part: Part, name: str) -> None:
        self.latest[part] = name
        self._given[name] = tuple(dict.fromkeys([*self._given.get(name, ()), part]))

    def savepoints(self, name: str, parts: Sequence[Part]) -> dict[Hashable, Callable[[], None]]:
        saved: dict[Hashable, Callable[[], None]] = {name: savepoint(self._given, name)}
        saved.update((("name of", part), savepoint(self.latest, part)) for part in parts)
        return saved

    def ever_called(self, name: str, *, walk: bool = True) -> list[Part]:
        inventory = self._inventory()
        parts = list(dict.fromkeys([*inventory.index.called(name), *self._given.get(name, ())]))
        if walk and not parts:
            # No fault can be on a part that was never read.
            with suppress(Unreadable):
                return inventory.machine.called(name)
        return parts

    def called(self, name: str, *, walk: bool = True) -> list[Part]:
        """The parts that `name` refers to now. A URI always works. An old name stops at a `rename`."""
        return [
            part
            for part in self.ever_called(name, walk=walk)
            if name == self.latest.get(part, part.name)
            or not (name == part.name or part in self._given.get(name, ()))
        ]

    def find(self, name: str) -> Part | None:
        parts = self.called(name)
        if any(part in self.latest for part in parts):
            # A `rename` may take the name of a part that was removed.
            parts = [each for each in parts if not self._is_removed(each)] or parts[:1]
        return only_one(name, parts)


def only_one(name: str, parts: Sequence[Part]) -> Part | None:
    if len(parts) > 1:
        what = "sensors" if all(isinstance(each, Sensor) for each in parts) else "parts"
        places = ", ".join(part.address for part in parts)
        raise Refusal(f"{name!r} names {len(parts)} {what}. Use one of: {places}")
    return parts[0] if parts else None
