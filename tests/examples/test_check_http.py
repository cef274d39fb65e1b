"""A checker that was not written for Faultwright, described in TOML."""

import shutil

import pytest

from support.pages import example
from support.processes import ROOT, documents
from support.programs import CHECK_HTTP, require

EXAMPLE = ROOT / "examples/check_http"
SENSORS = "/redfish/v1/Chassis/1/Sensors"


@pytest.mark.needs_server
def test_the_documented_command_grades_the_real_check_http(faultwright):
    require(CHECK_HTTP)
    done = faultwright(*example("referees.md", "sh").split()[1:], "--json", cwd=ROOT)
    assert done.returncode == 0, done.out + done.err
    [run] = documents(done.out)
    assert "monitoring-plugins" in run["provenance"]["referee_version"]
    assert run["gate"]["state"] == "passed"
    [finding] = run["phases"][1]["judgements"][0]["findings"]
    assert finding["subject"] == SENSORS
    assert finding["text"].startswith("HTTP CRITICAL: HTTP/1.") and " 503 " in finding["text"]


@pytest.mark.needs_server
def test_a_wrong_expectation_exits_1(faultwright, tmp_path):
    require(CHECK_HTTP)
    folder = shutil.copytree(EXAMPLE, tmp_path / "a copy")
    text = (folder / "outage.yaml").read_text().replace("gate: true", "")
    (folder / "outage.yaml").write_text(text.replace("kind: WARNING", "kind: CRITICAL"))
    done = faultwright("run", "--json", folder, env={"FAULTWRIGHT_PLUGINS": folder / "check_http.toml"})
    [run] = documents(done.out)
    assert [phase["outcome"] for phase in run["phases"]] == ["passed"] * 3 + ["failed", "passed"], run[
        "reason"
    ]
    assert done.returncode == 1


@pytest.mark.needs_server
def test_without_check_http_nothing_is_proved(faultwright, tmp_path):
    arguments = ("--plugin", "check_http.toml", "run", "outage.yaml")
    done = faultwright(*arguments, cwd=EXAMPLE, env={"CHECK_HTTP": tmp_path / "absent"})
    assert done.returncode == 2
    assert "Install monitoring-plugins-basic" in done.out
