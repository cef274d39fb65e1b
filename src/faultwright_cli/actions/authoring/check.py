"""What `check` does with one scenario file."""

from collections import defaultdict
from typing import TYPE_CHECKING

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.selection import Selected
from faultwright.scenario.template.combinations import Variables, describe_all, said_once
from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import count, listing
from faultwright_cli.output import terminal

if TYPE_CHECKING:
    from faultwright_cli.actions.authoring.rigs import Lab

_Place = tuple[str, int | None, int | None]


def check_file(selected: Selected, catalog: Catalog, lab: "Lab | None") -> bool:
    """Whether every combination can be run. Each place that is wrong gets one line."""
    if selected.error:
        terminal.err(selected.attributed(selected.error))
        return False
    total = len(selected.combinations)
    passed: dict[str, list[Variables]] = defaultdict(list)
    failed: dict[_Place | None, list[tuple[Variables, str]]] = defaultdict(list)
    for scenario in selected.combinations:
        try:
            passed_as = _check(scenario, catalog, lab)
        except ScenarioError as error:
            failed[error.file, error.line, error.column].append((scenario.variables, error.problem))
        except FaultwrightError as error:
            failed[None].append((scenario.variables, str(error)))
        else:
            passed[passed_as].append(scenario.variables)
    for place, problems in failed.items():
        problem = said_once(problems, total)
        terminal.err(selected.attributed(ScenarioError(place[0], problem, *place[1:])) if place else problem)
    for summary, combinations in () if failed else passed.items():
        which = f"each of {total} combinations" if len(combinations) == total else describe_all(combinations)
        terminal.out(f"{selected.path}: ok: {summary}" + (f", for {which}" if total > 1 else ""))
    return not failed


def _check(scenario: OnDisk, catalog: Catalog, lab: "Lab | None") -> str:
    plan = scenario.plan(catalog)
    dry_run(plan)
    rigs = lab.check(scenario, plan) if lab else []
    captures = count(plan.captures, "capture") if plan.arms else "no referee"
    what = "a sweep" if plan.faults else f"{count(len(plan.phases), 'phase')}, {captures}"
    able = f", with the rig{'s' if rigs[1:] else ''} {listing(rigs)}" if rigs else ""
    return f"{what} on {plan.tier.name}{able}"
