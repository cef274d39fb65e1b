"""The `demo` command."""

import typer

from faultwright_cli.options import Finished

app = typer.Typer()


@app.command()
def demo(context: typer.Context) -> None:
    """Run the whole service on a bundled scenario.

    It kills the worker in mid-run, starts another, verifies the webhook, and ends by itself.
    """
    from faultwright_cli.actions.demo import run_demo

    raise Finished(run_demo(context.obj))
