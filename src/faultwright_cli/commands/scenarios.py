"""Commands that read scenarios and run nothing."""

from pathlib import Path
from typing import Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright_cli.options import (
    Finished,
    Paths,
    RigInLab,
    ScenarioTags,
    Vars,
    scenario_files,
    selection_of,
)
from faultwright_cli.output import terminal

app = typer.Typer()


@app.command("list")
def list_names(context: typer.Context) -> None:
    """Show the tiers, verbs and referees that scenarios can name."""
    catalog = context.obj.catalog()
    rows = [("verticals", "", "")]
    rows += [("", each.name, each.version) for each in catalog.verticals]
    rows += [
        ("tiers (substrate)", "", ""),
        *(("", name, tier.summary) for name, tier in catalog.tiers.items()),
    ]
    rows.append(("verbs (action)", "", ""))
    for name, verb in catalog.actions.items():
        if name == verb.verb:
            rows.append(
                ("", ", ".join([name, *verb.synonyms]), (verb.__doc__ or "").strip().partition("\n")[0])
            )
    rows.append(("referees", "", ""))
    rows += [("", name, f"modes: {', '.join(each.modes)}") for name, each in catalog.referees.items()]
    width = max(len(name) for _, name, _ in rows)
    for heading, name, words in rows:
        terminal.out(heading or f"  {name:<{width}}  {words}".rstrip())


@app.command()
def check(
    context: typer.Context,
    paths: Paths,
    var: Vars = None,
    tag: ScenarioTags = None,
    lab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check rigs and their faults against this inventory.")
    ] = None,
    rig: RigInLab = None,
) -> None:
    """Check scenarios and their files without running them."""
    from faultwright.scenario.selection import select
    from faultwright_cli.actions.authoring.check import check_file

    if rig and not lab:
        raise FaultwrightError("--rig needs --lab FILE, the inventory that has the rig")
    catalog, inventory = context.obj.catalog(), None
    if lab:
        from faultwright_cli.actions.authoring.rigs import Lab

        inventory = Lab.load(lab, catalog, rig)
    selected = select(scenario_files(paths), selection_of(var, tag), terminal.err)
    passed = [check_file(each, catalog, inventory) for each in selected]
    raise Finished(0 if all(passed) else 2)
