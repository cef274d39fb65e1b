"""Checks that a scenario describes what a stored run did, so that its captures can be graded again."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from faultwright.errors import Unproved
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.dry_run import check_names, dry_run
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan, compile_plan
from faultwright.syntax.fields import show_duration
from faultwright.syntax.located_errors import Where
from faultwright.wording import count

_CHOOSES_CASES = {"entities", "parts", "exclude", "sample", "seed", "faults", "captures", "baseline_captures"}


def check_against_recording(plan: Plan, recorded_run: str, bundle: Bundle, catalog: Catalog) -> None:
    """`bundle` is what the recorded run was submitted with."""
    # The original is only compared, so it is safe to compile it as trusted.
    original = compile_plan(bundle.document(), catalog, partial(bundle.locate, Path("/")))

    def differs(where: Where, how: str) -> Unproved:
        problem = f"its actions differ from the recording of run {recorded_run}: {how}"
        return Unproved(str(plan.document.error(where, problem)))

    if (plan.tier.name, plan.scenario.setup) != (original.tier.name, original.scenario.setup):
        raise differs(("setup",), "the substrate or its setup is another")
    if _sweep(plan) != _sweep(original):
        raise differs(("sweep",), "the sweep has other cases")
    calls = {_call(arm) for arm in original.arms}
    for arm in plan.arms:
        if arm.one_shot and _call(arm) not in calls:
            how = f"{arm.referee.name} was not called in this way, and its output is all that was kept"
            raise differs(arm.where if plan.scenario.arms else ("referee",), how)
    if len(plan.phases) != len(original.phases):
        raise differs(("phases",), f"it has {count(len(original.phases), 'phase')}")
    for ours, theirs in zip(plan.phases, original.phases, strict=True):
        if _action(ours) != _action(theirs):
            raise differs(
                (*ours.where, "action"),
                f"there it is {theirs.action.describe() if theirs.action else 'none'}",
            )
        if ours.captures != theirs.captures:
            raise differs((*ours.where, "captures"), f"there it has {count(theirs.captures, 'capture')}")
        for key in ("wait", "interval"):
            if (seconds := getattr(theirs, key)) != getattr(ours, key):
                raise differs((*ours.where, key), f"there its {key} is {show_duration(seconds)}")
    if plan.tier.self_contained:
        dry_run(plan)
    else:
        # The rig cannot be asked, so accept the names that the recorded run checked against it.
        expected = (name for phase in original.phases if phase.expect for _, name in phase.expect.subjects())
        acted = (name for phase in original.phases for name in _names_acted_on(phase))
        check_names(plan, {*expected, *acted})


def _names_acted_on(phase: PlannedPhase) -> list[str]:
    if phase.series is None:
        return list(phase.touched)
    return [name for verb in phase.verbs() for name in (*verb.targets(), *verb.introduces())]


def _call(arm: Arm) -> Hashable:
    """What decides the output of a one-shot monitor, apart from the substrate."""
    files = tuple(PurePath(each).name for each in (arm.referee.executable, *arm.configs))
    return arm.referee.name, arm.options.model_dump_json(), files


def _action(phase: PlannedPhase) -> tuple[str, str] | None:
    return (phase.action.verb, phase.action.model_dump_json()) if phase.action else None


def _sweep(plan: Plan) -> dict[str, Any] | None:
    return plan.scenario.sweep.model_dump(include=_CHOOSES_CASES) if plan.scenario.sweep else None
