"""Read what `bmc-sensor-audit` wrote: the reports of `coverage` and `regression`, and the attestation."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from faultwright.vertical import Decline, Finding, Output, Refusal, Report

INSTALL = 'pip install "faultwright[bmc]"'


class _RefereeJson(BaseModel):
    """Keys that a newer referee adds are ignored; the ones that we read must be there."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Finding(_RefereeJson):
    kind: str
    sensor: str
    detail: str
    regression: bool


class _Counts(_RefereeJson):
    declared: int
    matched: int


class _Coverage(_RefereeJson):
    walk_complete: bool
    counts: _Counts
    findings: list[_Finding]


class _Regression(_RefereeJson):
    walks_complete: bool
    changes: list[_Finding]


class _Problem(_RefereeJson):
    sensor: str
    problem_type: str
    statement: str


class _NotChecked(_RefereeJson):
    sensor: str
    reason: str


class _Checked(_RefereeJson):
    invariants: int = 0


class _Attestation(_RefereeJson):
    checked: _Checked
    findings: list[_Problem]
    not_checked: list[_NotChecked]


JsonT = TypeVar("JsonT", bound=_RefereeJson)


def read_coverage(output: Output) -> Report:
    return _report(_coverage(output))


def read_regression(output: Output) -> Report:
    """`regression` reads no config, so the report has no `declared` or `matched` count."""
    regression = _parse(_Regression, output.stdout, "regression", output)
    if regression.walks_complete:
        _refuse_exit_2("regression", output)
    return Report(_findings(regression.changes))


def read_detect(detect: Output, attestation: Path, coverage: Output) -> Report:
    """Merge the attestation with the report of `coverage`, whose findings it lacks.

    After a partial capture, `detect` writes no attestation, so only the report of `coverage` is used.
    """
    covered = _coverage(coverage)
    report = _report(covered)
    if not covered.walk_complete:
        return report
    if detect.exit_code == 2 and "bmc-sensor-audit[detect]" in detect.stderr:
        raise Refusal(
            "bmc-sensor-audit lacks its [detect] extra, which the mode 'detect' needs. "
            f"Install it with: {INSTALL}. The mode 'coverage' works without it"
        )
    _refuse_exit_2("detect", detect)
    if not attestation.is_file():
        raise Refusal(f"bmc-sensor-audit detect wrote no attestation{_how_it_ended(detect)}")
    attested = _parse(_Attestation, attestation.read_bytes(), "detect", detect)
    problems = (Finding(each.sensor, each.statement, each.problem_type) for each in attested.findings)
    return replace(
        report,
        findings=(*report.findings, *problems),
        declines=tuple(Decline(each.sensor, each.reason) for each in attested.not_checked),
        checked=attested.checked.invariants,
    )


def _coverage(output: Output) -> _Coverage:
    coverage = _parse(_Coverage, output.stdout, "coverage", output)
    if any(entry.kind == "config_unreadable" for entry in coverage.findings):
        raise Refusal(f"bmc-sensor-audit could not read its config{_how_it_ended(output)}")
    if coverage.walk_complete:
        _refuse_exit_2("coverage", output)
    return coverage


def _findings(entries: list[_Finding]) -> tuple[Finding, ...]:
    return tuple(Finding(entry.sensor, entry.detail, entry.kind, not entry.regression) for entry in entries)


def _report(coverage: _Coverage) -> Report:
    findings = _findings(coverage.findings)
    if not coverage.walk_complete:
        # The referee then leaves the sensors that it did not reach out of its counts.
        return Report(findings)
    return Report(findings, declared=coverage.counts.declared, matched=coverage.counts.matched)


def _parse(model: type[JsonT], text: str | bytes, command: str, output: Output) -> JsonT:
    if not text.strip():
        raise Refusal(f"bmc-sensor-audit {command} wrote no report{_how_it_ended(output)}")
    try:
        # Pydantic's own parser refuses half of a surrogate pair, which a BMC may have in a sensor's name.
        return model.model_validate(json.loads(text))
    except (ValueError, RecursionError) as error:
        problem = f"bmc-sensor-audit {command} wrote a report that cannot be read ({_cause(error)})"
        raise Refusal(problem + _how_it_ended(output)) from error


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return f"Invalid JSON: {error}"
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))


def _refuse_exit_2(command: str, output: Output) -> None:
    """Call this for a complete capture. Exit 2 is a valid verdict only for a partial one."""
    if output.exit_code == 2:
        raise Refusal(f"bmc-sensor-audit {command} could not judge a complete capture{_how_it_ended(output)}")


def _how_it_ended(output: Output) -> str:
    lines = output.stderr.strip().splitlines()
    return f". It exited {output.exit_code}" + (f" and said: {lines[-1].strip()[:300]}" if lines else "")
