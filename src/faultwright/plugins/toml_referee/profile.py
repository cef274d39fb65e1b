"""A referee that a TOML file describes. docs/referees.md has the format."""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from faultwright.errors import PluginError, Refusal
from faultwright.plugins.definition import Vertical
from faultwright.plugins.referee import Arguments, Case, Mode, NoOptions, Output, Referee, Report
from faultwright.plugins.substrate import Endpoint
from faultwright.plugins.toml_referee.arguments import Template, check_template, fill, placeholders
from faultwright.plugins.toml_referee.json_report import Layout
from faultwright.syntax.encoding import ScenarioError, decode, read_bytes
from faultwright.syntax.fields import Duration, Model, Name
from faultwright.syntax.located_errors import Where, first_problem

_MOST_REPORT_BYTES = 32 << 20
_Timeout = Annotated[Duration, Field(gt=0)]


class _Command(Model):
    arguments: list[Any]


class _Capture(_Command):
    output: Literal["file", "stdout"] = "file"
    timeout: _Timeout = 300


class _Mode(_Command):
    output: Literal["file", "stdout"] = "stdout"
    report: Layout | None = None
    warm_up: Annotated[int, Field(ge=1)] = 1
    captures_to_see: dict[Name, Annotated[int, Field(ge=1)]] = {}
    blind_to: list[Name] = []


class _File(Model):
    name: Name
    executable: Name
    install_hint: str = ""
    environment: list[Name] = []
    configs_are_paths: bool = True
    own_subjects: list[Name] = []
    anchors: Name | None = None
    judge_timeout: _Timeout = 300
    version: _Command | None = None
    capture: _Capture
    validation: _Command | None = Field(None, alias="validate")
    judge: Annotated[dict[Name, _Mode], Field(min_length=1)]
    report: Layout | None = None


@dataclass(frozen=True, kw_only=True)
class _TomlReferee(Referee[NoOptions]):
    file: _File
    here: Path

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        return fill(self.file.capture.arguments, here=self.here, address=endpoint.address, out=out)

    def validate(self, capture: Path) -> Arguments | None:
        command = self.file.validation
        return fill(command.arguments, here=self.here, capture=capture) if command else None

    def judge(self, case: Case[NoOptions]) -> Sequence[Arguments]:
        inputs = {"capture": case.captures[-1], "captures": case.captures, "baseline": case.baseline}
        template, out = self.file.judge[case.mode].arguments, case.folder / "report.json"
        return [fill(template, here=self.here, configs=case.configs, out=out, **inputs)]

    def read(self, case: Case[NoOptions], outputs: Sequence[Output]) -> Report:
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
    try:
        file = _File.model_validate(tomllib.loads(decode(read_bytes(path), str(path))))
    except ScenarioError as error:
        raise PluginError(str(error)) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PluginError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        raise _error(path, *first_problem(error)[:2]) from error
    _check_commands(path, file)
    here = path.resolve().parent
    if "\0" in file.executable:
        raise _error(path, ("executable",), "it holds a NUL character")
    if file.anchors and not (here / file.anchors).is_file():
        raise _error(path, ("anchors",), f"{file.anchors!r} is not a file beside this one")
    referee = _TomlReferee(
        file=file,
        here=here,
        name=file.name,
        executable=str(here / file.executable) if "/" in file.executable else file.executable,
        modes={name: _mode(path, file, name) for name in file.judge},
        options=NoOptions,
        install_hint=file.install_hint,
        own_subjects=frozenset(file.own_subjects),
        configs_are_paths=file.configs_are_paths,
        anchors=here / file.anchors if file.anchors else None,
        version_arguments=fill(file.version.arguments, here=here) if file.version else None,
        environment=file.environment,
        capture_on_stdout=file.capture.output == "stdout",
        capture_timeout=file.capture.timeout,
        judge_timeout=file.judge_timeout,
    )
    digest = hashlib.sha256(file.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    return Vertical(name=file.name, version=digest[:12], referees=[referee])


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
    check(("capture",), file.capture.arguments, "address", "out", needs=["address"])
    check_output(("capture",), file.capture)
    for name, mode in file.judge.items():
        inputs = ["capture", "captures"]
        check(("judge", name), mode.arguments, *inputs, "baseline", "configs", "out", needs=inputs)
        check_output(("judge", name), mode)


def _error(path: Path, where: Where, problem: str) -> PluginError:
    return PluginError(f"{path}: {'.'.join(map(str, where))}: {problem}")
