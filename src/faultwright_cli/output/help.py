"""Shows arguments as `PATH...`, where Typer would add braces and a Python type."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand


class _PlainCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if isinstance(each, TyperArgument) and not each.hidden]
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if (record := each.get_help_record(ctx)) and isinstance(each, TyperArgument):
                sections["Arguments"].append((_name(each), record[1]))
            elif record:
                sections["Options"].append(record)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def _name(argument: TyperArgument) -> str:
    name = (argument.metavar or str(argument.name).upper()).strip("[]")
    return name if argument.nargs == 1 else f"{name}..."


def use_plain_help(app: typer.Typer) -> None:
    """For every command that has been added so far."""
    for command in app.registered_commands:
        command.cls = _PlainCommand
    for group in app.registered_groups:
        if group.typer_instance:
            use_plain_help(group.typer_instance)
