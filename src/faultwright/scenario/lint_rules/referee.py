"""The lint rules about what a referee is asked, and whether it could tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from faultwright.plugins.builtin.host_actions import Action
from faultwright.plugins.substrate import Verb
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.lint_rules.doubt import Doubt
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase, touched_by
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.located_errors import Where
from faultwright.wording import count, listing


@dataclass(frozen=True)
class _ArmExpectation:
    """What one phase expects of one arm."""

    phase: PlannedPhase
    arm: Arm
    expected: RefereeExpectation
    where: Where
    cause: PlannedPhase | None
    """The phase whose fault it is about."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.expected.findings.names if self.expected.findings else ()

    @property
    def fires(self) -> bool:
        """Whether it expects findings from a complete capture."""
        return self.expected.positive and self.expected.exit != 2

    @property
    def by_wording(self) -> bool:
        """Whether a monitor's alarm is told by its text or kind, because the fault has no entity to name."""
        findings, cause = self.expected.findings, self.cause
        described = bool(findings and findings.model_fields_set & {"text", "kind"})
        return self.arm.selective and described and not (cause and cause.touched)

    @property
    def last_capture(self) -> int:
        """The number of the capture by which it must hold."""
        return self.phase.captures_before + (self.expected.within_captures or self.phase.captures)


def referee_doubts(plan: Plan) -> Iterator[Doubt]:
    if plan.faults:
        yield from _sweep(plan)
        return
    expectations = list(_expectations(plan))
    yield from _no_healthy_phase(plan)
    yield from _live_only(plan)
    for rule in (_subjects, _no_control, _blind, _too_soon, _too_few_to_warm_up, _own_baseline):
        yield from rule(plan, expectations)


def _expectations(plan: Plan) -> Iterator[_ArmExpectation]:
    for phase in plan.phases:
        for arm in plan.arms:
            if phase.expect and (expected := phase.expect.of(arm.name)):
                place = ("referee",) if expected is phase.expect.referee else ("arms", arm.name)
                yield _ArmExpectation(
                    phase, arm, expected, (*phase.where, "expect", *place), plan.cause_of(phase)
                )


def asks_referee(phase: PlannedPhase) -> bool:
    return bool(phase.expect and (phase.expect.referee or phase.expect.arms))


def _first_touched(plan: Plan) -> dict[str, int]:
    return {name: phase.number for phase in reversed(plan.phases) for name in phase.touched}


def _mode(arm: Arm) -> str:
    return arm.referee.name if arm.selective else f"{arm.referee.name} in {arm.mode} mode"


def _cannot_see(arm: Arm, action: Action) -> bool:
    """Whether the arm does not judge what the action does."""
    if isinstance(action, Verb):
        return not arm.judges(type(action))
    return action.verb in arm.capabilities.blind_to


def _no_healthy_phase(plan: Plan) -> Iterator[Doubt]:
    if not (first := next((each for each in plan.phases if each.faults), None)):
        return
    healthy = plan.healthy
    measured = healthy and (
        healthy.marked or plan.scenario.baseline or all(arm.capabilities.compares for arm in plan.arms)
    )
    if not (measured or any(map(asks_referee, plan.phases[: first.number - 1]))):
        yield Doubt(
            "no-healthy-phase",
            (*first.where, "action"),
            "the referee is not judged before the first fault, so it may have said the same without it",
            "Start with a phase that has no action, and 'expect: {referee: {exit: 0}}' or 'baseline: true'",
        )


def _live_only(plan: Plan) -> Iterator[Doubt]:
    for phase in plan.phases:
        if phase.expect and (live := phase.expect.live_only()):
            yield Doubt(
                "live-only",
                (*phase.where, "expect", live[0].partition(" ")[0]),
                f"`rejudge` has no substrate, and will report as not evaluated: {listing(live, 6)}",
                "None is needed. Only a new run checks these again",
            )


