"""Compares what a phase expects with what the referee reported."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Unproved
from faultwright.plugins.referee import UNKNOWN, UNNAMED, Finding, Report
from faultwright.records.events import Mismatch
from faultwright.scenario.expectations import Checked, Declines, Findings, RefereeExpectation
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, count, listing

_EXITS = {0: "0 (clean)", 1: "1 (findings)", 2: "2 (could not complete)"}


@dataclass(frozen=True)
class Verdict:
    """The result of one judgement by the referee."""

    exit_code: int
    report: Report
    partial: bool = False
    """The newest capture that it was handed is partial."""
    said: str = ""
    """The end of its error output."""
    hidden: int = 0
    """How many findings a baseline has taken out of the report."""
    tracebacks: frozenset[str] = frozenset()
    """Those that it printed before it exited 1, which is also the exit code of a crash."""
    one_shot: bool = False
    """It is a monitor's, so each finding's kind is a state."""

    @property
    def alarms(self) -> tuple[Finding, ...]:
        """Its findings, without those in which a monitor says that it cannot tell."""
        return tuple(each for each in self.report.findings if not (self.one_shot and each.kind == UNKNOWN))

    @property
    def cannot_tell(self) -> bool:
        """Of anything at all. A monitor's exit code has only its worst state, which may hide an UNKNOWN."""
        return self.exit_code == 2 or len(self.alarms) < len(self.report.findings)

    @property
    def trouble(self) -> str:
        """Why the referee could not complete, as far as that is known."""
        if unknown := next((each for each in self.report.findings if each.kind == UNKNOWN), None):
            return f"it said {UNKNOWN}: {clip(unknown.text, 240)}"
        return "its capture is partial" if self.partial else self.said


def grade(expected: RefereeExpectation, verdict: Verdict) -> list[Mismatch]:
    """The expectations that did not hold. Raises `Unproved` where holding would mean nothing."""
    if verdict.exit_code not in _EXITS:
        raise Unproved(f"the referee exited {verdict.exit_code}, and only 0, 1 and 2 are verdicts")
    report = verdict.report
    mismatches = [
        *_findings(expected.findings, report),
        *_declines(expected.declines, report),
        *_checked(expected.checked, report),
    ]
    found = bool(expected.findings and expected.findings.positive)
    if _rests_on_unknown(expected, verdict):
        raise Unproved(f"the referee could not tell, and the phase does not expect that: {verdict.trouble}")
    if verdict.exit_code == 2:
        # A scenario can expect exit 2 only for a partial capture. Any other cause is the referee's trouble.
        foreseen = expected.exit == 2 or (expected.exit is None and found and not mismatches)
        if not (verdict.partial and foreseen):
            raise Unproved(_could_not_complete(verdict))
        # `findings.not_names` still means something here: a referee could blame what it did not reach.
        if expected.declines and not expected.declines.positive and not (report.declines or report.checked):
            raise Unproved(
                "the referee checked and declined nothing on the partial capture, so 'declines' proves "
                "nothing. Expect it in a phase whose captures are complete"
            )
        return mismatches
    if expected.exit not in (None, verdict.exit_code):
        observed = _EXITS[verdict.exit_code]
        if flagged := [finding for finding in report.findings if not finding.note]:
            observed += f": {_flagged(flagged)}"
        mismatches.insert(0, Mismatch(what="exit", expected=_EXITS[expected.exit or 0], observed=observed))
    speaks = found or expected.checked or (expected.declines and expected.declines.positive)
    if not mismatches and not speaks and _judged_nothing(report):
        raise Unproved("the referee judged nothing, so its silence proves nothing. Is this the right config?")
    return mismatches or _late(expected, report)


