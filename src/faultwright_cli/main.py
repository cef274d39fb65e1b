"""The `faultwright` command. It exits 1 only when a verdict disagreed. Its own errors exit 2."""

import atexit
import gc
import logging
import os
from typing import Annotated

import typer

from faultwright import __version__
from faultwright.config.locate import settings_file
from faultwright.errors import FaultwrightError, explain
from faultwright_cli.commands import (
    admin,
    authoring,
    demo,
    grading,
    history,
    output,
    recording,
    runs,
    scenarios,
    service,
    start,
    steering,
)
from faultwright_cli.commands.lab import hosts, rigs
from faultwright_cli.options import Finished, Plugins
from faultwright_cli.output import logs, streams, terminal
from faultwright_cli.output.help import use_plain_help
from faultwright_cli.signals import interrupts

app = typer.Typer(
    help="Inject faults, take captures, and check that the referee reached the verdict it should have.\n\n"
    "Exit codes: 0 every expectation held, 1 a verdict disagreed, 2 nothing was proved.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    grading,
    recording,
    scenarios,
    authoring,
    start,
    runs,
    steering,
    output,
    history,
    demo,
    service,
):
    app.add_typer(group.app)
app.add_typer(rigs.app, name="rigs")
app.add_typer(hosts.app, name="hosts")
app.add_typer(admin.tokens, name="token")
app.add_typer(admin.webhooks, name="webhooks")
app.add_typer(admin.schedules, name="schedule")
use_plain_help(app)


def _version(asked: bool) -> None:
    if asked:
        terminal.out(f"faultwright {__version__}")
        raise Finished(0)


@app.callback()
def _options(
    context: typer.Context,
    plugin: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Load a module, module:name, file.py or referee.toml. Repeatable."),
    ] = None,
    no_entry_points: Annotated[
        bool, typer.Option("--no-entry-points", help="Ignore installed verticals.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand in ("up", "worker", "serve"):
        interrupts.count_hangups()  # A reload may be asked for while they are still starting.
    if settings_file():
        from faultwright.config.settings import Settings

        Settings.file().export()
    context.obj = Plugins(tuple(plugin or ()), installed=not no_entry_points)


def main() -> None:
    # Collect garbage less often: imports make many objects that would otherwise be scanned repeatedly.
    gc.set_threshold(50_000)
    # Pydantic would read every installed package's entry points, and its plug-ins would see secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    status = 2
    streams.install()
    try:
        interrupts.install()
        logs.install()
        verdict = _status()
        # Everything is stored and every child has ended. Skip the interpreter's slow shutdown.
        atexit._run_exitfuncs()
        if cause := streams.flush_output(patient=not interrupts.received):
            terminal.err(f"faultwright: standard output was not written in full: {cause}")
            verdict = 2
        streams.flush_errors(patient=not interrupts.received)
        status = verdict
    finally:
        os._exit(status)


def _status() -> int:
    try:
        app(prog_name="faultwright")
    except Finished as finished:
        return finished.status
    except SystemExit as leaving:
        return 2 if leaving.code else 0
    except FaultwrightError as error:
        terminal.error(error)
    except OSError as error:
        terminal.err(
            f"faultwright: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
        )
    except KeyboardInterrupt:
        pass
    except BaseException as error:
        if os.environ.get("FAULTWRIGHT_DEBUG"):
            logging.getLogger("faultwright").critical("Internal error", exc_info=True)
        terminal.err(f"faultwright: internal error: {explain(error)}. FAULTWRIGHT_DEBUG=1 shows where")
    return 2
