"""JUnit XML: a `testsuite` for each run, and a case for each phase that expects something."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from faultwright.grading.images import short_name
from faultwright.grading.outcome import only_the_restore_failed
from faultwright.records.events import Case, NeverQuiet, RunImage, SilentDetector
from faultwright.records.run import PhaseRecord, Run
from faultwright.reports import endings
from faultwright.reports.contents import Contents, ReportedSuite, earlier_try
from faultwright.syntax.plain_text import without_controls
from faultwright.wording import clip, count, listing

_NOT_XML = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class _Case:
    name: str
    seconds: float = 0
    problem: str | None = None
    """`failure` for a wrong verdict, `error` where nothing was proved."""
    message: str = ""
    detail: str = ""


def render(runs: Sequence[Run], suites: Sequence[ReportedSuite] = ()) -> bytes:
    """`suites` are those that the runs belong to."""
    contents, by_id = Contents(runs, suites), {each.suite.id: each for each in suites}
    root = Element("testsuites", name=contents.suite.name if contents.suite else "faultwright")
    names = _Names()
    every: list[_Case] = []
    problems: dict[str | None, set[str | None]] = defaultdict(set)
    for run in runs:
        cases, reported = list(_cases(run)), by_id.get(run.suite or "")
        every += cases
        problems[run.suite] |= {case.problem for case in cases}
        properties = {**_properties(run), **(_suite_properties(reported) if reported else {})}
        element = _testsuite(root, names, _name(run), run.created_at, properties, cases)
        if lines := [*_rerun_lines(run, reported), *_remarks(run)]:
            SubElement(element, "system-out").text = "\n".join(lines)
        if run.cleanup and run.cleanup.detail:
            SubElement(element, "system-err").text = f"cleanup {run.cleanup.state}: {run.cleanup.detail}"
    for each in suites:
        # Add a case for the suite itself if it did not pass, and none of its runs shows that.
        suite, problem = each.suite, "failure" if each.suite.outcome == "failed" else "error"
        if suite.outcome != "passed" and problem not in problems[suite.id]:
            every.append(case := _Case("the suite", 0, problem, suite.reason or "the suite has not finished"))
            _testsuite(root, names, suite.name, suite.created_at, _suite_properties(each), [case])
    root.attrib.update(_totals(every))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_legal(tostring(root, encoding="unicode"))}\n'.encode()


def _rerun_lines(run: Run, reported: ReportedSuite | None) -> Iterator[str]:
    if reported:
        yield from reported.rerun_lines()
        if before := reported.first_trouble.get(run.id):
            yield f"{earlier_try(before)}: {before.reason}"


def _remarks(run: Run) -> Iterator[str]:
    if allowed := endings.allowed_misses(run):
        yield allowed
    if step := endings.next_step(run):
        yield f"next: {step.in_words()}"


class _Names:
    """Numbers the names that repeat. GitLab keeps one case of those whose `CLASSNAME_NAME` is the same."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def unique(self, name: str, prefix: str = "") -> str:
        chosen = name = _legal(name)
        while self._uses[prefix + chosen]:
            self._uses[prefix + name] += 1
            chosen = f"{name} ({self._uses[prefix + name]})"
        self._uses[prefix + chosen] = 1
        return chosen


def _legal(text: str) -> str:
    return _NOT_XML.sub("\ufffd", without_controls(text))


def _name(run: Run) -> str:
    """Unlike a title it has every variable, so that a CI server can follow the run from night to night."""
    values = ", ".join(f"{key}={clip(value, 200)}" for key, value in sorted(run.variables.items()))
    return run.name + "".join(f" [{each}]" for each in (values, run.rig) if each)


def _testsuite(
    root: Element,
    names: _Names,
    name: str,
    at: datetime,
    properties: Mapping[str, str | None],
    cases: Sequence[_Case],
) -> Element:
    name = names.unique(name)
    suite = SubElement(root, "testsuite", name=name, timestamp=at.strftime("%Y-%m-%dT%H:%M:%S"))
    suite.attrib.update(_totals(cases))
    listed = SubElement(suite, "properties")
    for key, value in properties.items():
        if value:
            SubElement(listed, "property", name=key, value=value)
    for case in cases:
        own = names.unique(case.name, f"{name}_")
        element = SubElement(suite, "testcase", classname=name, name=own, time=f"{case.seconds:.3f}")
        if case.problem:
            SubElement(element, case.problem, message=case.message).text = case.detail or case.message
    return suite


def _suite_properties(reported: ReportedSuite) -> dict[str, str | None]:
    return {
        "suite": reported.suite.id,
        "suite.outcome": reported.suite.outcome,
        "suite.reruns": reported.suite.reruns,
        "suite.earlier_outcome": reported.suite.earlier_outcome,
    }


