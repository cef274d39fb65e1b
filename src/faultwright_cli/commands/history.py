"""Commands that look across runs."""

from os.path import isfile
from pathlib import Path
from typing import Annotated

import typer

from faultwright.errors import FaultwrightError, NotFound
from faultwright_cli.options import AsJson, Finished, Server, from_flags
from faultwright_cli.output import terminal

app = typer.Typer()


@app.command()
def history(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A scenario's name, or its file.")],
    var: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Only runs with this variable. Repeatable.")
    ] = None,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs on this rig.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The most runs of each series.")] = 20,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Show a scenario's runs: since when it fails, whether it is flaky, and whether it has become slower."""
    from faultwright.records.history import HistoryFilter
    from faultwright_cli import connect
    from faultwright_cli.output.history import series

    filters = [
        from_flags(HistoryFilter, name=name, var=var or [], rig=rig, limit=limit) for name in _names(scenario)
    ]
    service, found, missing = connect.open_histories(server), [], []
    for wanted in filters:
        try:
            found.append(service.history(wanted))
        except NotFound as error:
            missing.append(error)
    if not found:
        absent = _looks_like_a_file(scenario) and not isfile(scenario)  # noqa: PTH113
        raise NotFound(f"there is no such file, and {missing[0]}") if absent else missing[0]
    for each in found:
        terminal.out(*([each.model_dump_json(ensure_ascii=True)] if as_json else series.lines(each)))


def _looks_like_a_file(scenario: str) -> bool:
    """A log that happens to have a scenario's name must not be read as that scenario."""
    return "/" in scenario or scenario.lower().endswith((".yaml", ".yml", ".json"))


def _names(scenario: str) -> list[str]:
    """A file whose name holds a variable has one for each combination."""
    from faultwright.scenario.bundle import OnDisk
    from faultwright.scenario.model import Scenario
    from faultwright.scenario.planning.plan import name_of
    from faultwright.syntax.plain_text import as_unicode

    if not scenario.strip():
        raise FaultwrightError("SCENARIO cannot be empty. Give a scenario's name, or its file")
    if not (_looks_like_a_file(scenario) and isfile(scenario)):  # noqa: PTH113 (it may be too long)
        return [as_unicode(scenario)]
    combinations = OnDisk(Path(scenario)).combinations()
    return [
        *dict.fromkeys(name_of(Scenario.of(each.document), as_unicode(scenario)) for each in combinations)
    ]


@app.command()
def compare(
    before: Annotated[
        str, typer.Argument(metavar="SUITE", help="The earlier suite's id, or the start of it.")
    ],
    after: Annotated[str, typer.Argument(metavar="SUITE", help="The later suite's.")],
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Show what is newly failing, fixed and slower. Exit 1 if anything is worse, and 2 if any is unproved."""
    from faultwright_cli import connect
    from faultwright_cli.output.history import comparison

    found = connect.open_histories(server).compare(before, after)
    terminal.out(*([found.model_dump_json(ensure_ascii=True)] if as_json else comparison.lines(found)))
    raise Finished(found.exit_code)
