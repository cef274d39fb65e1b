"""A scenario's referees, set up as it says."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from faultwright.errors import UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.referee import Mode, Monitor, Referee, Report
from faultwright.plugins.substrate import Verb
from faultwright.scenario.model import ArmChoice, Scenario
from faultwright.syntax.fields import Model
from faultwright.syntax.located_errors import Document, Where


@dataclass(frozen=True)
class Arm:
    """One referee, with the mode, options and configs that the scenario gives it."""

    name: str
    referee: Referee[Any]
    mode: str
    options: Model
    configs: tuple[str, ...]
    label: str | None = None
    """Its name, if the scenario has several arms."""
    where: Where = ()

    @property
    def capabilities(self) -> Mode:
        return self.referee.modes[self.mode]

    @property
    def one_shot(self) -> bool:
        return isinstance(self.referee, Monitor)

    @property
    def selective(self) -> bool:
        """It reads only what it chooses to, and in a way that its options decide."""
        return self.one_shot or self.capabilities.virtual_time

    @property
    def capture_key(self) -> str:
        """Arms with the same key share a capture. That of a `selective` one is always its own."""
        return f"{self.referee.name} as {self.name}" if self.selective else self.referee.name

    def judges(self, verb: type[Verb[Any]]) -> bool:
        """False if its mode says so, or if it has nothing to compare with and the verb needs that."""
        cannot_compare = verb.shows_by_comparison and self.one_shot and not self.capabilities.needs_config
        return not (cannot_compare or verb.verb in self.capabilities.blind_to)

    @cached_property
    def declared(self) -> frozenset[str] | None:
        return self.referee.subjects(self.configs, self.options)

    def key(self, name: str) -> str:
        """Equal for two spellings of one subject. Names that the config tells apart stay apart."""
        key = self.referee.subject_key(name)
        return name if key in self._shared_keys else key

    def paired(self, report: Report) -> Mapping[str, Sequence[str]]:
        """The entities that the referee calls something else. A mode that compares captures has none."""
        return {} if self.capabilities.compares else self.referee.paired(self.configs, report)

    @cached_property
    def _shared_keys(self) -> set[str]:
        keys = Counter(map(self.referee.subject_key, self.declared or ()))
        return {key for key, times in keys.items() if times > 1}

    @property
    def paths(self) -> tuple[Path, ...]:
        """The config files and folders."""
        return tuple(map(Path, self.configs)) if self.referee.configs_are_paths else ()

    @property
    def inputs(self) -> tuple[Path, ...]:
        """Its configs, and the files that its options name."""
        values = (
            each
            for _, value in self.options
            for each in (value if isinstance(value, list | tuple) else [value])
        )
        return (*self.paths, *(value for value in values if isinstance(value, Path)))


def compile_arms(
    document: Document, scenario: Scenario, catalog: Catalog, context: Mapping[str, Any]
) -> tuple[Arm, ...]:
    if not scenario.refereed:
        return ()
    choices = scenario.arms or [ArmChoice.model_construct()]
    written: Any = document.root.data() if scenario.arms else {}
    keys = list(written["arms"]) if isinstance(written.get("arms"), Mapping) else range(len(choices))
    arms = [
        _arm(document, scenario, catalog, context, ("arms", key), each)
        for key, each in zip(keys, choices, strict=True)
    ]
    if len(arms) == 1:
        return (replace(arms[0], name=arms[0].name or arms[0].referee.name),)
    several = len({arm.referee.name for arm in arms}) > 1
    names = [arm.name or (f"{arm.referee.name} {arm.mode}" if several else arm.mode) for arm in arms]
    for name, times in Counter(names).items():
        if times > 1:
            raise document.error(("arms",), f"{times} arms would be called {name!r}. Give each a 'name'")
    return tuple(replace(arm, name=name, label=name) for arm, name in zip(arms, names, strict=True))


def _arm(
    document: Document,
    scenario: Scenario,
    catalog: Catalog,
    context: Mapping[str, Any],
    where: Where,
    own: ArmChoice,
) -> Arm:
    def at(key: str) -> Where:
        return (*where, key) if getattr(own, key) is not None else (key,)

    choice = own.referee or scenario.referee
    name = choice.name if choice else catalog.default_referee
    if name is None:
        raise document.error(("format",), "no loaded vertical has a default referee. Name one with 'referee'")
    with document.at((*at("referee"), "name")):
        referee = catalog.referee(name)
    if own.executable:
        executable = beside(document.origin(where), context["base"], own.executable, program=True)
        referee = replace(referee, executable=executable, other_executables=())
    mode = own.mode or scenario.mode or next(iter(referee.modes))
    if mode not in referee.modes:
        raise document.error(at("mode"), str(UnknownName("mode", mode, referee.modes, f"in {name}")))
    given = (choice and choice.options) or {} if own.options is None else own.options
    place = (*at("referee"), "options") if own.options is None else at("options")
    options = document.validate(referee.options, given, place, context)
    configs = locate_configs(document, at("config"), own.config or scenario.config, referee, context)
    if not configs and referee.modes[mode].needs_config:
        which = f" in {mode} mode" if len(referee.modes) > 1 else ""
        raise document.error(where if scenario.arms else (), f"'config' is missing. {name} reads one{which}")
    return Arm(own.name or "", referee, mode, options, configs, where=where)


def locate_configs(
    document: Document,
    where: Where,
    names: Sequence[str],
    referee: Referee[Any] | None,
    context: Mapping[str, Any],
) -> tuple[str, ...]:
    """With no referee they are for the tier, which is shown only paths."""
    configs, paths = [], referee is None or referee.configs_are_paths
    for index, config in enumerate(names):
        with document.at((*where, index)):
            path = document.path(where, config)
            configs.append(str(context["locate"](path)) if paths else config)
    return tuple(configs)


def beside(document: Document, base: Path, name: str, *, program: bool = False) -> str:
    """Resolve a path that is relative to a local file. A program's bare name is left for PATH."""
    if program and "/" not in name:
        return name
    return str(Path(base, posixpath.dirname(document.file), name).absolute())
