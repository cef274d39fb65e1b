"""A referee that logs an exception and goes on gives a verdict. One that crashes gives none."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.toml_referee.profile import read_vertical
from faultwright.vertical import Finding, Mode, NoOptions, Referee, Report, Vertical
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from support.roll_call import expecting, scenario
from support.walker import Walk

PRELUDE = """\
import sys
def log():
    try:
        1 / 0
    except ZeroDivisionError:
        sys.excepthook(*sys.exc_info())
FOUND, CLEAN = '{"findings": [{"s": "a", "t": "gone"}]}', '{"findings": []}'
def write(text): open(sys.argv[-1].rpartition("=")[2], "w").write(text)
"""
CAPTURE, PARTIAL = "print('a')", "print('a'); sys.exit(2)"


def python(code, *arguments):
    return ["-ISc", PRELUDE + code, *map(str, arguments)]


def outcome(host, referee, exit_code=1, mode=None):
    """Of a run that expects only an exit code, which a crash could give as well."""
    vertical = Vertical(name="suspect", version="1", referees=[referee])
    phase = expecting({"remove": "a"}, exit=exit_code)
    text = scenario(phase, referee=referee.name, config="none", **({"mode": mode} if mode else {}))
    run = Walk.of(replace(host, catalog=Catalog.of(vertical)), text, {}).finish()
    return "crashed" if "crashed with a Python traceback" in run.reason else run.outcome


def in_toml(folder, judge, capture=CAPTURE, validate=""):
    to_file = "write(" in judge
    (folder / "suspect.toml").write_text(f"""\
