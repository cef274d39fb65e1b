"""Commands that take a substrate from their flags, and need no scenario."""

import os
from pathlib import Path
from typing import Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright_cli.options import (
    AsJson,
    Cafile,
    Configs,
    Detach,
    Finished,
    Html,
    Insecure,
    Junit,
    Lab,
    Labels,
    Markdown,
    Mockup,
    ModeName,
    PasswordEnv,
    PinSha256,
    RefereeOptions,
    RigInLab,
    Server,
    Substrate,
    TargetUrl,
    Username,
    Vars,
    Workdir,
    completing,
    live_target,
    selection_of,
)

app = typer.Typer()


@app.command()
def grade(
    context: typer.Context,
    referee: Annotated[
        str,
        typer.Argument(
            metavar="REFEREE",
            help="A name that `list` shows, or a .toml profile.",
            autocompletion=completing("referees"),
        ),
    ],
    target: TargetUrl = None,
    mockup: Mockup = None,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="A rig, with --lab or --server.")] = None,
    substrate: Substrate = None,
    config: Configs = None,
    mode: ModeName = None,
    option: RefereeOptions = None,
    arm: Annotated[
        list[str] | None, typer.Option(metavar="NAME=EXECUTABLE", help="A build to grade. Repeatable.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VERB",
            help="A fault to try. Default: all that fit. Repeatable.",
            autocompletion=completing("verbs"),
        ),
    ] = None,
    entity: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="The entities to fault. Default: all. Repeatable."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Fault only this many of the entities.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the sweep in this new file.")
    ] = None,
    username: Username = None,
    password_env: PasswordEnv = None,
    insecure: Insecure = False,
    cafile: Cafile = None,
    pin_sha256: PinSha256 = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    workdir: Workdir = None,
    label: Labels = None,
    lab: Lab = None,
    server: Server = None,
    detach: Detach = False,
) -> None:
    """Find the faults that a monitor misses: write a sweep, and run it.

    With no substrate named, it uses the healthy machine that the referee's vertical ships.
    """
    from faultwright.config.settings import Settings
    from faultwright.plugins.authoring import SubstrateRequest
    from faultwright_cli.actions.authoring.drafting.referee import NamedReferee
    from faultwright_cli.actions.authoring.grade import GradeFlags, prepare
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.run import RunCommand, chosen_server, run_options

    if save and os.path.realpath(save) in map(os.path.realpath, filter(None, (junit, html))):
        raise FaultwrightError(f"--save and a report both name {save}. Give each its own file")
    results, settings = Results(as_json, junit, workdir, html, markdown), Settings.load()
    server = chosen_server(settings, server, lab, detach=detach)
    options = run_options(label or [], hold=os.environ.get("FAULTWRIGHT_HOLD"))
    live = live_target(target, username, password_env, insecure, cafile, pin_sha256)
    flags = GradeFlags(
        substrate=SubstrateRequest(tier=substrate, target=live, mockup=mockup),
        rig=rig,
        lab=lab,
        server=server,
        mode=mode,
        configs=config or (),
        options=option or (),
        arms=arm or (),
        faults=fault or (),
        entities=entity or (),
        sample=sample,
        save=save,
    )
    named = NamedReferee.find(context.obj, referee)
    command = RunCommand(settings, named.plugins, [prepare(named, flags)], options, None, results)
    raise Finished(command.start(server, lab, None, detach=detach))


@app.command()
def entities(
    context: typer.Context,
    scenario: Annotated[
        Path | None, typer.Argument(metavar="SCENARIO", help="The scenario whose substrate to read.")
    ] = None,
    target: TargetUrl = None,
    mockup: Mockup = None,
    substrate: Substrate = None,
    as_json: AsJson = False,
    username: Username = None,
    password_env: PasswordEnv = None,
    insecure: Insecure = False,
    cafile: Cafile = None,
    pin_sha256: PinSha256 = None,
    lab: Lab = None,
    rig: RigInLab = None,
    var: Vars = None,
) -> None:
    """List what a scenario can name on a substrate, and the verbs that fit. It injects nothing."""
    from faultwright.plugins.authoring import SubstrateRequest
    from faultwright_cli.actions.authoring import entities as action

    live = live_target(target, username, password_env, insecure, cafile, pin_sha256)
    request = SubstrateRequest(tier=substrate, target=live, mockup=mockup)
    if (scenario is None) == (request == SubstrateRequest()):
        raise FaultwrightError("give one of SCENARIO, --target URL, --mockup DIR and --substrate TIER")
    if (lab or rig) and not scenario:
        raise FaultwrightError("--lab and --rig are for a SCENARIO that runs on a rig")
    if var and not scenario:
        raise FaultwrightError("--var is for a SCENARIO that has variables")
    catalog = context.obj.catalog()
    if scenario:
        sources = action.from_scenario(catalog, scenario, selection_of(var), lab, rig)
    else:
        sources = [(action.from_flags(catalog, request), [])]
    action.show_each(catalog, sources, as_json=as_json)
