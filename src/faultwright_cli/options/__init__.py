"""The options that several commands share, and the exception that ends a command."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from faultwright.config.locate import PREFIX, settings_file
from faultwright.errors import FaultwrightError
from faultwright_cli.loading import loading

if TYPE_CHECKING:
    from pydantic import BaseModel

    from faultwright.plugins.authoring import Target
    from faultwright.plugins.catalog import Catalog
    from faultwright.scenario.selection import Selection

ModelT = TypeVar("ModelT", bound="BaseModel")


def completing(kind: Literal["referees", "tiers", "verbs"]) -> Callable[[], list[str]]:
    """For the shell's completion: the names that the installed and configured verticals bring."""

    def names() -> list[str]:
        catalog = Plugins().catalog()
        if kind == "verbs":
            return [name for name, each in catalog.verbs.items() if name == each.verb and each.sweepable()]
        return list(catalog.tiers if kind == "tiers" else catalog.referees)

    return names


def _not_a_suite(id: str) -> str:
    from faultwright.records.suite import is_suite_id

    if is_suite_id(id) and id.isalnum():
        raise FaultwrightError(
            f"this command takes a run, and not a suite. `faultwright show {id}` lists its runs"
        )
    return id


RunId = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.", callback=_not_a_suite)
]
RunOrSuiteId = Annotated[
    str, typer.Argument(metavar="RUN|SUITE", help="A run's or a suite's id, or the start of it.")
]
Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Scenario files, or folders of them.")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The service to use. Default: FAULTWRIGHT_SERVER, else none."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one document a line.")]
Lab = Annotated[Path | None, typer.Option(metavar="FILE", help="The inventory of this host's rigs.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a summary for a CI job's page or a pull request.")
]
Workdir = Annotated[Path | None, typer.Option(metavar="DIR", help="Copy the captures and reports here.")]
RigInLab = Annotated[
    str | None, typer.Option(metavar="NAME", help="With --lab: this rig, whichever the scenario names.")
]
Labels = Annotated[list[str] | None, typer.Option(metavar="K=V", help="Label the runs. Repeatable.")]
Vars = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="K=V", help="Set a variable, or choose one value of a matrix. Repeatable."),
]
ScenarioTags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only scenarios with this tag. Repeatable: any of them."),
]
Detach = Annotated[bool, typer.Option("--detach", help="With --server: print the ids and leave.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", min=1, max=1000, help="Local runs at once. Default: the cores."
    ),
]
Image = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Have the rig hold this image first. A local run may name a file."),
]
Sha256 = Annotated[
    str | None, typer.Option("--sha256", metavar="DIGEST", help="The image's digest. A URL needs one.")
]
Build = Annotated[str | None, typer.Option(metavar="ID", help="What reports call the image.")]
CallbackUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="With --server: gets the signed webhooks of the run, or of the suite."),
]
EachRig = Annotated[str | None, typer.Option(metavar="TAG", help="Run once on each rig with this tag.")]
Mockup = Annotated[Path | None, typer.Option(metavar="DIR", help="A recording, such as `record` makes.")]
Substrate = Annotated[
    str | None,
    typer.Option(
        metavar="TIER",
        help="A tier, with the healthy machine that it ships.",
        autocompletion=completing("tiers"),
    ),
]
ModeName = Annotated[str | None, typer.Option("--mode", metavar="MODE", help="The referee's mode.")]
Configs = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="The referee's config, if it has one. Repeatable.")
]
RefereeOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="K=V", help="An option of the referee's profile. K alone means true. Repeatable."),
]

# The access options. A command takes all six, and hands them to `live_target`.
TargetUrl = Annotated[str | None, typer.Option(metavar="URL", help="Live equipment, which is only read.")]
Username = Annotated[str | None, typer.Option(metavar="NAME", help="The login on the target.")]
PasswordEnv = Annotated[
    str | None, typer.Option(metavar="VARIABLE", help="The variable that holds its password.")
]
Insecure = Annotated[bool, typer.Option("--insecure", help="Accept any certificate.")]
Cafile = Annotated[Path | None, typer.Option(metavar="FILE", help="Trust this authority.")]
PinSha256 = Annotated[
    str | None, typer.Option(metavar="DIGEST", help="Trust the certificate with this digest.")
]