def time_to_hold(expected: RefereeExpectation, report: Report) -> float | None:
    """In virtual time: when the last of the findings that it needs was first raised."""
    wanted = expected.findings and _required(expected.findings)
    timed = [each for each in report.findings if each.after is not None and not each.note]
    for seconds in sorted({each.after or 0 for each in timed}):
        raised = tuple(each for each in timed if (each.after or 0) <= seconds)
        if not any(_findings(wanted, replace(report, findings=raised))):
            return seconds
    return None


def _late(expected: RefereeExpectation, report: Report) -> list[Mismatch]:
    if (limit := expected.within_seconds) is None:
        return []
    if (seconds := time_to_hold(expected, report)) is not None and seconds <= limit:
        return []
    observed = "it was raised before the fault" if seconds is None else f"after {show_duration(seconds)}"
    return [Mismatch(what="within", expected=f"an alarm within {show_duration(limit)}", observed=observed)]


def rename_subjects(verdict: Verdict, rename: Callable[[str], str]) -> Verdict:
    report = verdict.report
    findings = tuple(replace(each, subject=rename(each.subject)) for each in report.findings)
    declines = tuple(replace(each, subject=rename(each.subject)) for each in report.declines)
    return replace(verdict, report=replace(report, findings=findings, declines=declines))


def normalise_subjects(verdict: Verdict, names: Iterable[str], key: Callable[[str], str]) -> Verdict:
    """The verdict with its subjects spelt as in `names`, where the referee takes two spellings for one."""
    spelling = {key(name): name for name in names}
    return rename_subjects(verdict, lambda subject: spelling.get(key(subject), subject))


def map_subjects_to_entities(
    verdict: Verdict, expected: RefereeExpectation, paired: Mapping[str, Sequence[str]]
) -> Verdict:
    """The verdict with each paired subject under the entity's name, where the expectation uses that name.

    The referee adds a note to every subject that it paired, whether or not there is a fault. Such a note
    is dropped, unless the expectation selects findings by `kind` or `text`.
    """
    written, report = expected.names_used(), verdict.report
    # Where two entities share a subject, the one that is expected to be flagged has it.
    names = {paired[n][0]: n for n in reversed(written) if n in paired and paired[n][0] not in written}
    selects = expected.findings and (expected.findings.kind or expected.findings.text)
    noted = () if selects else {subjects[0] for subjects in paired.values()}
    findings = tuple(each for each in report.findings if not (each.note and each.subject in noted))
    verdict = replace(verdict, report=replace(report, findings=findings))
    return rename_subjects(verdict, lambda subject: names.get(subject, subject))


def is_silent(
    expected: RefereeExpectation, verdict: Verdict, mismatches: Sequence[Mismatch], targets: Collection[str]
) -> bool:
    """Whether the grade, good or bad, rests on the referee having said nothing of the fault."""
    if verdict.exit_code == 2 or any(f.subject in targets and not f.note for f in verdict.report.findings):
        return False
    flagged = {each.subject for each in verdict.report.findings if not each.note}
    # A broken monitor also raises an alarm that names nothing.
    if verdict.exit_code == 0 or flagged == {UNNAMED}:
        return True
    return bool(mismatches) == expected.positive


def _rests_on_unknown(expected: RefereeExpectation, verdict: Verdict) -> bool:
    """Whether an UNKNOWN would pass for a finding that is expected as an alarm."""
    if not expected.findings or expected.exit == 2 or expected.findings.kind == UNKNOWN:
        return False
    wanted = _required(expected.findings)
    lacking, lacking_alarms = (
        len(list(_findings(wanted, replace(verdict.report, findings=each))))
        for each in (verdict.report.findings, verdict.alarms)
    )
    return lacking < lacking_alarms


def _required(findings: Findings) -> Findings:
    """What must be found, without what must not."""
    return findings.model_copy(update={"not_names": (), "only": False})


def _judged_nothing(report: Report) -> bool:
    if any(not finding.note for finding in report.findings):
        return False
    counts = [number for number in (report.checked, report.matched) if number is not None]
    return bool(counts) and not any(counts)


