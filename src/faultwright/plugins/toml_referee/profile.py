"""A referee that a TOML file describes. docs/reference/referees.md has the format."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from faultwright.errors import PluginError, Refusal
from faultwright.plugins.definition import Vertical
from faultwright.plugins.referee import Arguments, Case, Mode, Output, Referee, Report
from faultwright.plugins.substrate import Endpoint, Needs
from faultwright.plugins.toml_referee.arguments import (
    ENDPOINT,
    LOGIN,
    PLACE,
    Template,
    check_template,
    endpoint_values,
    fill,
    placeholders,
    with_options,
)
from faultwright.plugins.toml_referee.check import Check, TomlMonitor
from faultwright.plugins.toml_referee.json_report import Layout
from faultwright.plugins.toml_referee.options import Option, OptionName, option_arguments, options_model
from faultwright.plugins.toml_referee.programs import ProgramKeys
from faultwright.plugins.toml_referee.subjects import Regex
from faultwright.syntax.encoding import ScenarioError, read_bytes
from faultwright.syntax.fields import Duration, Model, Name, problem_at
from faultwright.syntax.located_errors import Where, first_problem
from faultwright.syntax.toml_file import read_toml

_MOST_REPORT_BYTES = 32 << 20
_Timeout = Annotated[Duration, Field(gt=0)]


class _Command(Model):
    arguments: list[Any]


class _Version(_Command):
    pattern: Regex | None = None


class _Needs(Model):
    """What is left out follows from the placeholders."""

    tls: bool | None = None
    login: bool | None = None


class _Capture(_Command):
    output: Literal["file", "stdout"] = "file"
    timeout: _Timeout = 300


class _Mode(_Command):
    output: Literal["file", "stdout"] = "stdout"
    report: Layout | None = None
    warm_up: Annotated[int, Field(ge=1)] = 1
    captures_to_see: dict[Name, Annotated[int, Field(ge=1)]] = {}
    blind_to: list[Name] = []


class _File(ProgramKeys):
    name: Name
    requires: list[ProgramKeys] = []
    environment: list[Name] = []
    configs_are_paths: bool = True
    own_subjects: list[Name] = []
    anchors: Name | None = None
    judge_timeout: _Timeout = 300
    version: _Version | None = None
    capture: _Capture | None = None
    validation: _Command | None = Field(None, alias="validate")
    judge: Annotated[dict[Name, _Mode], Field(min_length=1)] = {}
    report: Layout | None = None
    needs: _Needs | None = None
    check: Check | None = None
    options: dict[OptionName, Option] = {}

    @model_validator(mode="after")
    def _one_sort(self) -> Self:
        if not self.check:
            for key in ("capture", "judge"):
                if not getattr(self, key):
                    raise problem_at(key, f"{key!r} is missing. Give [capture] and [judge.MODE], or [check]")
            return self
        for field in sorted(self.model_fields_set & {"capture", "judge", "judge_timeout", "validation"}):
            key = type(self).model_fields[field].alias or field
            raise problem_at(key, f"[check] looks and judges in one command. Remove it, or {key!r}")
        if self.check.format == "json" and not (self.check.report or self.report):
            raise problem_at("check", "no [report] says where the findings are. Add it")
        if self.report and self.check.format != "json":
            raise problem_at("report", '[report] needs format = "json" in [check]')
        return self


@dataclass(frozen=True, kw_only=True)
class _TomlReferee(Referee[Model]):
    file: _File
    here: Path

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        assert self.file.capture
        template = self.file.capture.arguments
        return fill(template, here=self.here, out=out, **endpoint_values(template, endpoint))

    def validate(self, capture: Path) -> Arguments | None:
        command = self.file.validation
        return fill(command.arguments, here=self.here, capture=capture) if command else None

    def judge(self, case: Case[Model]) -> Sequence[Arguments]:
        inputs = {"capture": case.captures[-1], "captures": case.captures, "baseline": case.baseline}
        template, out = with_options(self.file.judge[case.mode].arguments), case.folder / "report.json"
        options = option_arguments(self.file.options, case.options)
        return [fill(template, here=self.here, configs=case.configs, out=out, options=options, **inputs)]

    def read(self, case: Case[Model], outputs: Sequence[Output]) -> Report:
        mode, [output], out = self.file.judge[case.mode], outputs, case.folder / "report.json"
        text = output.stdout
        if mode.output == "file":
            if output.exit_code != 2 and not out.exists():
                raise Refusal("it wrote no file to {out}")
            text = read_bytes(out, _MOST_REPORT_BYTES).decode() if out.exists() else ""
        layout = mode.report or self.file.report
        assert layout
        return layout.read(text, output.exit_code)


def read_vertical(path: Path) -> Vertical:
    """The vertical's version is a digest of the file's content, so each run records which one it used."""
    file = _read(path)
    digest = hashlib.sha256(file.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    return Vertical(name=file.name, version=digest[:12], referees=[_referee(path, file)])


def read_referee(path: Path) -> Referee[Any]:
    return _referee(path, _read(path))


def _read(path: Path) -> _File:
    try:
        file = _File.model_validate(read_toml(path))
    except ScenarioError as error:
        raise PluginError(str(error)) from error
    except ValidationError as error:
        raise _error(path, *first_problem(error)[:2]) from error
    _check_commands(path, file)
    return file


def _referee(path: Path, file: _File) -> Referee[Any]:
    here = path.resolve().parent
    if file.anchors and not (here / file.anchors).is_file():
        raise _error(path, ("anchors",), f"{file.anchors!r} is not a file beside this one")
    executable, *others = file.program(here).names
    common: dict[str, Any] = {
        "here": here,
        "name": file.name,
        "executable": executable,
        "other_executables": tuple(others),
        "options": options_model(file.name, file.options),
        "install_hint": file.install_hint,
        "requires": [each.program(here) for each in file.requires],
        "own_subjects": frozenset(file.own_subjects),
        "configs_are_paths": file.configs_are_paths,
        "anchors": here / file.anchors if file.anchors else None,
        "version_arguments": fill(file.version.arguments, here=here) if file.version else None,
        "version_pattern": file.version and file.version.pattern,
        "environment": file.environment,
    }
    if check := file.check:
        layout = check.report or file.report
        mode = Mode(
            declines=bool(layout and layout.declines),
            checked=bool(layout and layout.checked),
            blind_to=frozenset(check.blind_to),
            needs_config="configs" in placeholders(check.arguments),
        )
        return TomlMonitor(
            table=check.model_copy(update={"report": layout}),
            declared_options=file.options,
            modes={"check": mode},
            needs=_needs(path, file, check.arguments) or Needs(),
            capture_timeout=check.timeout,
            **common,
        )
    assert file.capture
    return _TomlReferee(
        file=file,
        modes={name: _mode(path, file, name) for name in file.judge},
        needs=_needs(path, file, file.capture.arguments),
        capture_on_stdout=file.capture.output == "stdout",
        capture_timeout=file.capture.timeout,
        judge_timeout=file.judge_timeout,
        **common,
    )


def _needs(path: Path, file: _File, template: Template) -> Needs | None:
    given, used, needs = file.needs or _Needs(), placeholders(template), {}
    for key, names in (("tls", ["cafile"]), ("login", LOGIN)):
        implied = sorted(used.intersection(names))
        if implied and getattr(given, key) is False:
            raise _error(
                path, ("needs", key), f"an argument has {{{implied[0]}}}, so {key!r} cannot be false"
            )
        needs[key] = bool(implied or getattr(given, key))
    return Needs(**needs) if file.needs or any(needs.values()) else None


def _mode(path: Path, file: _File, name: str) -> Mode:
    mode = file.judge[name]
    if not (layout := mode.report or file.report):
        raise _error(
            path,
            ("judge", name),
            f"no [report] says where the findings are. Add it, or [judge.{name}.report]",
        )
    return Mode(
        declines=bool(layout.declines),
        checked=bool(layout.checked),
        compares="baseline" in placeholders(mode.arguments),
        warm_up=mode.warm_up,
        captures_to_see=mode.captures_to_see,
        blind_to=frozenset(mode.blind_to),
        needs_config="configs" in placeholders(mode.arguments),
    )


def _check_commands(path: Path, file: _File) -> None:
    def check(where: Where, template: Template, *allowed: str, needs: Sequence[str] = ()) -> None:
        try:
            check_template(template, ("here", *allowed))
        except Refusal as refusal:
            raise _error(path, (*where, "arguments"), str(refusal)) from refusal
        if needs and placeholders(template).isdisjoint(needs):
            wanted = " or ".join(f"{{{name}}}" for name in needs)
            raise _error(
                path, (*where, "arguments"), f"no argument has {wanted}, so its input is unknown to it"
            )

    def check_output(where: Where, command: _Capture | _Mode) -> None:
        named = "out" in placeholders(command.arguments)
        if named and command.output == "stdout":
            raise _error(path, where, 'an argument has {out}, but stdout is read. Add output = "file"')
        if not named and command.output == "file":
            raise _error(path, where, 'no argument has {out}. Add one, or write output = "stdout"')

    if file.version:
        check(("version",), file.version.arguments)
    if file.validation:
        check(("validate",), file.validation.arguments, "capture", needs=["capture"])
    if file.check:
        check(("check",), file.check.arguments, *ENDPOINT, "configs", "options", needs=PLACE)
    if file.capture:
        check(("capture",), file.capture.arguments, *ENDPOINT, "out", needs=PLACE)
        check_output(("capture",), file.capture)
    for name, mode in file.judge.items():
        inputs = ["capture", "captures"]
        check(("judge", name), mode.arguments, *inputs, "baseline", "configs", "options", "out", needs=inputs)
        check_output(("judge", name), mode)


def _error(path: Path, where: Where, problem: str) -> PluginError:
    return PluginError(f"{path}: {'.'.join(map(str, where))}: {problem}")
