"""Turns the flags that name a referee, its mode, configs, options and builds into a scenario's keys."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from faultwright.errors import FaultwrightError, Refusal, UnknownName, WithDetails
from faultwright.plugins.authoring import SubstrateRequest
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.referee import Referee
from faultwright.plugins.spec import Spec
from faultwright.plugins.toml_referee.profile import read_vertical
from faultwright.scenario.named_files import find
from faultwright.scenario.planning.arms import Arm
from faultwright.syntax.fields import Model, Plain
from faultwright.syntax.located_errors import first_problem
from faultwright.syntax.plain_text import escaped
from faultwright.syntax.yaml_tree import parse
from faultwright.wording import listing, suggest
from faultwright_cli.actions.authoring.drafting.draft import Draft, Program
from faultwright_cli.actions.authoring.drafting.flags import blaming, existing
from faultwright_cli.options import Plugins


@dataclass(frozen=True)
class NamedReferee:
    referee: Referee[Any]
    plugins: Plugins
    """With its profile, if that was named by a path."""
    catalog: Catalog

    @classmethod
    def find(cls, plugins: Plugins, name: str) -> Self:
        if Spec.parse(name).kind == "toml_file":
            plugins = replace(plugins, given=(*plugins.given, name))
            name = read_vertical(Path(name)).referees[0].name
        catalog = plugins.catalog()
        if name not in catalog.referees and ("/" in name or os.path.isfile(name)):  # noqa: PTH113
            raise FaultwrightError(
                f"{name!r} is neither a referee's name nor a .toml profile. To grade the program at this "
                f"path, name its referee, and add --arm NAME={name}. Known: {listing(catalog.referees)}"
            )
        return cls(catalog.referee(name), plugins, catalog)

    def reminder(self) -> str:
        """For the top of a file. A scenario names its referee, and cannot load it."""
        loading = shlex.join(["faultwright", *self.plugins.arguments(), "run"])
        return f"# It needs its plug-ins, as in: {escaped(loading)} FILE\n" if self.plugins.given else ""


@dataclass(frozen=True)
class ChosenReferee:
    arm: Arm
    configs: Sequence[Path | str]
    options: Mapping[str, Any]
    """As the scenario writes them."""

    @classmethod
    def of(
        cls, referee: Referee[Any], mode: str | None, configs: Sequence[Path], options: Sequence[str]
    ) -> Self:
        mode = _mode(referee, mode, has_config=bool(configs))
        named: list[Path | str] = [
            existing("--config", each) if referee.configs_are_paths else str(each)
            for each in dict.fromkeys(configs)
        ]
        with blaming("--option"):
            written, valid = _options(referee, options)
        return cls(Arm(referee.name, referee, mode, valid, tuple(map(str, named))), named, written)

    def asking(self, request: SubstrateRequest) -> SubstrateRequest:
        arm = self.arm
        return replace(request, referee=arm.referee, mode=arm.capabilities, has_config=bool(arm.configs))

    def write(self, draft: Draft) -> None:
        referee = self.arm.referee
        if self.options:
            draft.add("referee", None, "--option")
            draft.add("name", referee.name, "REFEREE", depth=1)
            draft.add_each("options", self.options, "--option", depth=1)
        else:
            draft.add("referee", referee.name, "REFEREE")
        if len(referee.modes) > 1:
            draft.add("mode", self.arm.mode, "--mode")
        if self.configs:
            draft.add("config", self.configs, "--config")


def _mode(referee: Referee[Any], mode: str | None, *, has_config: bool) -> str:
    """By default, the first that can do with what was given."""
    if mode is not None and mode not in referee.modes:
        raise FaultwrightError(f"--mode: {UnknownName('mode', mode, referee.modes, f'in {referee.name}')}")
    usable = [name for name, each in referee.modes.items() if has_config or not each.needs_config]
    if not usable:
        raise FaultwrightError(f"{referee.name} needs its config. Give --config FILE")
    if mode is not None and mode not in usable:
        raise FaultwrightError(
            f"{referee.name} needs its config in {mode} mode. Give --config FILE, or --mode {usable[0]}"
        )
    return mode or usable[0]


def _options(referee: Referee[Any], typed: Sequence[str]) -> tuple[dict[str, Any], Model]:
    """The options as a scenario writes them, and as the profile reads them."""
    values: dict[str, list[Any]] = {}
    for each in typed:
        name, equals, text = each.partition("=")
        key = _option_key(referee, name)
        if not (equals or _is_switch(referee.options, key)):
            raise Refusal(f"{key!r} needs a value, as in --option {key}=VALUE")
        text = text if equals else "true"
        value = parse(text, f"--option {name}").data() if text[:1] in ("[", "{") else Plain(text)
        if value not in values.setdefault(key, []):
            values[key].append(value)
    given = {key: each if len(each) > 1 else each[0] for key, each in values.items()}
    files: set[Path] = set()

    def locate(name: str) -> Path:
        files.add(path := find(Path(), name, where=""))
        return path

    try:
        valid = referee.options.model_validate(given, context={"locate": locate})
    except ValidationError as error:
        where, problem, _ = first_problem(error)
        if where and len(values.get(str(where[0]), ())) > 1 and len(where) == 1:
            problem = f"{where[0]!r} is given twice, and takes one value. Keep one"
        raise Refusal(problem) from None
    read = valid.model_dump(by_alias=True)
    return {key: _with_paths(value, read.get(key), files) for key, value in given.items()}, valid


def _option_key(referee: Referee[Any], typed: str) -> str:
    """The profile's own spelling. Users also write an option as the program's flag: `--no-stuck-at`."""
    model = referee.options
    fields = _fields(model)
    meant = {each.replace("-", "_"): model.spellings.get(each, each) for each in (*model.spellings, *fields)}
    name = typed.strip().lstrip("-")
    if key := meant.get(name.replace("-", "_")):
        return str(key)
    if not fields:
        raise Refusal(f"{referee.name} has no options")
    near, width = suggest(name, fields), max(map(len, fields))
    raise WithDetails(
        f"--option: {referee.name} has no option {name!r}. {f'{near} ' if '?' in near else ''}It has:",
        *(f"{key:<{width}}  {_help(field)}".rstrip() for key, field in fields.items()),
    )


def _fields(model: type[Model]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _is_switch(model: type[Model], key: str) -> bool:
    annotation = _fields(model)[key].annotation
    return bool in (annotation, *get_args(annotation))


def _help(field: FieldInfo) -> str:
    return (field.description or "") + (" (on by default)" if field.default is True else "")


def _with_paths(given: Any, read: Any, files: set[Path]) -> Any:
    """What was given, but each file in a form that names it from wherever the scenario is saved."""
    if isinstance(read, Path):
        return read if read in files else str(read)
    if isinstance(read, list | tuple) and any(isinstance(each, Path) for each in read):
        return [_with_paths(each, each, files) for each in read]
    return given


def read_arms(typed: Sequence[str]) -> dict[str, Program | str]:
    """By each arm's name, its executable."""
    arms: dict[str, Program | str] = {}
    for each in typed:
        name, _, executable = each.partition("=")
        if not (name.strip() and executable):
            raise FaultwrightError(f"--arm {each!r} must look like NAME=EXECUTABLE")
        if name in arms:
            raise FaultwrightError(f"--arm {name!r} is given twice. Give each its own name")
        with blaming(f"--arm {name}"):
            arms[name] = _program(os.path.expanduser(executable))  # noqa: PTH111 (Path's raises)
    return arms


def _program(name: str) -> Program | str:
    """A bare name is a file in the working folder, if there is one, or else a program on PATH."""
    if "/" not in name and not os.path.isfile(name) and shutil.which(name):  # noqa: PTH113
        return name
    path = find(Path(), name, where="" if "/" in name else "here or on PATH")
    if path.is_dir():
        raise Refusal(f"{name!r} is a folder. Name the program in it")
    if not os.access(path, os.X_OK):
        raise Refusal(
            f"{name!r} is not executable. Allow it with `chmod +x`, or name a script that starts it"
        )
    return Program(path)