class Finished(BaseException):
    """Ends a command with this exit code. It is the only way to exit with 1."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass(frozen=True)
class Plugins:
    given: tuple[str, ...] = ()
    installed: bool = True

    def specs(self) -> list[str]:
        """The plug-ins to load, in order: from our settings, from other tools', and from the command line."""
        from faultwright.plugins.loading import configured_elsewhere
        from faultwright.plugins.spec import split_specs

        configured = os.environ.get(f"{PREFIX}PLUGINS", "")
        if not configured and settings_file():
            from faultwright.config.settings import Settings

            configured = Settings.load().plugins
        return [*split_specs(configured), *configured_elsewhere(), *self.given]

    def catalog(self) -> "Catalog":
        with loading():
            from faultwright.plugins.catalog import Catalog

            return Catalog.load(self.specs(), installed=self.installed)

    def arguments(self) -> list[str]:
        """The options that make another `faultwright` process load the same plug-ins."""
        return [f"--plugin={spec}" for spec in self.given] + ([] if self.installed else ["--no-entry-points"])


def from_flags(model: type[ModelT], flags: Mapping[str, str] | None = None, /, **values: Any) -> ModelT:
    """Build a request. The error for a bad value names its flag, which is the field's name or in `flags`."""
    from pydantic import ValidationError

    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0]).replace("_", "-") if first["loc"] else ""
        flag = flag.removesuffix("s") if flag in ("labels", "events", "outcomes") else flag
        flag = (flags or {}).get(flag, flag)
        problem = "it cannot be empty" if first["input"] == "" else first["msg"].removeprefix("Value error, ")
        problem = "it holds bytes that are not UTF-8" if first["type"] == "string_unicode" else problem
        raise FaultwrightError(f"--{flag}: {problem}" if flag else problem) from None


def live_target(
    target: str | None,
    username: str | None,
    password_env: str | None,
    insecure: bool,
    cafile: Path | None,
    pin_sha256: str | None,
) -> "Target | None":
    """Check the access options against one another. None if there is no `--target`."""
    from faultwright.plugins.authoring import Target

    tls = [insecure, cafile is not None, pin_sha256 is not None]
    if sum(tls) > 1:
        raise FaultwrightError("give only one of --insecure, --cafile and --pin-sha256")
    if (username is None) != (password_env is None):
        raise FaultwrightError("--username and --password-env go together. Give both, or neither")
    if target is not None:
        return Target(target, username, password_env, insecure, cafile, pin_sha256)
    if any(tls) or username is not None:
        raise FaultwrightError("the login and TLS flags are for a live target. Give --target URL too")
    return None


def selection_of(assignments: list[str] | None, tags: list[str] | None = None) -> "Selection":
    """What `--var` and `--tag` say."""
    from faultwright.scenario.selection import Selection
    from faultwright.scenario.template.preamble import checked_tag, checked_value

    variables: dict[str, str] = {}
    for name, sign, value in (each.partition("=") for each in assignments or ()):
        if not (name and sign):
            raise FaultwrightError(f"--var {name + sign + value!r} must look like KEY=VALUE")
        if name in variables:
            raise FaultwrightError(f"--var {name!r} is given twice. Keep one, or list the values in a matrix")
        try:
            variables[name] = checked_value(value)
        except ValueError as error:
            raise FaultwrightError(f"--var {name!r}: {error}") from None
    try:
        return Selection(variables, [*map(checked_tag, tags or ())])
    except ValueError:
        raise FaultwrightError("--tag takes one word. For several tags, repeat the flag") from None


def scenario_files(paths: list[Path]) -> list[Path]:
    """A folder stands for the `.yaml` and `.yml` files in it and below it, except hidden ones."""
    found: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
            found.append(path)
            continue
        inside = []
        for folder, folders, names in os.walk(path, onerror=_unreadable):
            folders[:] = [name for name in folders if not name.startswith(".")]
            inside += [
                Path(folder, n) for n in names if n.lower().endswith((".yaml", ".yml")) and n[0] != "."
            ]
        if not inside:
            raise FaultwrightError(f"{path}: this folder holds no .yaml or .yml file")
        found += sorted(inside)
    return found


def _unreadable(error: OSError) -> None:
    raise error
