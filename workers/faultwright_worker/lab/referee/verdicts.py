"""The result of one judgement by a referee, and its summary for the run document."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Decline, Detector, Finding, Report
from faultwright.records.events import Flag, Judgement
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip

_SHOWN_FINDINGS = 20
_UNSET = {"after": None, "identity": None, "inferred": False}


def flags(findings: Sequence[Finding], most: int) -> list[Flag]:
    return [
        Flag(
            subject=clip(each.subject, 200),
            text=clip(each.text, 300),
            kind=each.kind and clip(each.kind, 100),
            after=each.after,
        )
        for each in findings[:most]
    ]


def findings_file(**lists: Sequence[Finding]) -> bytes:
    """The evidence that has all of what `flags` cuts short."""
    whole = {
        name: [
            Flag(subject=each.subject, text=each.text, kind=each.kind, after=each.after).model_dump()
            for each in findings
        ]
        for name, findings in lists.items()
    }
    return json.dumps({"version": 1, **whole}, indent=1).encode()


def stored_report(stored: Mapping[str, Any]) -> Report:
    """From the JSON that a judgement has left as evidence."""
    changes = stored.get("changes")
    return Report(
        findings=tuple(Finding(**each) for each in stored["findings"]),
        declines=tuple(Decline(**each) for each in stored["declines"]),
        **{name: stored[name] for name in ("checked", "declared", "matched")},
        detectors=tuple(Detector(**each) for each in stored.get("detectors", ())),
        changes=None if changes is None else tuple(changes),
    )


def report_to_store(report: Report) -> dict[str, Any]:
    """A finding has only the keys that are set, beyond those that a host of the first release can read."""
    stored = asdict(report)
    stored["findings"] = [
        {key: value for key, value in each.items() if key not in _UNSET or value is not _UNSET[key]}
        for each in stored["findings"]
    ]
    return stored


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    report: str
    """The digest of the report, with the referee's whole output."""
    first_capture: int
    last_capture: int

    def describe(self, arm: Arm, counted: Verdict) -> Judgement:
        """`counted` is the verdict without what a baseline hides."""
        report = counted.report
        flagged = [finding for finding in report.findings if not finding.note]
        return Judgement(
            referee=arm.referee.name,
            mode=arm.mode,
            arm=arm.label,
            exit_code=self.verdict.exit_code,
            first_capture=self.first_capture,
            last_capture=self.last_capture,
            findings=flags(flagged, _SHOWN_FINDINGS),
            finding_count=len(flagged),
            hidden=counted.hidden,
            note_count=sum(finding.note for finding in self.verdict.report.findings),
            decline_count=len(report.declines),
            checked=report.checked,
            declared=report.declared,
            matched=report.matched,
            report=self.report,
        )


@dataclass(frozen=True)
class CountedVerdict:
    judged: Judged
    """What the referee said."""
    counted: Verdict
    """What is graded: the same without the findings that a baseline hides."""
    paired: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The entities that the referee calls something else, with their subjects."""
    healthy: str | None = None
    """The digest of the report on the baseline, if that is this run's own."""
