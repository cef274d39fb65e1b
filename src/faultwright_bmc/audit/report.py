"""Read what `bmc-sensor-audit` wrote: the reports of `coverage` and `regression`, and the attestation."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from faultwright.vertical import Decline, Finding, Output, Refusal, Report

INSTALL = 'pip install "faultwright[bmc]"'


class _Written(BaseModel):
    """Keys that a newer referee adds are ignored; the ones that we read must be there."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Gap(_Written):
    kind: str
    sensor: str
    detail: str
    regression: bool


class _Counts(_Written):
    declared: int
    matched: int


class _Coverage(_Written):
    walk_complete: bool
    counts: _Counts
    findings: list[_Gap]


class _Regression(_Written):
    walks_complete: bool
    changes: list[_Gap]


class _Problem(_Written):
    sensor: str
    problem_type: str
    statement: str


class _NotChecked(_Written):
    sensor: str
    reason: str


class _Checked(_Written):
    invariants: int = 0


class _Attestation(_Written):
    checked: _Checked
    findings: list[_Problem]
    not_checked: list[_NotChecked]


WrittenT = TypeVar("WrittenT", bound=_Written)


def read_coverage(output: Output) -> Report:
    return _report(_coverage(output))


def read_regression(output: Output) -> Report:
    """It reads no config, so it counts nothing as declared."""
    _not_crashed("regression", output)
    regression = _parse(_Regression, output.stdout, "regression", output)
    if regression.walks_complete:
        _not_given_up("regression", output)
    return Report(_findings(regression.changes))


def read_detect(detect: Output, attestation: Path, coverage: Output) -> Report:
    """The attestation leaves out what coverage finds, and a partial walk leaves no attestation."""
    _not_crashed("detect", detect)
    covered = _coverage(coverage)
    report = _report(covered)
    if not covered.walk_complete:
        return report
    if detect.exit_code == 2 and "bmc-sensor-audit[detect]" in detect.stderr:
        raise Refusal(
            "bmc-sensor-audit lacks its [detect] extra, which the mode 'detect' needs. "
            f"Install it with: {INSTALL}. The mode 'coverage' works without it"
        )
    _not_given_up("detect", detect)
    if not attestation.is_file():
        raise Refusal(f"bmc-sensor-audit detect wrote no attestation{_last_words(detect)}")
    attested = _parse(_Attestation, attestation.read_bytes(), "detect", detect)
    problems = (Finding(each.sensor, each.statement, each.problem_type) for each in attested.findings)
    return replace(
        report,
        findings=(*report.findings, *problems),
        declines=tuple(Decline(each.sensor, each.reason) for each in attested.not_checked),
        checked=attested.checked.invariants,
    )


def _coverage(output: Output) -> _Coverage:
    _not_crashed("coverage", output)
    coverage = _parse(_Coverage, output.stdout, "coverage", output)
    if any(gap.kind == "config_unreadable" for gap in coverage.findings):
        raise Refusal(f"bmc-sensor-audit could not read its config{_last_words(output)}")
    if coverage.walk_complete:
        _not_given_up("coverage", output)
    return coverage


def _findings(gaps: list[_Gap]) -> tuple[Finding, ...]:
    return tuple(Finding(gap.sensor, gap.detail, gap.kind, not gap.regression) for gap in gaps)


def _report(coverage: _Coverage) -> Report:
    findings = _findings(coverage.findings)
    if not coverage.walk_complete:
        # The referee then leaves the sensors that it did not reach out of its counts.
        return Report(findings)
    return Report(findings, declared=coverage.counts.declared, matched=coverage.counts.matched)


def _parse(model: type[WrittenT], text: str | bytes, command: str, output: Output) -> WrittenT:
    if not text.strip():
        raise Refusal(f"bmc-sensor-audit {command} wrote no report{_last_words(output)}")
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise Refusal(
            f"bmc-sensor-audit {command} wrote a report that cannot be read ({cause}){_last_words(output)}"
        ) from error


def _not_crashed(command: str, output: Output) -> None:
    """A crash exits 1, as findings do, and may come after the report was written."""
    if "Traceback (most recent call last):" in output.stderr:
        raise Refusal(f"bmc-sensor-audit {command} crashed{_last_words(output)}")


def _not_given_up(command: str, output: Output) -> None:
    """Only a partial walk makes exit 2 a verdict."""
    if output.exit_code == 2:
        raise Refusal(f"bmc-sensor-audit {command} could not judge a complete capture{_last_words(output)}")


def _last_words(output: Output) -> str:
    lines = output.stderr.strip().splitlines()
    return f". It exited {output.exit_code}" + (f" and said: {lines[-1].strip()[:300]}" if lines else "")