name = "suspect"
executable = {json.dumps(sys.executable)}
configs_are_paths = false
capture = {{arguments = {json.dumps(python(capture, "{address}"))}, output = "stdout"}}
validate = {{arguments = {json.dumps(python(validate, "{capture}"))}}}
report = {{findings = "findings", subject = "s", text = "t"}}
[judge.only]
arguments = {json.dumps(python(judge, "{capture}", *["{out}"] * to_file))}
output = "{"file" if to_file else "stdout"}"
""")
    return read_vertical(folder / "suspect.toml").referees[0]


@pytest.mark.parametrize(
    ("judge", "exit_code", "expected"),
    [
        ("print(FOUND); log(); sys.exit(1)", 1, "passed"),
        ("log(); write(FOUND); sys.exit(1)", 1, "passed"),
        ("log(); print(CLEAN)", 1, "failed"),
        ("log(); print(CLEAN); sys.exit(2)", 2, "passed"),
        ("log(); sys.exit(2)", 2, "crashed"),
        ("1 / 0", 1, "crashed"),
        ("print(FOUND[:-1]); 1 / 0", 1, "crashed"),
        ("write(FOUND[:-1]); 1 / 0", 1, "crashed"),
        ("print(CLEAN); 1 / 0", 1, "crashed"),
    ],
)
def test_a_traceback_leaves_a_verdict_only_beside_a_whole_report(host, tmp_path, judge, exit_code, expected):
    referee = in_toml(tmp_path, judge, PARTIAL if exit_code == 2 else CAPTURE)
    assert outcome(host, referee, exit_code) == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ({"capture": f"log(); {CAPTURE}", "validate": "log()"}, "passed"),
        ({"capture": f"{CAPTURE}; 1 / 0"}, "crashed"),
        ({"validate": "1 / 0"}, "crashed"),
    ],
)
def test_the_capture_and_validate_commands_may_log_an_exception(host, tmp_path, commands, expected):
    assert outcome(host, in_toml(tmp_path, "print(FOUND); sys.exit(1)", **commands)) == expected


def test_a_partial_capture_may_log_why_it_is_partial(host, tmp_path):
    assert outcome(host, in_toml(tmp_path, "sys.exit(2)", f"log(); {PARTIAL}"), 2) == "passed"


def test_the_report_of_an_earlier_judgement_does_not_cover_a_crash(host, tmp_path):
    once = f"import os; os.mkdir({str(tmp_path / 'once')!r}); write(FOUND); sys.exit(1)"
    vertical = Vertical(name="suspect", version="1", referees=[in_toml(tmp_path, once)])
    text = scenario(expecting({"remove": "a"}, exit=1), expecting(exit=1), referee="suspect", config="none")
    run = Walk.of(replace(host, catalog=Catalog.of(vertical)), text, {}).finish()
    assert [each.outcome for each in run.phases] == ["passed", "incomplete"] and "crashed" in run.reason


@dataclass(frozen=True, kw_only=True)
class ByLines(Referee):
    """Each line that its last command prints is a finding, so any output looks whole to it."""

    programs: tuple

    def capture(self, endpoint, out):
        return python(f"write({CAPTURE!r})", out)

    def judge(self, case):
        return [python(each) for each in self.programs]

    def read(self, case, outputs):
        return Report(tuple(Finding("a", line) for line in outputs[-1].stdout.splitlines()))


@pytest.mark.parametrize(
    ("programs", "expected"),
    [
        (("log(); print(FOUND); sys.exit(1)",), "passed"),
        (("print('a is gone'); 1 / 0",), "crashed"),
        (("sys.exit(1)", "log(); print('a is gone')"), "passed"),
        (("1 / 0", "print(FOUND); sys.exit(1)"), "crashed"),
        (("log(); 1 / 0", "log(); print(FOUND); sys.exit(1)"), "crashed"),
        (("sys.exit(1)", "print('a is gone'); 1 / 0"), "crashed"),
    ],
)
def test_each_command_of_a_python_profile_answers_for_its_own_traceback(host, programs, expected):
    referee = ByLines(
        name="lines",
        executable=sys.executable,
        modes={"only": Mode()},
        options=NoOptions,
        configs_are_paths=False,
        programs=programs,
    )
    assert outcome(host, referee) == expected


@pytest.mark.parametrize(
    ("program", "mode", "expected"),
    [
        ("log(); print(FOUND if JSON else 'a is gone'); sys.exit(1)", "json", "passed"),
        ("log(); print(FOUND if JSON else 1 / 0); sys.exit(1)", "json", "crashed"),
        ("print(1 / 0 if JSON else 'a is gone'); sys.exit(1)", "json", "crashed"),
        ("log(); print('all is well')", "prose", "failed"),
        ("log()", "prose", "crashed"),
        ("print('a is'); 1 / 0", "prose", "crashed"),
    ],
)
def test_a_tool_of_qa_orchestrator_is_vouched_for_by_its_json_command(host, program, mode, expected):
    from qa_orchestrator.referee import Tool

    from faultwright_bridge.referees import adapt_referee

    tool = Tool(
        name="tool",
        executable=sys.executable,
        install_hint="",
        modes=("json", "prose"),
        capture_argv=lambda handle, out: python("write('a')", out),
        judge_argv=lambda mode, configs, captures: python(f"JSON = '--json' in sys.argv\n{program}"),
        json_argv=lambda mode: ("--json",) if mode == "json" else None,
        configs_are_paths=False,
    )
    assert outcome(host, adapt_referee(tool), mode=mode) == expected


@pytest.mark.parametrize(
    ("before", "phase", "expected"),
    [
        ("log()", expecting({"remove": "FAN0"}, exit=1), "passed"),
        ("'detect' in sys.argv and 1 / 0", expecting({"remove": "FAN0"}, exit=1), "incomplete"),
        (
            "'detect' in sys.argv and 1 / 0",
            expecting({"fail": {"region": "/redfish/v1/Chassis/1/Sensors", "status": 503}}, exit=1),
            "incomplete",
        ),
    ],
    ids=["logged", "crashed", "crashed on a partial capture"],
)
def test_the_report_of_coverage_does_not_cover_a_crash_of_detect(host, tmp_path, before, phase, expected):
    real, wrapper = Path(sys.executable).with_name("bmc-sensor-audit"), tmp_path / "audit"
    call = f"import os; sys.stderr.flush(); os.execv({str(real)!r}, sys.argv)"
    wrapper.write_text(f"#!{sys.executable}\n{PRELUDE}{before}\n{call}\n")
    wrapper.chmod(0o755)
    keys = {"substrate": "mock", "setup": {"from_config": True}, "config": "board.json"}
    text = scenario(phase, referee=SENSOR_AUDIT.name, arms=[{"executable": str(wrapper)}], **keys)
    board = {
        "Name": "Sled",
        "Type": "Board",
        "Exposes": [{"Name": n, "Type": "TMP75"} for n in ("FAN0", "T")],
    }
    run = Walk.of(replace(host, catalog=Catalog.load([])), text, {"board.json": json.dumps(board)}).finish()
    assert (run.outcome, "crashed" in run.reason) == (expected, expected == "incomplete"), run.reason
