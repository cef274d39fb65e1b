"""Commands about rigs."""

from typing import TYPE_CHECKING, Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright.syntax.plain_text import as_unicode
from faultwright_cli.options import AsJson, Finished, Server

if TYPE_CHECKING:
    from faultwright.protocol.rig_service import RigService
    from faultwright.records.lab import Rig

app = typer.Typer(invoke_without_command=True)
RigName = Annotated[str, typer.Argument(metavar="RIG")]


def _server(context: typer.Context, server: str | None) -> str | None:
    """`--server` may stand before or after the subcommand."""
    return server or (context.parent.params.get("server") if context.parent else None)


def _rigs(context: typer.Context, server: str | None) -> "RigService":
    from faultwright_cli import connect

    return connect.open_rigs(_server(context, server))


def _show_changed(rig: "Rig", as_json: bool) -> None:
    from faultwright_cli.output import tables, terminal

    tables.list_rigs([rig], as_json=as_json)
    if rig.mirrored is False:
        terminal.err(
            f"Host {rig.host} has not confirmed this. Until it does, runs from other state folders on its "
            "machine do not know of it. Is its worker running, and of this release?"
        )


@app.callback()
def rigs(context: typer.Context, server: Server = None, as_json: AsJson = False) -> None:
    """List, quarantine, release and hold rigs."""
    if context.invoked_subcommand is None:
        list_rigs(context, server, as_json)


@app.command("list")
def list_rigs(context: typer.Context, server: Server = None, as_json: AsJson = False) -> None:
    """Show each rig with its state and its queue."""
    from faultwright_cli.output import tables

    tables.list_rigs(_rigs(context, server).rigs(), as_json=as_json)


@app.command()
def quarantine(
    context: typer.Context,
    rig: RigName,
    reason: Annotated[str, typer.Option(metavar="TEXT")] = "no reason was given",
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Start no further run on a rig. One that has it goes on."""
    _show_changed(_rigs(context, server).quarantine(rig, as_unicode(reason)), as_json)


@app.command()
def release(context: typer.Context, rig: RigName, server: Server = None, as_json: AsJson = False) -> None:
    """Vouch for a rig: lift its quarantine and any hold."""
    _show_changed(_rigs(context, server).release(rig), as_json)


@app.command()
def hold(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="RIG -- COMMAND", help="With --tag, leave out RIG.")],
    tag: Annotated[
        list[str] | None,
        typer.Option(
            "--tag",
            metavar="TAG",
            help="In place of RIG: the first free rig with every such tag. FAULTWRIGHT_RIG names it.",
        ),
    ] = None,
    wait: Annotated[
        str, typer.Option(metavar="TIME", help="How long to wait for the rig. With 0, it must be free.")
    ] = "24h",
    expires: Annotated[
        str, typer.Option(metavar="TIME", help="How long the hold outlives this process.")
    ] = "1h",
    server: Server = None,
) -> None:
    """Keep a rig for a command, and for the runs that the command starts. Exits as the command does."""
    from faultwright_cli.actions.lab.hold import run_holding

    if not 1 <= (seconds := _seconds("--expires", expires)) <= 30 * 86400:
        raise FaultwrightError("--expires: it must be at least 1s, and at most 30d")
    tags, longest = [*map(as_unicode, tag or ())], _seconds("--wait", wait)
    rig, command = (None, words) if tags else (as_unicode(words[0]), words[1:])
    if not command or rig == "" or "" in tags:
        raise FaultwrightError("give a rig or --tag, and then a command: rigs hold sled-7 -- ./flash.sh")
    service, server = _rigs(context, server), _server(context, server)
    raise Finished(run_holding(service, server, command, rig=rig, tags=tags, seconds=seconds, wait=longest))


def _seconds(flag: str, text: str) -> float:
    from faultwright.syntax.fields import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise FaultwrightError(f"{flag}: {error}") from None
