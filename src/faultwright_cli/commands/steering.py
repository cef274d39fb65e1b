"""Commands that change the course of a live run."""

import typer

app = typer.Typer()