def _subjects(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    touched = _first_touched(plan)
    for wanted in expectations:
        expected, cause = wanted.expected, wanted.cause
        if not wanted.fires or wanted.by_wording:
            continue
        if not wanted.names and not (expected.declines and expected.declines.names):
            yield Doubt(
                "unnamed-subject",
                wanted.where,
                "findings are expected and no subject is named, so a finding on anything would pass",
                "Add 'findings: {names: [...]}' with the entity that is faulted",
            )
        elif (
            cause
            and (targets := cause.touched)
            and expected.findings
            and wanted.names
            and not expected.findings.only
            and set(targets).isdisjoint(expected.names_used())
            and all(touched.get(name, cause.number) < cause.number for name in wanted.names)
        ):
            yield Doubt(
                "stale-subject",
                wanted.where,
                f"an earlier fault explains {listing(wanted.names, 3)}, so this would hold without "
                "the new one",
                f"Add {targets[0]!r} to 'names' or 'not_names'",
            )


def _no_control(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    touched = _first_touched(plan)
    firing = [wanted for wanted in expectations if wanted.fires and wanted.cause and not wanted.by_wording]
    for wanted in firing:
        findings, now = wanted.expected.findings, wanted.phase.number
        if findings and (
            findings.only or any(touched.get(name, now + 1) > now for name in findings.not_names)
        ):
            return
    if firing:
        yield Doubt(
            "no-control",
            firing[0].where,
            "no untouched entity must stay unflagged, so a referee that blames everything would pass",
            "Add 'not_names' with an entity that no fault touches, or 'only: true', under 'findings'",
        )


def _blind(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    seen_since: dict[tuple[str, str], int] = {}
    for phase in reversed(plan.phases):
        for arm in plan.arms:
            seen = (each for each in phase.actions if not _cannot_see(arm, each))
            seen_since |= {(arm.name, name): phase.number for each in seen for name in touched_by(each)}
    for wanted in expectations:
        cause, arm = wanted.cause, wanted.arm
        for key, fault in cause.faults.items() if cause and wanted.expected.exit != 2 else ():
            if not _cannot_see(arm, fault):
                continue
            able = [name for name in arm.referee.modes if not _cannot_see(replace(arm, mode=name), fault)]
            fix = f"Use 'mode: {able[0]}'" if able else "Use a fault that this referee judges"
            blind = f"{_mode(arm)} does not judge {fault.verb!r}"
            if any(
                name in wanted.names and seen_since.get((arm.name, name), key.phase + 1) > key.phase
                for name in touched_by(fault)
            ):
                yield Doubt("cannot-evaluate", wanted.where, f"{blind}, so no finding can come of it", fix)
            elif all(_cannot_see(other, fault) for other in plan.arms):
                yield Doubt(
                    "blind-mode", wanted.where, f"{blind}, so its verdict says nothing of this fault", fix
                )


def _too_soon(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    for wanted in expectations:
        phase, cause, able = wanted.phase, wanted.cause, wanted.arm.capabilities
        faults = cause.faults.values() if cause else ()
        needed, verb = max(
            ((able.captures_to_see.get(each.verb, 1), each.verb) for each in faults), default=(1, "")
        )
        if cause and (taken := wanted.last_capture - cause.captures_before) < needed:
            key = "within" if wanted.expected.within_captures else "captures"
            yield Doubt(
                "too-few-captures",
                wanted.where,
                f"{_mode(wanted.arm)} needs {needed} captures to see {verb!r}, and gets {taken}",
                f"Raise {key!r} by {needed - taken}",
            )
        if phase.window < max(needed, able.warm_up):
            own = phase.window == plan.scenario.window
            where: Where = ("window",) if own else (*phase.where, "window")
            yield _small_window(where, wanted.arm, phase.window, max(needed, able.warm_up))


def _small_window(where: Where, arm: Arm, window: int, needed: int) -> Doubt:
    message = f"{_mode(arm)} needs {needed} captures at once, and the window hands it {window}"
    return Doubt("small-window", where, message, f"Write 'window: {needed}' or more")


def _too_few_to_warm_up(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    """Reports only the first such phase, since adding captures to it also warms up the later ones."""
    for wanted in expectations:
        expected, needed, findings = (
            wanted.expected,
            wanted.arm.capabilities.warm_up,
            wanted.expected.findings,
        )
        silence = not expected.positive or bool(findings and (findings.not_names or findings.only))
        foreseen = expected.exit == 2 or bool(expected.declines and expected.declines.positive)
        taken = wanted.phase.captures_before + wanted.phase.captures
        if silence and not foreseen and taken < needed:
            yield Doubt(
                "too-few-captures",
                wanted.where,
                f"{_mode(wanted.arm)} judges everything only from {needed} captures on, and its silence "
                f"is trusted after {count(taken, 'capture')}",
                f"Write 'captures: {needed - wanted.phase.captures_before}' in this phase",
            )
            return


def _own_baseline(plan: Plan, expectations: list[_ArmExpectation]) -> Iterator[Doubt]:
    for wanted in expectations:
        if plan.compares_with_itself(wanted.phase, wanted.arm, wanted.expected):
            yield Doubt(
                "own-baseline",
                wanted.where,
                "this phase is the baseline, so it is compared with itself unless `run --baseline` is given",
                "None is needed if a later phase proves the point",
            )


def _sweep(plan: Plan) -> Iterator[Doubt]:
    [healthy] = plan.phases
    for index, fault in enumerate(plan.faults):
        verb = fault.verb.verb
        if not any(arm.judges(fault.verb) for arm in plan.arms):
            yield Doubt(
                "blind-mode",
                ("sweep", "faults", index),
                f"{_mode(plan.arm)} does not judge {verb!r}, so it can catch none of these cases",
                "Remove the fault, or use a mode that judges it",
            )
        for arm in plan.arms:
            needed, warm_up = arm.capabilities.captures_to_see.get(verb, 1), arm.capabilities.warm_up
            if needed == 1:
                continue
            for key, has, needs in (
                ("captures", fault.captures, needed),
                ("baseline_captures", healthy.captures, warm_up),
            ):
                if has < needs:
                    message = (
                        f"{_mode(arm)} needs {needs} {key.replace('_', ' ')} for {verb!r}, and gets {has}"
                    )
                    yield Doubt("too-few-captures", ("sweep", key), message, f"Remove {key!r}")
            if healthy.window < max(needed, warm_up):
                yield _small_window(("window",), arm, healthy.window, max(needed, warm_up))
