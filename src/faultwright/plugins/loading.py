"""Finds plug-ins, and turns each into a vertical."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from faultwright.errors import PluginError, explain
from faultwright.plugins.definition import Vertical
from faultwright.plugins.referee import Referee
from faultwright.plugins.spec import Spec
from faultwright.plugins.substrate import Session, Tier, Verb

VERTICALS = "faultwright.verticals"
LOADERS = "faultwright.loaders"


class Loader(Protocol):
    """Adapts the plug-ins of another tool. Every command imports it, so it must be light."""

    group: str
    """Where that tool's plug-ins declare their entry points."""
    attribute: str
    """The name of a plug-in in its module, unless the spec gives one."""

    def wants(self, point: EntryPoint) -> bool: ...

    def configured(self) -> Sequence[str]:
        """The specs that the tool's own settings name."""

    def claims(self, target: object) -> bool: ...

    def advice(self, error: BaseException) -> str | None:
        """What the user can do about a failed import, if the loader knows."""

    def adapt(self, targets: Mapping[str, Any]) -> Vertical:
        """Make one vertical of all the plug-ins that it claimed. They come in order, by spec."""


def configured_elsewhere() -> list[str]:
    """The specs that the loaders find in their own tools' settings."""
    return [spec for loader in _loaders() for spec in loader.configured()]


def load_verticals(specs: Sequence[str], *, installed: bool) -> list[Vertical]:
    loaders = _loaders()
    if installed:
        theirs = [point for each in loaders for point in _points(each.group) if each.wants(point)]
        specs = [*(point.value.partition("[")[0].strip() for point in _points(VERTICALS) + theirs), *specs]
    verticals: dict[object, Vertical] = {}
    claimed: dict[Loader, dict[str, Any]] = {}
    for spec in specs:
        if Spec.parse(spec).kind == "toml_file":
            from faultwright.plugins.toml_referee.profile import read_vertical

            described = read_vertical(Path(spec))
            verticals[Path(spec).resolve()] = described
            continue
        target, loader = _find(spec, loaders)
        if loader is None:
            check_shape(f"the plug-in {spec!r}", target)
            verticals[id(target)] = target
        elif target not in claimed.setdefault(loader, {}).values():
            claimed[loader][spec] = target
    return [*verticals.values(), *(loader.adapt(targets) for loader, targets in claimed.items())]


def _loaders() -> list[Loader]:
    return [point.load() for point in _points(LOADERS)]


def _points(group: str) -> list[EntryPoint]:
    return sorted(_scan(tuple(sys.path)).select(group=group), key=lambda point: point.value)


@cache
def _scan(search_path: tuple[str, ...]) -> Any:
    """The scan reads a file of every installed package, so it is cached for each search path."""
    return entry_points()


def _find(spec: str, loaders: Sequence[Loader]) -> tuple[Any, Loader | None]:
    """The spec's vertical, or else its plug-in and the loader that claims that."""
    parsed = Spec.parse(spec)
    place, name = parsed.place, parsed.attribute
    try:
        module = _import_file(Path(place)) if parsed.kind == "python_file" else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        advice = "".join(f". {words}" for loader in loaders if (words := loader.advice(error)))
        raise PluginError(f"the plug-in {spec!r} could not be loaded: {explain(error)}{advice}") from error
    if isinstance(vertical := _attribute(module, name or "vertical"), Vertical):
        return vertical, None
    for loader in loaders:
        if loader.claims(target := _attribute(module, name or loader.attribute)):
            return target, loader
    raise PluginError(
        f"the plug-in {spec!r} has no vertical. "
        f"It needs `{name or 'vertical'} = faultwright.vertical.Vertical(...)`"
    )


def _attribute(module: object, dotted: str) -> object:
    return reduce(lambda owner, name: getattr(owner, name, None), dotted.split("."), module)


def check_shape(source: str, vertical: Vertical) -> None:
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