def _could_not_complete(verdict: Verdict) -> str:
    if verdict.partial and any(each.kind == UNKNOWN for each in verdict.report.findings):
        return f"the referee could not complete, and the phase does not expect exit 2: {verdict.trouble}"
    if verdict.partial:
        cause = "a capture is partial, and the phase does not expect exit 2"
    else:
        cause = "every capture is complete, so no fault explains that"
    said = _flagged(verdict.report.findings) if verdict.report.findings else verdict.said
    return f"the referee could not complete (exit 2): {cause}" + (f". It said: {said}" if said else "")


def _findings(expected: Findings | None, report: Report) -> Iterator[Mismatch]:
    if expected is None:
        return
    chosen = [
        finding
        for finding in report.findings
        if (expected.text or "") in finding.text and expected.kind in (None, finding.kind)
    ]
    such = (f" of kind {expected.kind}" if expected.kind else "") + (
        f" saying {expected.text!r}" if expected.text else ""
    )
    if such and not chosen and not expected.names:
        yield Mismatch(what="findings", expected=f"a finding{such}", observed=_flagged(report.findings))
    for name in expected.names:
        if not any(finding.subject == name for finding in chosen):
            own = [finding for finding in report.findings if finding.subject == name]
            declined = next((each.reason for each in report.declines if each.subject == name), None)
            observed = _flagged(own or report.findings)
            if declined and not own:
                observed += f"; {name} was not checked ({clip(declined, 200)})"
            yield Mismatch(what="findings.names", expected=f"a finding{such} on {name}", observed=observed)
    for name in expected.not_names:
        if own := [finding for finding in chosen if finding.subject == name]:
            yield Mismatch(
                what="findings.not_names", expected=f"no finding{such} on {name}", observed=_flagged(own)
            )
    if expected.only:
        # A monitor's rollup follows from the fault that it names.
        named = {*expected.names, UNNAMED} if expected.names else None
        allowed = named or {finding.subject for finding in chosen if such}
        if others := [each for each in report.findings if not each.note and each.subject not in allowed]:
            yield Mismatch(what="findings.only", expected="nothing else flagged", observed=_flagged(others))


def _declines(expected: Declines | None, report: Report) -> Iterator[Mismatch]:
    if expected is None:
        return
    chosen = {decline.subject for decline in report.declines if expected.reason in (None, decline.reason)}
    such = f" for {expected.reason!r}" if expected.reason else ""
    every = listing((f"{each.subject} ({clip(each.reason, 80)})" for each in report.declines), 6)
    observed = f"declined: {every}" if every else "nothing declined"
    if such and not chosen and not expected.names:
        yield Mismatch(what="declines", expected=f"something declined{such}", observed=observed)
    for name in expected.names:
        if name not in chosen:
            yield Mismatch(what="declines.names", expected=f"{name} declined{such}", observed=observed)
    for name in expected.not_names:
        if name in chosen:
            yield Mismatch(
                what="declines.not_names", expected=f"{name} not declined{such}", observed=observed
            )


def _checked(expected: Checked | None, report: Report) -> Iterator[Mismatch]:
    if expected is None:
        return
    if report.checked is None:
        raise Unproved("the referee's report does not say how much it checked")
    if expected.exact not in (None, report.checked):
        yield Mismatch(what="checked", expected=str(expected.exact), observed=str(report.checked))
    elif report.checked < (expected.at_least or 0):
        yield Mismatch(what="checked", expected=f"at least {expected.at_least}", observed=str(report.checked))


def _flagged(findings: Sequence[Finding]) -> str:
    if not findings:
        return "no findings"
    if len(findings) <= 2:
        return "; ".join(f"{clip(each.subject, 200)}: {clip(each.text, 240)}" for each in findings)
    subjects = dict.fromkeys(clip(finding.subject, 80) for finding in findings)
    return f"{count(len(findings), 'finding')}, on {listing(subjects, 8)}"
