"""The command that shows the output of rigs' commands."""

from typing import Annotated

import typer

from faultwright_cli.options import AsJson, RunId, Server

app = typer.Typer()


@app.command()
def logs(
    run: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run has finished.")] = False,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Show what a run's rig commands have printed, with secrets redacted."""
    from faultwright.protocol.output import OutputService
    from faultwright_cli import connect
    from faultwright_cli.actions.lab.logs import show

    runs = connect.open_runs(server)
    if isinstance(runs, OutputService):
        show(runs, run, follow=follow, as_json=as_json)
        return
    from faultwright.service.lab.output import Outputs
    from faultwright.service.runs import Runs

    assert isinstance(runs, Runs)
    show(Outputs(runs), run, follow=follow, as_json=as_json)
