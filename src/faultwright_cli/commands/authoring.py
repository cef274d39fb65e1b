"""Commands for writing scenarios."""

import io
import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import count
from faultwright_cli.options import (
    Cafile,
    Configs,
    Finished,
    Insecure,
    Mockup,
    ModeName,
    PasswordEnv,
    Paths,
    PinSha256,
    RefereeOptions,
    ScenarioTags,
    TargetUrl,
    Username,
    Vars,
    completing,
    live_target,
    scenario_files,
    selection_of,
)
from faultwright_cli.output import terminal

app = typer.Typer()


@app.command()
def lint(
    context: typer.Context,
    paths: Paths,
    var: Vars = None,
    tag: ScenarioTags = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, one finding a line.")] = False,
) -> None:
    """Find the ways in which scenarios could pass and prove nothing. Exits 1 on an error."""
    from faultwright.scenario.lint import Remark, lint_selected
    from faultwright.scenario.selection import select

    catalog, status, linted = context.obj.catalog(), 0, 0
    tally: Counter[str] = Counter()
    said: set[Remark] = set()
    for selected in select(scenario_files(paths), selection_of(var, tag), terminal.err):
        try:
            remarks = lint_selected(selected, catalog)
        except FaultwrightError as error:
            terminal.err(str(error))
            status = 2
            continue
        linted += 1
        # Many scenarios may include one file.
        fresh = [each for each in remarks if each not in said]
        said.update(fresh)
        for remark in fresh:
            if as_json:
                terminal.out(json.dumps(asdict(remark) | {"file": as_unicode(remark.file)}))
            else:
                terminal.out(*remark.lines())
            tally[remark.severity] += 1
            status = max(status, int(remark.fails(strict=strict)))
    if linted and not as_json:
        found = f"{count(tally['error'], 'error')}, {count(tally['warning'], 'warning')}"
        terminal.out(f"{count(linted, 'file')}: {found}")
    raise Finished(status)


@app.command()
def scaffold(
    context: typer.Context,
    config: Configs = None,
    more: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", hidden=True, help="More configs.")
    ] = None,
    target: TargetUrl = None,
    mockup: Mockup = None,
    referee: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A referee, or a .toml profile. Default: the vertical's.",
            autocompletion=completing("referees"),
        ),
    ] = None,
    option: RefereeOptions = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Write a sweep in place of phases.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file. Default: standard output.")
    ] = None,
    mode: ModeName = None,
    username: Username = None,
    password_env: PasswordEnv = None,
    insecure: Insecure = False,
    cafile: Cafile = None,
    pin_sha256: PinSha256 = None,
    vertical: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one writes it, if several can.")
    ] = None,
) -> None:
    """Write a scenario or sweep that runs, from a live target, a mockup or the referee's config."""
    from faultwright.plugins.authoring import SubstrateRequest
    from faultwright_cli.actions.authoring import scaffold as action
    from faultwright_cli.actions.authoring.drafting.draft import refuse_existing, write_new

    live = live_target(target, username, password_env, insecure, cafile, pin_sha256)
    if out:
        refuse_existing(out)
    if more and not config:
        raise FaultwrightError(f"{more[0]} needs its flag, such as --config or --mockup")
    flags = action.ScaffoldFlags(
        substrate=SubstrateRequest(target=live, mockup=mockup),
        configs=[*(config or ()), *(more or ())],
        referee=referee,
        mode=mode,
        options=option or (),
        vertical=vertical,
        sweep=sweep,
        out=out,
    )
    text = action.scaffold(context.obj, flags)
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # A scenario is UTF-8 in any locale.
        terminal.out(*text.removesuffix("\n").split("\n"))
        return
    write_new(out, text)
    terminal.err(f"wrote {out}")


@app.command()
def schema(context: typer.Context) -> None:
    """Print the JSON Schema of scenarios, for editors. It includes the loaded verticals."""
    from faultwright.scenario.json_schema import scenario_schema

    terminal.out(*json.dumps(scenario_schema(context.obj.catalog()), indent=2).split("\n"))
