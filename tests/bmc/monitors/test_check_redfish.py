"""Runs the real check_redfish. `make test-check-redfish` runs these tests, and `make test` does not."""

import os

import pytest

from support import dell_by_hand
from support.pages import example
from support.processes import documents

pytestmark = [pytest.mark.needs_server, pytest.mark.timeout(3600)]

RELEASES = ["1.9.0", "2.0.0"]
DRIVE = "PCIe SSD in Slot 0 in Bay 1"


@pytest.fixture
def dell(test_data):
    return test_data / "vendor-dumps/dell-idrac"


@pytest.fixture
def grade(faultwright, check_redfish):
    """With `release`, that one is found on PATH. Without it, both are arms."""

    def graded(*arguments, release=None, **repeated):
        env = {"PATH": f"{check_redfish[release].parent}:{os.environ['PATH']}"} if release else {}
        repeated["arm"] = [] if release else [f"{name}={path}" for name, path in check_redfish.items()]
        flags = [f"--{flag}={value}" for flag, values in repeated.items() for value in values]
        done = faultwright("grade", "check_redfish", "--json", *arguments, *flags, env=env, timeout=3500)
        [run] = documents(done.out)
        assert run["scorecard"], run["reason"]
        return run

    return graded


def results(run, *keys):
    return {tuple(case[key] for key in keys): case["result"] for case in run["scorecard"]["results"]}


@pytest.mark.parametrize("release", RELEASES)
def test_critical_parts_of_the_dell_are_caught_and_removed_ones_missed(grade, dell, release):
    parts = ["System Board Fan1A", "CPU1 Temp", "PS2 Status"]
    run = grade("--mockup", dell, release=release, entity=parts, fault=["health", "remove"])
    assert results(run, "entity", "fault") == {
        **{(part, "health"): "caught" for part in parts},
        **{(part, "remove"): "missed" for part in parts},
    }
    assert (run["exit_code"], run["gate"]["state"], run["scorecard"]["false_alarms"]) == (1, "passed", 0)
    assert run["provenance"]["referee_version"].startswith(release)


def test_a_failed_dimm_and_drive_are_caught_only_with_their_options(grade, dell):
    for options, result in (([], "missed"), (["memory", "storage=true"], "caught")):
        run = grade("--mockup", dell, entity=["DIMM A1", DRIVE], fault=["health"], option=options)
        assert list(results(run, "entity", "arm").values()) == [result] * 4
        assert run["scorecard"]["false_alarms"] == 0


def test_the_temperature_regression_is_the_difference_of_the_releases(grade, dell, tmp_path):
    page = tmp_path / "report.html"
    run = grade("--mockup", dell, "--html", page, entity=["CPU1 Temp"], fault=["set", "trip"])
    assert results(run, "fault", "arm") == {
        ("set", "1.9.0"): "caught",
        ("set", "2.0.0"): "missed",
        ("trip", "1.9.0"): "caught",
        ("trip", "2.0.0"): "caught",
    }
    assert "differ" in page.read_text()


def test_each_kind_on_the_shipped_server_is_caught_under_its_name(grade):
    parts = ["Fan 2", "Inlet Temp", "12V Rail", "Power Supply 2", "CPU 2", "DIMM A1", "RAID Controller"]
    parts += ["Drive 1", "Boot Volume", "NIC 1", "eth0"]
    run = grade(entity=parts, fault=["health"], option=["memory", "storage", "proc", "nic"])
    assert results(run, "entity", "arm") == {(part, arm): "caught" for part in parts for arm in RELEASES}
    assert (run["exit_code"], run["scorecard"]["false_alarms"]) == (0, 0)


def test_on_the_gb200_it_is_never_quiet_and_catches_nothing(grade, test_data):
    [gb200] = test_data.glob("vendor-dumps/*gb200*")
    run = grade("--mockup", gb200, "--sample=3", release="2.0.0", fault=["health"])
    [noisy] = run["scorecard"]["never_quiet"]
    assert (run["exit_code"], noisy["unknown"], run["scorecard"]["caught"]) == (2, True, 0)
    assert "never quiet" in run["reason"]


def test_the_manuals_scenario_expects_unknown(faultwright, check_redfish, tmp_path):
    (tmp_path / "unknown.yaml").write_text(example("reference/referees.md", "yaml"))
    env = {"PATH": f"{check_redfish['2.0.0'].parent}:{os.environ['PATH']}"}
    done = faultwright("run", tmp_path / "unknown.yaml", env=env)
    assert done.returncode == 0, done.out


@pytest.mark.parametrize("options", [[], ["memory", "storage", "proc"]], ids=["default", "more"])
def test_each_result_is_what_the_plug_in_says_of_the_fault_written_by_hand(
    grade, check_redfish, dell, options
):
    cases = grade("--mockup", dell, option=options)["scorecard"]["results"]
    recording = dell_by_hand.read_recording(dell)
    flags = [f"--{name}" for name in ("fan", "temp", "power", *options)]
    ours, theirs = {}, {}
    with dell_by_hand.asking() as ask:
        assert [ask(path, recording, flags).returncode for path in check_redfish.values()] == [0, 0]
        for case in cases:
            fault = case["fault"], case["kind"], case["entity"], case["address"]
            key, (tree, words) = (case["arm"], *fault), dell_by_hand.with_fault(recording, *fault)
            done = ask(check_redfish[case["arm"]], tree, flags)
            lines = done.stdout.partition("|")[0].splitlines()
            named = any(words in line for line in lines if not line.startswith("[OK]"))
            alarm = "caught" if named else "noticed"
            theirs[key] = (
                "incomplete" if done.stderr else ["missed", alarm, alarm, "incomplete"][done.returncode]
            )
            ours[key] = case["result"]
    assert ours == theirs and len(ours) == len(cases) > 500
    assert {"caught", "missed"} <= set(ours.values())
    assert not any(case["false_alarms"] for case in cases)
