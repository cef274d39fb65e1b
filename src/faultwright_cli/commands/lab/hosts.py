"""Commands about lab hosts."""

import typer

app = typer.Typer(invoke_without_command=True)
