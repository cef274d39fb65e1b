"""Scores a sweep by its cases."""

from collections.abc import Sequence

from faultwright.errors import Unproved
from faultwright.records.events import Case, NeverQuiet
from faultwright.records.run import tally
from faultwright.wording import count, listing, show_number

PASSED_BY = "passed by"
"""What an `allowance` starts with."""


def is_mismatch(case: Case) -> bool:
    return bool(case.false_alarm_count) or (case.result == "missed" and not case.known)


def shortfall(
    cases: Sequence[Case],
    minimum: float | None,
    never_quiet: Sequence[NeverQuiet] = (),
    *,
    noise_allowed: bool = False,
) -> str | None:
    """Why the sweep fails, or None. Each arm must pass. Raises `Unproved` where a pass would mean nothing.

    With `noise_allowed`, a monitor may raise alarms on the healthy substrate.
    """
    for noisy in never_quiet:
        # One that has reacted to no fault either may never have reached the substrate.
        reacted = any(each.arm == noisy.arm and each.result in ("caught", "noticed") for each in cases)
        if noisy.unknown or not reacted:
            raise Unproved(noisy.in_words())
    if unproved := [case for case in cases if case.result == "incomplete"]:
        first = unproved[0]
        raise Unproved(
            f"{len(unproved)} of {count(len(cases), 'case')} proved nothing. {first.title}: {first.detail}"
        )
    arms = {
        case.arm: [each for each in cases if each.arm == case.arm]
        for case in {c.arm: c for c in cases}.values()
    }
    advice = "If this equipment really has that fault, add 'baseline: true' to the sweep's file"
    problems = [f"{each.in_words()}. {advice}" for each in never_quiet if not noise_allowed]
    problems += [
        f"[{arm}] {problem}" if arm else problem
        for arm, own in arms.items()
        for problem in _problems(own, minimum)
    ]
    if not problems and not all(score.caught or score.noticed for score in map(tally, arms.values())):
        raise Unproved("the referee caught nothing: every case was declined or is a known miss")
    return "; ".join(problems) or None


def allowance(cases: Sequence[Case], minimum: float | None) -> str | None:
    """Why a sweep passed in spite of its misses. An earlier release did not record the `minimum`."""
    missed = [case for case in cases if case.result == "missed"]
    known, grounds = sum(case.known for case in missed), []
    if others := len(missed) - known:
        share = "" if minimum is None else f" of {show_number(100 * minimum, 4)}%"
        grounds.append(f"its minimum{share}, with {others} missed")
    if known:
        grounds.append(f"its list of known misses, with {known} missed")
    return f"{PASSED_BY} {', and by '.join(grounds)}" if grounds else None


def _problems(cases: Sequence[Case], minimum: float | None) -> list[str]:
    score, problems = tally(cases), []
    counted = [case for case in cases if not (case.known and case.result != "caught")]
    missed = [f"{case.fault} {case.entity}" for case in counted if case.result == "missed"]
    if minimum is None and missed:
        problems.append(f"{len(missed)} of {count(score.cases, 'case')} missed: {listing(missed, 5)}")
    if minimum is not None and score.caught < minimum * len(counted) - 1e-9:
        problems.append(
            f"caught {score.caught} of {count(len(counted), 'case')}, "
            f"less than the minimum of {show_number(minimum, 4)}"
        )
    if problems and (quiet := sum(case.why == "exit_0" for case in counted)):
        problems.append(f"in {count(quiet, 'case')} a finding named the entity, but the referee exited 0")
    if score.false_alarms:
        blamed = dict.fromkeys(name for case in cases for name in case.false_alarms)
        problems.append(f"{count(score.false_alarms, 'false alarm')}, on {listing(blamed, 5)}")
    return problems
