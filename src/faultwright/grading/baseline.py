"""Hides the findings that the healthy captures already had, because real equipment is never clean."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from faultwright.errors import Unproved
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import UNKNOWN, UNNAMED, Finding
from faultwright.plugins.substrate import Tier
from faultwright.protocol.stored import BaselineRun

_LIKENESSES: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: finding,
    # A finding's text may quote a reading, which changes from capture to capture.
    lambda finding: finding.identity or (finding.subject, finding.kind, finding.note, _gist(finding)),
)


def _gist(finding: Finding) -> str:
    """Only its words tell one alarm that names nothing from another, such as that of a refused login."""
    nameless = finding.subject == UNNAMED and finding.kind != UNKNOWN
    return re.sub(r"-?\d[\d.]*", "0", finding.text) if nameless else ""


def beyond(findings: Sequence[Finding], known: Sequence[Finding]) -> list[Finding]:
    """The findings that `known` does not account for. Each known one accounts for at most one."""
    left, spare = list(findings), list(known)
    for likeness in _LIKENESSES:
        left, spare = _without(left, spare, likeness), _without(spare, left, likeness)
    return left


def _without(
    findings: list[Finding], others: list[Finding], likeness: Callable[[Finding], Hashable]
) -> list[Finding]:
    budget = Counter(map(likeness, others))
    kept = []
    for finding in findings:
        budget[likeness(finding)] -= 1
        if budget[likeness(finding)] < 0:
            kept.append(finding)
    return kept


def raised_since(earlier: Sequence[Finding], said: Verdict, counted: Verdict) -> list[Finding]:
    """The alarms that an earlier report lacks. `counted` is what a baseline has left of what was `said`."""
    alarms = {each for each in counted.alarms if not each.note}
    return [each for each in beyond(said.report.findings, earlier) if each in alarms]


def since(verdict: Verdict, healthy: Verdict) -> Verdict:
    """The verdict as it would be without the baseline's findings. Raises `Unproved` if that is not known."""
    findings = verdict.report.findings
    new = beyond(findings, healthy.report.findings)
    flagged = sum(not each.note for each in new)
    hidden = sum(not each.note for each in findings) - flagged
    if verdict.exit_code == healthy.exit_code == 2 and hidden and all(each.kind != UNKNOWN for each in new):
        # A monitor that could not tell of the healthy substrate either. Only what it has added counts.
        verdict = replace(verdict, exit_code=1, partial=False)
    counted = replace(verdict, report=replace(verdict.report, findings=tuple(new)), hidden=hidden)
    if verdict.exit_code == 1 and hidden and new and not counted.alarms:
        # Its exit code is that of the old alarms. All that is new is that it cannot tell.
        return replace(counted, exit_code=2, partial=True)
    exit_code = 0 if verdict.exit_code == 1 and hidden and not flagged else verdict.exit_code
    if exit_code != verdict.exit_code and verdict.tracebacks - healthy.tracebacks:
        raise Unproved(
            "the referee exited 1 with no new finding and a new Python traceback, so it may have crashed"
            + (f". It said: {verdict.said}" if verdict.said else "")
        )
    return replace(counted, exit_code=exit_code)


def check_usable(healthy: Verdict) -> None:
    """Raise `Unproved` for a baseline against which no fault could ever add a finding."""
    if healthy.cannot_tell or healthy.partial:
        raise Unproved(f"the baseline could not be judged: {healthy.trouble or 'the referee exited 2'}")
    if healthy.report.matched == 0:
        declared = f"the {healthy.report.declared} " if healthy.report.declared else "the "
        raise Unproved(
            f"none of {declared}declared subjects matched in the baseline, so no fault could add a finding. "
            "Is this the wrong config for this equipment?"
        )


def check_realistic(earlier: BaselineRun, tier: Tier[Any], tiers: Mapping[str, Tier[Any]]) -> None:
    """Raise `Unproved` if a simulated run would be the baseline of a run on equipment."""
    if tier.self_contained or not earlier.provenance or (name := earlier.provenance.tier) == tier.name:
        return
    if name not in tiers or tiers[name].self_contained:
        what = "is simulated" if name in tiers else "is not loaded here, and may be simulated"
        raise Unproved(
            f"run {earlier.run} is no baseline for equipment: its tier, {name}, {what}. "
            f"Name a run on the {tier.name} tier"
        )
