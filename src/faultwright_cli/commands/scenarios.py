"""Commands that read scenarios and run nothing."""

import typer

from faultwright.errors import FaultwrightError
from faultwright.wording import count
from faultwright_cli.options import Finished, Paths, scenario_files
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
def check(context: typer.Context, paths: Paths) -> None:
    """Check scenarios and their files without running them."""
    from faultwright.scenario.bundle import OnDisk
    from faultwright.scenario.dry_run import dry_run

    catalog, status = context.obj.catalog(), 0
    for path in scenario_files(paths):
        try:
            plan = OnDisk(path).plan(catalog)
            dry_run(plan)
        except FaultwrightError as error:
            terminal.err(str(error))
            status = 2
        else:
            captures = count(sum(phase.captures for phase in plan.phases), "capture")
            what = "a sweep" if plan.faults else f"{count(len(plan.phases), 'phase')}, {captures}"
            terminal.out(f"{path}: ok: {what} on {plan.tier.name}")
    raise Finished(status)
