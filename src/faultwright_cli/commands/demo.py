"""The `demo` command."""

import typer

from faultwright_cli.options import Finished

app = typer.Typer()


@app.command()
def demo(context: typer.Context) -> None:
    """Run the whole service on a bundled scenario, killing its worker on the way. It ends by itself."""
    from faultwright_cli.demo import run_demo

    raise Finished(run_demo(context.obj))
