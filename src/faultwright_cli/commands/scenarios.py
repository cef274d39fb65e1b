"""Commands that read scenarios and run nothing."""

from pathlib import Path
from typing import Annotated

import typer

from faultwright.errors import FaultwrightError
from faultwright.wording import count, listing
from faultwright_cli.options import Finished, Paths, RigInLab, scenario_files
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
    lab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check rigs and their faults against this inventory.")
    ] = None,
    rig: RigInLab = None,
) -> None:
    """Check scenarios and their files without running them."""
    from faultwright.scenario.bundle import OnDisk
    from faultwright.scenario.dry_run import dry_run

    if rig and not lab:
        raise FaultwrightError("--rig needs --lab FILE, the inventory that has the rig")
    catalog, status, inventory = context.obj.catalog(), 0, None
    if lab:
        from faultwright_cli.actions.authoring.rigs import Lab

        inventory = Lab.load(lab, catalog, rig)
    for path in scenario_files(paths):
        try:
            plan = (scenario := OnDisk(path)).plan(catalog)
            dry_run(plan)
            rigs = inventory.check(scenario, plan) if inventory else []
        except FaultwrightError as error:
            terminal.err(str(error))
            status = 2
        else:
            captures = count(plan.captures, "capture") if plan.arms else "no referee"
            what = "a sweep" if plan.faults else f"{count(len(plan.phases), 'phase')}, {captures}"
            able = f", with the rig{'s' if rigs[1:] else ''} {listing(rigs)}" if rigs else ""
            terminal.out(f"{path}: ok: {what} on {plan.tier.name}{able}")
    raise Finished(status)
