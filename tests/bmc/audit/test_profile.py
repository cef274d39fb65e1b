import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from faultwright.vertical import Decline, Endpoint, Output, Refusal, Remove
from faultwright_bmc import vertical
from faultwright_bmc.audit.profile import SENSOR_AUDIT

BOARD = vertical.example[1]
SENSORS = "/redfish/v1/Chassis/1/Sensors"


def kinds(report):
    return {(finding.subject, finding.kind) for finding in report.findings if not finding.note}


@pytest.mark.parametrize("shape", ["sensors", "legacy", "both"])
def test_the_referee_sees_exactly_the_faults_in_every_shape(audit, mock, shape):
    session = mock(shape=shape)
    session.remove("FAN0")
    session.disable("P12V")
    code, report = audit.judge("coverage", BOARD, [audit.capture(session)])
    assert (code, kinds(report)) == (1, {("FAN0", "declared_absent"), ("P12V", "declared_disabled")})
    assert (report.declared, report.matched, report.checked) == (3, 2, None)
    texts = {finding.subject: finding.text for finding in report.findings}
    assert "not present in the capture at all" in texts["FAN0"]
    assert "State='Disabled'" in texts["P12V"]

    session.restore(())
    code, report = audit.judge("coverage", BOARD, [audit.capture(session)])
    assert (code, report.findings, report.matched) == (0, (), 3)


def test_detect_merges_both_reports_and_keeps_notes_and_declines_apart(audit, mock):
    session = mock([{"name": "INLET_TEMP", "upper_critical": 55}, "STOWAWAY"])
    session.set_value("INLET_TEMP", 90)
    code, report = audit.judge("detect", BOARD, [audit.capture(session)])
    assert code == 1
    assert kinds(report) == {
        ("INLET_TEMP", "threshold_exceeded:reading"),
        ("FAN0", "declared_absent"),
        ("P12V", "declared_absent"),
    }
    assert [finding.subject for finding in report.findings if finding.note] == ["STOWAWAY"]
    assert report.declines == (Decline("INLET_TEMP", "insufficient_samples"),)
    assert (report.checked, report.declared, report.matched) == (2, 3, 1)


def test_detect_reads_the_whole_series_and_coverage_only_its_end(audit, mock):
    session = mock()
    healthy = audit.capture(session)
    session.remove("FAN0")
    code, report = audit.judge("detect", BOARD, [healthy] * 9 + [audit.capture(session)])
    stuck = {each.subject for each in report.findings if "the reading has not changed across" in each.text}
    assert (code, stuck) == (1, {"INLET_TEMP", "P12V"})
    assert ("FAN0", "declared_absent") in kinds(report)


def test_a_partial_walk_is_judged_without_an_attestation_or_counts(audit, mock):
    session = mock()
    session.fail(f"{SENSORS}/s1", 404)
    capture = audit.capture(session)
    assert audit.run(SENSOR_AUDIT.validate(capture)).exit_code == 0
    code, report = audit.judge("detect", BOARD, [capture])
    (finding,) = report.findings
    assert (code, finding.subject) == (2, "(walk)")
    assert finding.subject in SENSOR_AUDIT.own_subjects
    assert "Sensors/s1" in finding.text
    assert (report.checked, report.declared, report.matched) == (None, None, None)


def test_without_the_extra_detect_says_what_to_install_and_coverage_works(audit, mock, tmp_path):
    (tmp_path / "arbiter_engine.py").write_text("raise ModuleNotFoundError('No module named arbiter_engine')")
    audit.environment["PYTHONPATH"] = str(tmp_path)
    captures = [audit.capture(mock())]
    with pytest.raises(Refusal, match=r'pip install "faultwright\[bmc\]"'):
        audit.judge("detect", BOARD, captures)
    assert audit.judge("coverage", BOARD, captures)[0] == 0


def test_an_unreadable_config_is_no_verdict_even_beside_a_partial_walk(audit, mock):
    session = mock()
    session.fail(SENSORS, 503)
    with pytest.raises(Refusal, match=r"could not read its config.*missing\.json"):
        audit.judge("coverage", "missing.json", [audit.capture(session)])


def test_a_path_that_looks_like_a_flag_is_a_path(audit, mock, tmp_path):
    shutil.copy(BOARD, tmp_path / "--help")
    audit.capture(mock()).rename(tmp_path / "--json")
    code, report = audit.judge("coverage", "--help", [Path("--json")])
    assert (code, report.matched) == (0, 3)


def test_the_version_command_prints_a_version(audit):
    assert audit.run(SENSOR_AUDIT.version_arguments).stdout.startswith("bmc-sensor-audit 0.3.")


def test_the_referee_takes_the_login_options(audit, mock, tmp_path):
    options = {"username": "-qa", "password_env": "BMC_PASSWORD", "timeout": 5, "tls": "insecure"}
    arguments = SENSOR_AUDIT.capture(Endpoint(mock().endpoint(1).address, options), tmp_path / "walk.json")
    assert arguments[3:] == ["--username=-qa", "--password-env=BMC_PASSWORD", "--timeout=5", "--insecure"]
    audit.environment["BMC_PASSWORD"] = "secret"
    assert audit.run(arguments).exit_code == 0


