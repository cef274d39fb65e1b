"""Commands about runs that exist."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from faultwright.errors import FaultwrightError
from faultwright.syntax.plain_text import as_unicode, unwrapped
from faultwright.wording import count
from faultwright_cli.options import (
    AsJson,
    Finished,
    Html,
    Junit,
    Markdown,
    RunId,
    RunOrSuiteId,
    Server,
    Workdir,
    from_flags,
)
from faultwright_cli.output import terminal

app = typer.Typer()

Search = Annotated[
    str | None, typer.Option(metavar="WORDS", help="Only those whose name, reason or labels have these.")
]


def _named(server: str | None) -> str | None:
    from faultwright.config.settings import Settings

    return server or Settings.load().server


@app.command()
def runs(
    server: Server = None,
    as_json: AsJson = False,
    state: Annotated[
        Literal["queued", "running", "waiting", "finished"] | None,
        typer.Option(help="Only runs in this state."),
    ] = None,
    outcome: Annotated[
        Literal["passed", "failed", "incomplete"] | None, typer.Option(help="Only runs that ended so.")
    ] = None,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs on this rig.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Only runs of the scenario with this name.")
    ] = None,
    suite: Annotated[str | None, typer.Option(metavar="ID", help="Only the runs of this suite.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="K[=V]", help="Only runs with this label. Repeatable.")
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="ID", help="Only those given this build, or this digest.")
    ] = None,
    search: Search = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Created since an ISO time, or an age such as 12h.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Created before it.")] = None,
    finished_since: Annotated[str | None, typer.Option(metavar="WHEN", help="Finished since then.")] = None,
    finished_until: Annotated[str | None, typer.Option(metavar="WHEN", help="Finished before it.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most runs to list.")] = 50,
) -> None:
    """List runs, newest first."""
    from faultwright_cli import connect
    from faultwright_cli.output import tables

    times = {
        "since": since,
        "until": until,
        "finished_since": finished_since,
        "finished_until": finished_until,
    }
    wanted = tables.run_filter(
        times,
        state=state,
        outcome=outcome,
        rig=rig,
        name=name,
        suite=suite,
        label=label or [],
        build=build,
        search=search,
    )
    tables.list_runs(connect.open_runs(server), wanted, limit, as_json=as_json)


@app.command()
def suites(
    server: Server = None,
    as_json: AsJson = False,
    ids: Annotated[bool, typer.Option("--ids", help="Print only the ids. Exit 2 if there is none.")] = False,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Only suites of this name.")
    ] = None,
    state: Annotated[
        Literal["queued", "running", "waiting", "finished"] | None,
        typer.Option(help="Only suites in this state."),
    ] = None,
    outcome: Annotated[
        Literal["passed", "failed", "incomplete"] | None, typer.Option(help="Only suites that ended so.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="K[=V]", help="Only suites with this label. Repeatable.")
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="ID", help="Only those given this build, or this digest.")
    ] = None,
    search: Search = None,
    reruns: Annotated[bool, typer.Option(help="Whether reruns are listed too.")] = True,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most suites to list.")] = 50,
) -> None:
    """List suites, newest first. Last night's: --name NAME --no-reruns --limit 1 --ids"""
    from faultwright.records.suite_requests import SuiteFilter
    from faultwright_cli import connect
    from faultwright_cli.output import tables

    if ids and as_json:
        raise FaultwrightError("give either --ids or --json")
    wanted = from_flags(
        SuiteFilter, name=name, state=state, outcome=outcome, label=label or [], build=build, search=search
    )
    _, service = connect.open_runs_and_suites(server)
    tables.list_suites(
        service, wanted, limit, reruns=reruns, form="json" if as_json else "ids" if ids else "table"
    )


@app.command()
def show(
    run: RunOrSuiteId,
    server: Server = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    workdir: Workdir = None,
) -> None:
    """Show a run or a suite as it stands. `wait` gives its exit code too."""
    from faultwright.records.suite import is_suite_id
    from faultwright_cli import connect
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.suites.stored import show_suite

    service, suites = connect.open_runs_and_suites(server)
    results = Results(as_json, junit, workdir, html, markdown, server=_named(server))
    if is_suite_id(run):
        show_suite(service, suites, suites.suite(run), results)
    else:
        results.add(service, service.run(run))
        results.write_reports()
    raise Finished(2 if results.cut_short else 0)


