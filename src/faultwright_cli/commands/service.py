"""The commands that start the service and its lab hosts, and sign in to its console."""

from typing import Annotated

import typer

from faultwright_cli.options import Lab, Server

app = typer.Typer()

_API_PORT = 8765


def _port(purpose: str) -> object:
    return typer.Option(metavar="N", min=0, max=65535, help=f"The port of {purpose}. 0 picks a free one.")


@app.command()
def up(
    context: typer.Context,
    port: Annotated[int, _port("the API")] = _API_PORT,
    temporal_port: Annotated[int, _port("Temporal")] = 7233,
    ui_port: Annotated[int, _port("the Temporal UI")] = 8233,
    lab: Lab = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Run no lab host.")] = False,
) -> None:
    """Start the whole service on loopback.

    That is Temporal with its UI, the API and a lab host. SIGHUP reloads the inventory.
    """
    from faultwright_cli.stacks.up import Ports, run_up

    run_up(context.obj, Ports(port, temporal_port, ui_port), lab, worker=not no_worker)


@app.command()
def worker(context: typer.Context, lab: Lab = None, server: Server = None) -> None:
    """Serve as a lab host of a service.

    SIGHUP reloads the inventory. SIGTERM lets the steps in hand finish.
    """
    from faultwright_cli.stacks.worker import run_worker

    run_worker(context.obj.catalog(), lab, server)


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _port("the API")] = _API_PORT,
) -> None:
    """Serve the API, on PostgreSQL and an existing Temporal. Any number may run at once."""
    from faultwright_cli.stacks.serve import run_serve

    run_serve(context.obj.catalog(), host, port)


@app.command()
def console(server: Server = None) -> None:
    """Print an address that signs a browser in to the console, once, within 10 minutes.

    With no server named, it asks the service that `up` starts.
    """
    from faultwright.config.settings import Settings
    from faultwright_cli import connect
    from faultwright_cli.output import terminal

    settings = Settings.load()
    server = server or settings.server or f"http://127.0.0.1:{_API_PORT}"
    terminal.out(connect.make_admin_client(settings, server).sign_in_code().address(server))


@app.command()
def migrate() -> None:
    """Bring the database to this release's schema."""
    from faultwright.config.settings import Settings
    from faultwright_cli import compose
    from faultwright_cli.output import terminal
    from faultwright_migrations import REVISIONS

    database = compose.open_storage(Settings.load()).uow.database
    terminal.out(f"{database.name} is at revision {REVISIONS[-1]}")
