"""Checks that a scenario describes what a stored run did, so that its captures can be graded again."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

from faultwright.errors import Unproved
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.dry_run import check_names, dry_run
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase, touched_by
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

    if not (plan.arms and original.arms):
        whose = f"run {recorded_run} had" if plan.arms else "the scenario has"
        raise Unproved(f"{whose} no referee, and a rejudge grades only a referee's captures")
    if (plan.tier.name, plan.scenario.setup) != (original.tier.name, original.scenario.setup):
        raise differs(("setup",), "the substrate or its setup is another")
    if _sweep(plan) != _sweep(original):
        raise differs(("sweep",), "the sweep has other cases")
    taken_by = {arm.capture_key: arm for arm in original.capturing}
    for arm in plan.arms:
        taker = taken_by.get(arm.capture_key, original.arm)
        if (arm.one_shot or taker.one_shot) and not (
            _call(plan, arm) == _call(original, taker) and _inputs(arm) == _recorded_inputs(taker, bundle)
        ):
            how = (
                f"{taker.name} was not called in this way, and its output is all that was kept. "
                "An arm must keep its name, program, options and configs"
            )
            raise differs(arm.where if plan.scenario.arms else ("referee",), how)
    if len(plan.phases) != len(original.phases):
        raise differs(("phases",), f"it has {count(len(original.phases), 'phase')}")
    for ours, theirs in zip(plan.phases, original.phases, strict=True):
        if _actions(ours) != _actions(theirs):
            raise differs(
                (*ours.where, "action"),
                f"there it is {theirs.describe_actions() or 'none'}",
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
    return [name for verb in phase.verbs(phase.actions[0]) for name in touched_by(verb)]


def _call(plan: Plan, arm: Arm) -> Hashable:
    """What decides the output of a one-shot monitor, apart from the substrate and the files that it reads."""
    written = plan.scenario.arms[plan.arms.index(arm)].executable if plan.scenario.arms else None
    return arm.referee.name, written, arm.options.model_dump_json(), () if arm.paths else arm.configs


def _inputs(arm: Arm) -> list[set[bytes]]:
    return [{file.read_bytes() for file in (path, *path.rglob("*")) if file.is_file()} for path in arm.paths]


def _recorded_inputs(arm: Arm, bundle: Bundle) -> list[set[bytes]]:
    files = bundle.files.items()
    return [{data for name, data in files if Path("/", name).is_relative_to(path)} for path in arm.paths]


def _actions(phase: PlannedPhase) -> list[tuple[str, str]]:
    return [(each.verb, each.model_dump_json()) for each in phase.actions]


def _sweep(plan: Plan) -> dict[str, Any] | None:
    return plan.scenario.sweep.model_dump(include=_CHOOSES_CASES) if plan.scenario.sweep else None
