"""One immutable lookup of the loaded verticals' tiers, verbs and referees."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self, TypeVar

from faultwright import __version__
from faultwright.errors import PluginError, UnknownName
from faultwright.plugins.builtin.host_actions import HOST_ACTIONS, Action
from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.builtin.verbs import Disable, Drive, Fail, Remove, Set
from faultwright.plugins.definition import Vertical
from faultwright.plugins.loading import check_shape, load_verticals
from faultwright.plugins.referee import Referee
from faultwright.plugins.substrate import Tier, Verb
from faultwright.wording import suggest

CORE = Vertical(
    name="core",
    version=__version__,
    tiers=[MEMORY],
    verbs=[Remove, Disable, Fail, Set, Drive],
)

T = TypeVar("T")


class _Referees(Mapping[str, Referee[Any]]):
    """A shipped profile is read when it is first needed, since that would slow down every command."""

    def __init__(self, built: Mapping[str, Referee[Any]], profiles: Mapping[str, Path]) -> None:
        self._known: dict[str, Referee[Any] | Path] = {**built, **profiles, **built}

    def __getitem__(self, name: str) -> Referee[Any]:
        if isinstance(found := self._known[name], Path):
            from faultwright.plugins.toml_referee.profile import read_referee

            path, found = found, read_referee(found)
            if found.name != name:
                raise PluginError(f"{path}: name: a shipped profile is named after its file. Write {name!r}")
            self._known[name] = found
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)


@dataclass(frozen=True)
class Catalog:
    verticals: tuple[Vertical, ...]
    tiers: Mapping[str, Tier[Any]]
    actions: Mapping[str, type[Action]]
    """The verbs and the lab host's own actions, by name and by synonym."""
    referees: Mapping[str, Referee[Any]]
    default_referee: str | None

    @classmethod
    def of(cls, *verticals: Vertical) -> Self:
        """The core's names and these verticals'. A name that is taken is refused."""
        every = (CORE, *verticals)
        for vertical in verticals:
            check_shape(f"the vertical {vertical.name!r}", vertical)
        defaults = _unique(
            "default referee of",
            ((v, "qa-scenario/1", v.default_referee) for v in every if v.default_referee),
        )
        referees = _Referees(
            _unique("referee", ((v, each.name, each) for v in every for each in v.referees)),
            _unique("referee", ((v, each.stem, each) for v in every for each in v.profiles)),
        )
        for vertical in verticals:
            if (default := vertical.default_referee) is not None and default not in referees:
                raise PluginError(
                    f"the vertical {vertical.name!r} has the default referee {default!r}, "
                    f"which no loaded vertical brings. {suggest(default, referees)}"
                )
        return cls(
            verticals=every,
            tiers=_unique("tier", ((v, tier.name, tier) for v in every for tier in v.tiers)),
            actions=_unique(
                "verb",
                (
                    (v, name, each)
                    for v in every
                    for each in _actions(v)
                    for name in (each.verb, *each.synonyms)
                ),
            ),
            referees=referees,
            default_referee=defaults.get("qa-scenario/1"),
        )

    @classmethod
    def load(cls, plugins: Sequence[str] = (), *, installed: bool = True) -> Self:
        """Installed entry points, then each `module`, `module:name`, `file.py` or `file.toml`."""
        return cls.of(*load_verticals(plugins, installed=installed))

    def tier(self, name: str) -> Tier[Any]:
        return _find("tier", name, self.tiers)

    @property
    def verbs(self) -> Mapping[str, type[Verb[Any]]]:
        """The actions that a tier carries out."""
        return {name: each for name, each in self.actions.items() if issubclass(each, Verb)}

    def action(self, name: str) -> type[Action]:
        if name not in self.actions:
            meant = {each: action.verb for each, action in self.actions.items()}
            raise UnknownName("verb", name, meant.values(), "in the loaded verticals", meant)
        return self.actions[name]

    def referee(self, name: str) -> Referee[Any]:
        return _find("referee", name, self.referees)


def _actions(vertical: Vertical) -> Sequence[type[Action]]:
    return [*vertical.verbs, *HOST_ACTIONS] if vertical is CORE else vertical.verbs


def _find(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise UnknownName(kind, name, known, "in the loaded verticals")
    return known[name]


def _unique(kind: str, entries: Iterable[tuple[Vertical, str, T]]) -> Mapping[str, T]:
    """Two verticals may bring the very same verb."""
    found: dict[str, T] = {}
    owners: dict[str, Vertical] = {}
    for vertical, name, item in entries:
        if (owner := owners.get(name)) and name not in owner.replaceable:
            if name in vertical.replaceable or (kind == "verb" and found[name] is item):
                continue
            raise PluginError(
                f"the vertical {vertical.name!r} brings the {kind} {name!r}, "
                f"which {owner.name!r} already has. Rename it, or load only one of them"
            )
        found[name], owners[name] = item, vertical
    return MappingProxyType(found)
