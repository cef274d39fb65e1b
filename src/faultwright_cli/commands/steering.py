"""Commands that change the course of a live run."""

from typing import Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright.wording import count
from faultwright_cli.options import AsJson, RunId, RunOrSuiteId, Server
from faultwright_cli.output import terminal

app = typer.Typer()


@app.command()
def pause(
    run: RunId,
    length: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="How long the pause may last, up to 24h.")
    ] = "2h",
    wait: Annotated[bool, typer.Option(help="Whether to return only once the run stands still.")] = True,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Hold a run before its next step, with its faults in place and its rig kept.

    Repeat it for more time. A pause that runs out stops the run: the rig is restored and quarantined.
    """
    from faultwright.syntax.fields import parse_duration
    from faultwright_cli import connect
    from faultwright_cli.actions.pausing import describe, until_held

    try:
        seconds = parse_duration(length)
    except ValueError as error:
        raise FaultwrightError(f"--for: {error}") from None
    service = connect.open_runs(server)
    found = service.pause(run, seconds)
    found = until_held(service, found, seconds) if wait else found
    terminal.out(*([found.model_dump_json(ensure_ascii=True)] if as_json else describe(found)))


@app.command()
def unpause(run: RunId, server: Server = None, as_json: AsJson = False) -> None:
    """Let a paused run go on. Its faults are probed again first."""
    from faultwright_cli import connect

    found = connect.open_runs(server).unpause(run)
    words = "goes on once it has a decision" if found.question else "goes on"
    terminal.out(found.model_dump_json(ensure_ascii=True) if as_json else f"run {found.id} {words}")


# Otherwise a negative number would be taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def priority(
    run: RunOrSuiteId,
    priority: Annotated[
        int,
        typer.Argument(
            metavar="N", min=-1_000_000, max=1_000_000, help="Higher goes first. A run starts with 0."
        ),
    ],
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Change the place of a queued run, or of each queued run of a suite."""
    from faultwright.records.run import Run
    from faultwright.records.suite import Suite, is_suite_id
    from faultwright_cli import connect

    service, suites = connect.open_runs_and_suites(server)
    found: Run | Suite
    if is_suite_id(run):
        found = suites.prioritize_suite(run, priority)
        changed = sum(each.priority == priority for each in found.runs)
        words = f"suite {found.id} has {count(changed, 'run')} of priority {priority}"
    else:
        found = service.prioritize(run, priority)
        words = f"run {found.id} has priority {priority}"
    terminal.out(found.model_dump_json(ensure_ascii=True) if as_json else words)