def test_tls_is_one_of_three_forms():
    def flag(tls):
        return SENSOR_AUDIT.capture(Endpoint("unused", {"tls": tls}), Path(os.devnull))[-1]

    assert flag({"cafile": "ca.pem"}) == "--cafile=ca.pem"
    assert flag({"pin_sha256": "ab12"}) == "--pin-sha256=ab12"
    with pytest.raises(Refusal, match="tls must be"):
        flag("secure")


CLEAN = json.dumps({"walk_complete": True, "counts": {"declared": 1, "matched": 1}, "findings": []})
ATTESTED = json.dumps({"checked": {"invariants": 2}, "findings": [], "not_checked": []})


@pytest.mark.parametrize(
    ("detect", "attestation", "coverage", "cause"),
    [
        (Output(0, "", ""), ATTESTED, "", "coverage wrote no report"),
        (Output(0, "", ""), ATTESTED, "{}", "walk_complete: Field required"),
        (Output(0, "", ""), ATTESTED, CLEAN[:-9], "Invalid JSON"),
        (Output(0, "", ""), None, CLEAN, "wrote no attestation"),
        (Output(0, "", ""), "[]", CLEAN, "detect wrote a report that cannot be read"),
        (Output(2, "", "no good"), ATTESTED, CLEAN, "could not judge a complete capture.*no good"),
    ],
)
def test_output_without_a_verdict_is_refused(audit, detect, attestation, coverage, cause):
    case = audit.case("detect", BOARD, [Path("walk.json")])
    if attestation:
        Path(SENSOR_AUDIT.judge(case)[0][-1].removeprefix("--attest-out=")).write_text(attestation)
    with pytest.raises(Refusal, match=cause):
        SENSOR_AUDIT.read(case, [detect, Output(0, coverage, "")])


def test_regression_compares_the_last_capture_with_the_baseline_or_else_the_first(audit, mock):
    session = mock()
    healthy = audit.capture(session)
    session.remove("FAN0")
    session.rename("P12V", "RAIL")
    session.set_threshold("INLET_TEMP", "upper_critical", 60)
    faulty = audit.capture(session)
    code, report = audit.judge("regression", BOARD, [healthy, faulty, faulty])
    changes = {("FAN0", "sensor_removed"), ("RAIL", "sensor_renamed"), ("INLET_TEMP", "threshold_moved")}
    assert (code, kinds(report)) == (1, changes)
    case = replace(audit.case("regression", BOARD, [faulty]), baseline=healthy)
    assert kinds(SENSOR_AUDIT.read(case, [audit.run(*SENSOR_AUDIT.judge(case))])) == changes
    session.fail(SENSORS, 503)
    code, report = audit.judge("regression", BOARD, [healthy, audit.capture(session)])
    assert (code, [each.subject for each in report.findings]) == (2, ["(walk)"])


def test_options_change_the_verdict(audit, mock, tmp_path):
    session = mock()
    healthy = audit.capture(session)
    assert audit.judge("detect", BOARD, [healthy] * 10, no_stuck_at=True)[0] == 0
    assert audit.judge("detect", BOARD, [healthy], strict_declines=True)[0] == 1

    file = tmp_path / "declaration.json"
    about = {"format": "bmc-sensor-audit/fleet-baseline/1", "platform": "sled", "derived_from": "a test"}
    declaration = {**about, "sensors": [{"name": "GPU0"}]}
    options = SENSOR_AUDIT.options(declaration=str(file))
    file.write_text(json.dumps(declaration))
    with pytest.raises(Refusal, match="no 'reviewed' marker"):
        SENSOR_AUDIT.subjects([BOARD], options)
    file.write_text(json.dumps({**declaration, "reviewed": {"by": "a test", "on": "2026-01-01"}}))
    assert "GPU0" in SENSOR_AUDIT.subjects([BOARD], options)
    assert kinds(audit.judge("coverage", BOARD, [healthy], **dict(options))[1]) == {
        ("GPU0", "declared_absent")
    }

    session.rename("FAN0", "-FAN0")
    pair = [healthy, audit.capture(session)]
    assert audit.judge("regression", BOARD, pair, aggregation_prefixes={"": "-"}, strict_fields=True)[0] == 0


def test_the_anchors_are_clean_and_then_flagged_in_every_mode(audit, mock):
    anchors = YAML(typ="safe").load(SENSOR_AUDIT.anchors)
    config = SENSOR_AUDIT.anchors.with_name(anchors["config"])
    assert (anchors["substrate"], anchors["setup"]) == ("mock", {"from_config": True})
    session, fault = mock(config=config), Remove.model_validate(anchors["fault"]["remove"])
    clean = audit.capture(session)
    fault.apply(session, fault.remember(session))
    faulty = audit.capture(session)
    for mode in SENSOR_AUDIT.modes:
        assert audit.judge(mode, config, [clean])[0] == 0
        code, report = audit.judge(mode, config, [clean, faulty])
        assert (code, [each.subject for each in report.findings]) == (1, [fault.entity])


def test_a_report_that_has_half_of_a_surrogate_pair_is_read(audit, mock, tmp_path):
    board = {"Name": "Sled", "Type": "Board", "Exposes": [{"Name": "FAN\ud800", "Type": "TMP75"}]}
    (tmp_path / "odd.json").write_text(json.dumps(board))
    code, report = audit.judge("coverage", tmp_path / "odd.json", [audit.capture(mock())])
    assert (code, kinds(report)) == (1, {("FAN\ud800", "declared_absent")})
