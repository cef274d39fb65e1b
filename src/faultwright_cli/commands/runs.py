"""Commands about runs that exist."""

import sys
from typing import Annotated, Literal

import typer

from faultwright.syntax.plain_text import as_unicode, unwrapped
from faultwright_cli.options import (
    AsJson,
    Finished,
    Html,
    Junit,
    Markdown,
    RunId,
    Server,
    Workdir,
    from_flags,
)
from faultwright_cli.output import terminal
from faultwright_cli.signals import interrupts

app = typer.Typer()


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
    label: Annotated[
        list[str] | None, typer.Option(metavar="K[=V]", help="Only runs with this label. Repeatable.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Created since an ISO time, or an age such as 12h.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Created before it.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most runs to list.")] = 50,
) -> None:
    """List runs, newest first."""
    from faultwright_cli import compose
    from faultwright_cli.output import tables

    wanted = tables.run_filter(
        state=state, outcome=outcome, rig=rig, label=label or [], since=since, until=until
    )
    tables.list_runs(compose.open_runs(server), wanted, limit, as_json=as_json)


@app.command()
def show(
    run: RunId,
    server: Server = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    workdir: Workdir = None,
) -> None:
    """Show a run as it stands. `wait` gives its exit code too."""
    from faultwright_cli import compose
    from faultwright_cli.actions.results import Results

    service, results = compose.open_runs(server), Results(as_json, junit, workdir, html, markdown)
    results.add(service, service.run(run))
    results.write_reports()
    raise Finished(2 if results.cut_short else 0)


@app.command()
def wait(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Ids, or the starts of them.")],
    server: Server = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    markdown: Markdown = None,
    workdir: Workdir = None,
) -> None:
    """Follow runs to their end, and exit as `run` would. An interrupt leaves them running."""
    from faultwright_cli import compose
    from faultwright_cli.actions.follow import Follower
    from faultwright_cli.actions.results import Results

    service, results = compose.open_runs(server), Results(as_json, junit, workdir, html, markdown)
    found = list({run.id: run for run in map(service.run, runs)}.values())
    for run in found:
        if run.waiting_for:
            terminal.err(f"run {run.id} is waiting for {run.waiting_for}")
    follower = Follower(service, cancels=False)
    with interrupts.deferred(), results.reporting():
        results.follow(service, follower, found, "wait")
    raise Finished(results.close())


@app.command()
def cancel(run: RunId, server: Server = None, as_json: AsJson = False) -> None:
    """Stop a run. It restores its substrate and ends incomplete."""
    from faultwright_cli import compose

    found = compose.open_runs(server).cancel(run)
    if as_json:
        terminal.out(found.model_dump_json(ensure_ascii=True))
    if found.state == "finished":
        words = f"has finished: {found.outcome}"
    else:
        words = f"is cancelled, and ends after {found.waiting_for or 'its restore'}"
    terminal.write(sys.stderr if as_json else sys.stdout, f"run {found.id} {words}")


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
    from faultwright_cli import compose

    found = compose.open_runs(server).decide(run, decision, note and as_unicode(note))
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
    from faultwright_cli import compose
    from faultwright_cli.actions.results import Results

    asked = from_flags(
        RulingRequest,
        ruling=ruling.replace("-", "_"),
        reason=unwrapped(reason),
        phase=phase,
        case=case,
    )
    service = compose.open_runs(server)
    Results(as_json).add(service, service.adjudicate(run, asked))
