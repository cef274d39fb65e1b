"""The command that shows the output of rigs' commands."""

import typer

app = typer.Typer()