@app.command()
def evidence(
    run: RunId,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(metavar="GLOB", help="Only these files or folders, such as collected or '*.log'."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "--save", metavar="DIR", help="Save the files into this folder.")
    ] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """List a run's evidence, and save it: captures, reports, commands' output and what was collected."""
    from faultwright_cli import connect
    from faultwright_cli.output.evidence import chosen, list_files, save

    service = connect.open_runs(server)
    found = service.run(run)
    files = chosen(found, patterns or ())
    list_files(files, as_json=as_json)
    if out:
        save(service, found.id, files, out)
        terminal.err(f"Saved {count(len(files), 'file')} in {out}")
    if found.state != "finished":
        terminal.err(f"Run {found.id} has not finished, so there may be more.")


@app.command()
def wait(
    runs: Annotated[list[str], typer.Argument(metavar="RUN|SUITE", help="Ids, or the starts of them.")],
    server: Server = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    workdir: Workdir = None,
) -> None:
    """Follow runs or suites to their end, and exit as `run` would. An interrupt leaves them running."""
    from faultwright_cli import connect
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.suites.stored import wait_for

    service, suites = connect.open_runs_and_suites(server)
    results = Results(as_json, junit, workdir, html, markdown, whole_suites=True, server=_named(server))
    raise Finished(wait_for(service, suites, runs, results))


@app.command()
def cancel(
    run: RunOrSuiteId,
    server: Server = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Stop a run, or every run of a suite. Each restores its substrate and ends incomplete."""
    from faultwright.records.suite import is_suite_id
    from faultwright_cli import connect
    from faultwright_cli.actions.results import Results
    from faultwright_cli.actions.suites.stored import show_suite

    service, suites = connect.open_runs_and_suites(server)
    results = Results(as_json, junit, None, html, markdown, server=_named(server))
    if is_suite_id(run):
        show_suite(service, suites, suite := suites.cancel_suite(run), results)
        if not suite.outcome:
            words = f"is cancelled, and ends once its runs are restored: faultwright wait {suite.id}"
            terminal.write(results.console, f"suite {suite.id} {words}")
    else:
        found = service.cancel(run)
        if as_json:
            terminal.out(found.model_dump_json(ensure_ascii=True))
        if found.state == "finished":
            words = f"has finished: {found.outcome}"
        else:
            words = f"is cancelled, and ends after {found.waiting_for or 'its restore'}"
        terminal.write(results.console, f"run {found.id} {words}")
        results.collect(service, found)
        results.write_reports()
    raise Finished(2 if results.cut_short else 0)


@app.command()
def decide(
    run: RunId,
    decision: Annotated[
        Literal["landed", "not_landed", "continue", "abort"],
        typer.Argument(metavar="DECISION", help="One that the run offers."),
    ],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Answer a waiting run."""
    from faultwright_cli import connect

    found = connect.open_runs(server).decide(run, decision, note and as_unicode(note))
    terminal.out(
        found.model_dump_json(ensure_ascii=True) if as_json else f"run {found.id}: recorded {decision}"
    )


@app.command()
def adjudicate(
    run: RunId,
    ruling: Annotated[
        Literal["real", "false_positive", "false-positive"],
        typer.Argument(metavar="real|false_positive", help="Your ruling."),
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")],
    phase: Annotated[
        int | None, typer.Option(metavar="N", help="Which mismatch, if there are several.")
    ] = None,
    case: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A sweep's case, such as 'remove FAN0'.")
    ] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Record your ruling on a mismatch. It stands beside the outcome, which never changes."""
    from faultwright.records.requests import RulingRequest
    from faultwright_cli import connect
    from faultwright_cli.actions.results import Results

    asked = from_flags(
        RulingRequest,
        ruling=ruling.replace("-", "_"),
        reason=unwrapped(reason),
        phase=phase,
        case=case,
    )
    service = connect.open_runs(server)
    Results(as_json, server=_named(server)).add(service, service.adjudicate(run, asked))
