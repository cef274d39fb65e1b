"""Commands about lab hosts."""

from typing import TYPE_CHECKING, Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright.syntax.plain_text import as_unicode
from faultwright_cli.options import AsJson, Server, from_flags

if TYPE_CHECKING:
    from faultwright.client import Client
    from faultwright.service.lab.host_upkeep import HostUpkeep

app = typer.Typer(invoke_without_command=True)
HostName = Annotated[str, typer.Argument(metavar="HOST")]

_LONGEST_WAIT = "24h"


def _hosts(context: typer.Context, server: str | None) -> "HostUpkeep | Client":
    """`--server` may stand before or after the subcommand."""
    from faultwright_cli import connect

    return connect.open_hosts(server or (context.parent.params.get("server") if context.parent else None))


@app.callback()
def hosts(context: typer.Context, server: Server = None, as_json: AsJson = False) -> None:
    """List, drain and remove lab hosts."""
    if context.invoked_subcommand is None:
        list_hosts(context, server, as_json)


@app.command("list")
def list_hosts(context: typer.Context, server: Server = None, as_json: AsJson = False) -> None:
    """Show each lab host with its state, its rigs and its live runs."""
    from faultwright_cli.output.hosts import show_hosts

    show_hosts(_hosts(context, server).hosts(), as_json=as_json)


@app.command()
def drain(
    context: typer.Context,
    host: HostName,
    reason: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once it has no live runs and no holds.")
    ] = False,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="TIME", help=f"End --wait after this long. Default: {_LONGEST_WAIT}."),
    ] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Have a host finish what it has, and take nothing new."""
    from faultwright.records.hosts import DrainRequest
    from faultwright.syntax.fields import parse_duration
    from faultwright.system.clock import Clock
    from faultwright_cli.actions.lab.drain import wait_until_idle
    from faultwright_cli.output import terminal
    from faultwright_cli.output.hosts import show_hosts

    if timeout is not None and not wait:
        raise FaultwrightError("--timeout limits --wait, which is not given")
    try:
        seconds = parse_duration(_LONGEST_WAIT if timeout is None else timeout)
    except ValueError as error:
        raise FaultwrightError(f"--timeout: {error}") from None
    asked = from_flags(DrainRequest, reason=reason and as_unicode(reason))
    service = _hosts(context, server)
    drained = service.drain(host, asked.reason)
    if wait:
        drained = wait_until_idle(drained, service.hosts, seconds, Clock(), terminal.err)
    show_hosts([drained], as_json=as_json)


@app.command()
def undrain(context: typer.Context, host: HostName, server: Server = None, as_json: AsJson = False) -> None:
    """Let a drained host take runs again."""
    from faultwright_cli.output.hosts import show_hosts

    show_hosts([_hosts(context, server).undrain(host)], as_json=as_json)


@app.command()
def remove(context: typer.Context, host: HostName, server: Server = None) -> None:
    """Forget a host that is gone for good, and retire its rigs."""
    from faultwright_cli.output import terminal

    _hosts(context, server).remove_host(host)
    terminal.err(f"Host {host} is removed. Its rigs are retired, and keep any quarantine.")