def _properties(run: Run) -> dict[str, str | None]:
    return {
        "run": run.id,
        "outcome": run.outcome,
        "suite": run.suite,
        "rig": run.rig,
        "rejudges": run.rejudges,
        "baseline": run.baseline.in_words() if run.baseline else None,
        "cleanup": run.cleanup.state if run.cleanup else None,
        "referee_version": run.provenance.referee_version if run.provenance else None,
        **{key: value for facts in run.facts for key, value in facts.values.items()},
        **(_image_properties(run.image) if run.image else {}),
        **{f"var.{key}": value for key, value in run.variables.items()},
        **{f"label.{key}": value for key, value in run.labels.items()},
    }


def _image_properties(image: RunImage) -> dict[str, str | None]:
    """A dashboard that groups by `image.build` must not count a run that never got the image."""
    if image.installed is None:
        return {"image.untested": short_name(image)}
    return {
        "image.build": image.build,
        "image.sha256": image.sha256,
        "image.url": image.url,
        "image.installed": str(image.installed).lower(),
        "image.version": image.version,
    }


def _cases(run: Run) -> Iterator[_Case]:
    cases = [_phase(phase) for phase in run.phases if phase.outcome]
    cases += [
        _Case(f"phase {phase.number}: {what}", 0, "skipped", "not evaluated without the live substrate")
        for phase in run.phases
        for what in phase.not_evaluated
    ]
    held = run.outcome == "passed" or only_the_restore_failed(run)
    if run.scorecard:
        cases += map(_never_quiet, run.scorecard.never_quiet)
        cases_per_title = Counter(case.title for case in run.scorecard.results)
        cases += [_sweep_case(case, cases_per_title[case.title] > 1, held) for case in run.scorecard.results]
        cases += map(_silent, run.scorecard.silent)
    yield from cases
    yield from _not_run(run)
    # Add a case for the run itself if it has none, or if it did not pass and no other case shows that.
    problem = None if held else "failure" if run.outcome == "failed" else "error"
    if not cases or (problem and not any(case.problem == problem for case in cases)):
        yield _Case("the run", 0, problem, run.reason or f"the run is still {run.state}")
    if run.cleanup and run.cleanup.state == "failed":
        yield _Case(
            "the restore", 0, "error", f"the restore failed: {run.cleanup.detail or 'it gave no cause'}"
        )


def _not_run(run: Run) -> Iterator[_Case]:
    names = [each.in_words() for each in run.not_run]
    if run.outcome and (card := run.scorecard) and card.cases < card.planned:
        names.append(f"{card.planned - card.cases} of {count(card.planned, 'case')}")
    return (_Case(name, 0, "skipped", "not run: the run had ended") for name in names)


def _phase(phase: PhaseRecord) -> _Case:
    name, seconds = f"phase {phase.number}: {phase.title}", _seconds(phase.started_at, phase.finished_at)
    if phase.outcome == "failed":
        detail = "\n".join(map(str, phase.mismatches))
        return _Case(name, seconds, "failure", detail.partition("\n")[0], detail)
    return _Case(name, seconds, "error" if phase.outcome == "incomplete" else None, phase.reason or "")


def _never_quiet(noise: NeverQuiet) -> _Case:
    name = "quiet with no fault" + (f" [{noise.arm}]" if noise.arm else "")
    return _Case(name, 0, "error" if noise.unknown else "skipped", noise.in_words())


def _silent(detector: SilentDetector) -> _Case:
    name = f"rule {detector.name}" + (f" [{detector.arm}]" if detector.arm else "")
    return _Case(name, 0, "skipped", f"no case set it off ({detector.why}): {detector.detail}")


def _sweep_case(case: Case, title_is_shared: bool, tolerated: bool) -> _Case:
    """A noticed case or an allowed miss is skipped, so that it neither fails the build nor looks caught."""
    name = f"{case.title} ({case.address})" if title_is_shared else case.title
    words = case.result + (f": {case.detail}" if case.detail else "")
    if case.result == "incomplete":
        return _Case(name, 0, "error", words)
    if case.false_alarms:
        return _Case(name, 0, "failure", f"false alarm on {listing(case.false_alarms)}; {words}")
    if case.result == "missed" and not (case.known or tolerated):
        return _Case(name, 0, "failure", f"missed: {case.detail or 'no new finding names this entity'}")
    if case.result == "missed":
        words += " (a known miss)" if case.known else " (the sweep's minimum allows it)"
    return _Case(name, 0, None if case.result == "caught" else "skipped", words)


def _seconds(start: datetime, end: datetime | None) -> float:
    return max(0, (end - start).total_seconds()) if end else 0


def _totals(cases: Sequence[_Case]) -> dict[str, str]:
    problems = Counter(case.problem for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(problems["failure"]),
        "errors": str(problems["error"]),
        "skipped": str(problems["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
