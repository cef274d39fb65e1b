"""Loads verticals into one immutable lookup of tiers, verbs and referees."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import Any, Self, TypeVar

from faultwright import __version__
from faultwright.actions import Inject, Manual, Undo
from faultwright.errors import FaultwrightError, UnknownName, explain, suggest
from faultwright.memory import MEMORY
from faultwright.verbs import Disable, Drive, Fail, Remove, Set
from faultwright.vertical import Referee, Session, Tier, Verb, Vertical

ENTRY_POINTS = "faultwright.verticals"
CORE = Vertical(
    name="core",
    version=__version__,
    tiers=[MEMORY],
    verbs=[Remove, Disable, Fail, Set, Drive, Inject, Manual, Undo],
)

T = TypeVar("T")


class PluginError(FaultwrightError):
    """A plug-in could not be loaded. It is never skipped."""


@dataclass(frozen=True)
class Catalog:
    verticals: tuple[Vertical, ...]
    tiers: Mapping[str, Tier[Any]]
    verbs: Mapping[str, type[Verb[Any]]]
    """By name and by synonym."""
    referees: Mapping[str, Referee[Any]]
    default_referee: str | None

    @classmethod
    def of(cls, *verticals: Vertical) -> Self:
        """The core's names and these verticals'. A name that is taken is refused."""
        every = (CORE, *verticals)
        for vertical in verticals:
            _check_shape(f"the vertical {vertical.name!r}", vertical)
        defaults = _unique(
            "default referee of",
            ((v, "qa-scenario/1", v.default_referee) for v in every if v.default_referee),
        )
        referees = _unique("referee", ((v, each.name, each) for v in every for each in v.referees))
        for vertical in verticals:
            if (default := vertical.default_referee) is not None and default not in referees:
                raise PluginError(
                    f"the vertical {vertical.name!r} has the default referee {default!r}, "
                    f"which no loaded vertical brings. {suggest(default, referees)}"
                )
        return cls(
            verticals=every,
            tiers=_unique("tier", ((v, tier.name, tier) for v in every for tier in v.tiers)),
            verbs=_unique(
                "verb",
                ((v, name, verb) for v in every for verb in v.verbs for name in (verb.verb, *verb.synonyms)),
            ),
            referees=referees,
            default_referee=defaults.get("qa-scenario/1"),
        )

    @classmethod
    def load(cls, plugins: Sequence[str] = (), *, installed: bool = True) -> Self:
        """Installed entry points, then each `module`, `module:name` or `file.py`."""
        points = sorted(point.value for point in entry_points(group=ENTRY_POINTS)) if installed else []
        loaded = {id(vertical): vertical for vertical in map(_load, [*points, *plugins])}
        return cls.of(*loaded.values())

    def tier(self, name: str) -> Tier[Any]:
        return _find("tier", name, self.tiers)

    def verb(self, name: str) -> type[Verb[Any]]:
        return _find("verb", name, self.verbs)

    def referee(self, name: str) -> Referee[Any]:
        return _find("referee", name, self.referees)


def _find(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise UnknownName(kind, name, known, "in the loaded verticals")
    return known[name]


def _unique(kind: str, entries: Iterable[tuple[Vertical, str, T]]) -> Mapping[str, T]:
    found: dict[str, T] = {}
    owners: dict[str, str] = {}
    for vertical, name, item in entries:
        if name in found:
            raise PluginError(
                f"the vertical {vertical.name!r} brings the {kind} {name!r}, "
                f"which {owners[name]!r} already has. Rename it, or load only one of them"
            )
        found[name], owners[name] = item, vertical.name
    return MappingProxyType(found)


def _load(spec: str) -> Vertical:
    target, _, name = spec.rpartition(":") if spec.rpartition(":")[2].isidentifier() else ("", "", "")
    if not target:
        target, name = spec, "vertical"
    try:
        module = _import_file(Path(target)) if target.endswith(".py") else importlib.import_module(target)
    except (Exception, SystemExit) as error:
        raise PluginError(f"the plug-in {spec!r} could not be loaded: {explain(error)}") from error
    vertical = getattr(module, name, None)
    if not isinstance(vertical, Vertical):
        raise PluginError(
            f"the plug-in {spec!r} has no vertical. It needs `{name} = faultwright.vertical.Vertical(...)`"
        )
    _check_shape(f"the plug-in {spec!r}", vertical)
    return vertical


def _check_shape(source: str, vertical: Vertical) -> None:
    for key in ("tiers", "verbs", "referees"):
        if isinstance(given := getattr(vertical, key), str) or not isinstance(given, Sequence):
            raise PluginError(f"{source} could not be loaded: {key!r} must be a list. Write {key}=[...]")
    if not isinstance(vertical.default_referee, str | None):
        raise PluginError(f"{source} could not be loaded: 'default_referee' must be a referee's name")
    wrong = [
        *(f"{tier!r} is not a Tier" for tier in vertical.tiers if not isinstance(tier, Tier)),
        *(
            f"{verb!r} is not a Verb class with a `verb` name"
            for verb in vertical.verbs
            if not (isinstance(verb, type) and issubclass(verb, Verb) and hasattr(verb, "verb"))
        ),
        *(
            f"{referee!r} is not a Referee with at least one mode"
            for referee in vertical.referees
            if not (isinstance(referee, Referee) and referee.modes)
        ),
    ]
    for verb in () if wrong else vertical.verbs:
        try:
            issubclass(Session, verb.needs)
        except TypeError as error:
            wrong.append(
                f"the `needs` of {verb.verb!r} must be a class, or a runtime protocol of methods ({error})"
            )
    if wrong:
        raise PluginError(f"{source} could not be loaded: {wrong[0]}")


def _import_file(path: Path) -> ModuleType:
    path = path.resolve(strict=True)
    name = f"faultwright_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
