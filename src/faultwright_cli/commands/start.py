"""Commands that start runs, and resume interrupted ones."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from faultwright.errors import FaultwrightError
from faultwright_cli.options import (
    AsJson,
    Build,
    CallbackUrl,
    Detach,
    EachRig,
    Finished,
    Html,
    Image,
    Jobs,
    Junit,
    Lab,
    Labels,
    Markdown,
    Paths,
    RunId,
    ScenarioTags,
    Server,
    Sha256,
    Vars,
    Workdir,
    scenario_files,
    selection_of,
)
from faultwright_cli.signals import interrupts

app = typer.Typer()


@app.command()
def run(
    context: typer.Context,
    paths: Paths,
    var: Vars = None,
    tag: ScenarioTags = None,
    lab: Lab = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    server: Server = None,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="Run on this rig.")] = None,
    each_rig: EachRig = None,
    image: Image = None,
    sha256: Sha256 = None,
    build: Build = None,
    priority: Annotated[int, typer.Option(metavar="N", help="Higher goes first in a rig's queue.")] = 0,
    label: Labels = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Judge against this run's healthy capture, or `last-passed`."),
    ] = None,
    on_unanswered: Annotated[
        Literal["wait", "incomplete"] | None,
        typer.Option(
            help="Whether a run may wait for a person. Default: wait, unless local with no terminal."
        ),
    ] = None,
    on_mismatch: Annotated[
        Literal["continue", "stop", "ask"] | None,
        typer.Option(help="What follows a mismatch. `ask` keeps the rig as it is. Default: the scenario's."),
    ] = None,
    jobs: Jobs = None,
    detach: Detach = False,
    callback_url: CallbackUrl = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", "--suite-name", metavar="NAME", help="The suite's name. Default: the folder's."
        ),
    ] = None,
    idempotency_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="With --server: a repeat with this key starts nothing new."),
    ] = None,
) -> None:
    """Run scenarios, here or on a service. Several runs are one suite, with their highest exit code."""
    from faultwright.config.settings import Settings
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.run import RunCommand, checked_key, chosen_server, run_options
    from faultwright_cli.actions.submit import Grouping
    from faultwright_cli.options.image import image_of

    results = Results(as_json, junit, workdir, html, markdown)
    if rig and each_rig:
        raise FaultwrightError("give either --rig or --each-rig")
    settings = Settings.load()
    server = chosen_server(settings, server, lab, detach=detach, callback_url=callback_url)
    options = run_options(
        label or [],
        rig=rig,
        priority=priority,
        baseline=baseline,
        on_unanswered=on_unanswered,
        on_mismatch=on_mismatch,
        callback_url=callback_url,
        image=image_of(image, sha256, build, local=not server),
        hold=os.environ.get("FAULTWRIGHT_HOLD"),
    )
    selection = selection_of(var, tag)
    files, grouping, key = scenario_files(paths), Grouping.of(paths, name), checked_key(idempotency_key)
    command = RunCommand(settings, context.obj, files, options, each_rig, results, selection, grouping, key)
    if key and not server:
        raise FaultwrightError(
            "--idempotency-key needs --server. A local run that died goes on with `resume`"
        )
    raise Finished(command.start(server, lab, jobs, detach=detach))


@app.command()
def rerun(
    context: typer.Context,
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A finished suite's id, or the start of it.")],
    failed: Annotated[bool, typer.Option("--failed", help="Only the runs that did not pass.")] = False,
    lab: Lab = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    server: Server = None,
    image: Image = None,
    sha256: Sha256 = None,
    build: Build = None,
    label: Labels = None,
    jobs: Jobs = None,
    callback_url: CallbackUrl = None,
    detach: Annotated[bool, typer.Option("--detach", help="With --server: print its id and leave.")] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A repeat with this key starts nothing new.")
    ] = None,
) -> None:
    """Run a suite again from its stored inputs, as a new suite. The first result stays, and is shown."""
    from faultwright.config.settings import Settings
    from faultwright.records.suite_requests import RerunRequest
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.run import checked_key, chosen_server, run_options
    from faultwright_cli.actions.suites.rerun import RerunCommand
    from faultwright_cli.options.image import image_of

    results, settings = Results(as_json, junit, workdir, html, markdown, whole_suites=True), Settings.load()
    server = chosen_server(settings, server, lab, detach=detach, callback_url=callback_url)
    options = run_options(label or [], hold=os.environ.get("FAULTWRIGHT_HOLD"), callback_url=callback_url)
    asked = RerunRequest(
        failed=failed,
        labels=options.labels,
        hold=options.hold,
        callback_url=options.callback_url,
        image=image_of(image, sha256, build, local=not server),
    )
    command = RerunCommand(settings, context.obj, suite, asked, checked_key(idempotency_key), results)
    raise Finished(command.on_service(server, detach=detach) if server else command.locally(lab, jobs))


@app.command()
def resume(
    context: typer.Context,
    run: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN|SUITE", help="The command's suite, or any of its runs. Default: every command."
        ),
    ] = None,
    lab: Annotated[Path | None, typer.Option(metavar="FILE", help="The inventory, if it has moved.")] = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Finish interrupted `run` commands, and report all of their runs."""
    # Faults may be standing already, so even a signal during the imports must lead to their restore.
    with interrupts.deferred():
        from faultwright_cli.actions.results import Results
        from faultwright_cli.actions.resume import resume_runs

        raise Finished(resume_runs(context.obj, run, lab, Results(as_json, junit, workdir, html, markdown)))


@app.command()
def rejudge(
    context: typer.Context,
    run: RunId,
    edited: Annotated[
        Path | None, typer.Argument(metavar="[SCENARIO]", help="Default: the run's own.")
    ] = None,
    scenario: Annotated[Path | None, typer.Option(metavar="FILE", help="The same, as an option.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Label the new run.")] = None,
    server: Server = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Grade a stored run's captures again, as a new run. No rig is touched."""
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.run import rejudge_run, run_options

    if edited and scenario:
        raise FaultwrightError("give the scenario once")
    results, options = Results(as_json, junit, workdir, html, markdown), run_options(label or [])
    raise Finished(rejudge_run(context.obj, run, edited or scenario, server, options, results))
