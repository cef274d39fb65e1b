"""`faultwright lint`: each rule, and the command around them."""

import re
import shutil

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.lint import rule_names
from faultwright_bmc import vertical
from support.linting import lint_file
from support.processes import ROOT, documents

CATALOG = Catalog.of(vertical)
HEAD = """\
format: faultwright/1
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: board.json
setup: {from_config: true, noise: true}
"""
HEALTHY = "  - {captures: 10, expect: {referee: {exit: 0}}}\n"
NAMED = "{referee: {exit: 1, findings: {names: [FAN0], not_names: [P12V]}}}"
FAULT = f"  - action: {{remove: FAN0}}\n    expect: {NAMED}\n"
GOOD = f"{HEAD}phases:\n{HEALTHY}{FAULT}"
DETECT = GOOD.replace("coverage", "detect")
FROZEN = DETECT.replace("{remove: FAN0}", "{freeze: FAN0}\n    captures: 14")
DRIFT = DETECT.replace("remove: FAN0", "set: {entity: FAN0, to: 1}")
QUIET_DRIFT = DRIFT.replace(NAMED, "{referee: {exit: 0}}")
SECOND = GOOD + FAULT.replace("remove: FAN0", "remove: INLET_TEMP").replace("FAN0", "INLET_TEMP")
SWEEP = HEAD.replace("coverage", "detect") + "sweep:\n  faults: [freeze]\n  seed: 1\n"
LATER = f"  - expect: {NAMED}\n"
ARMS = GOOD.replace("mode: coverage", "arms: {old: coverage, new: coverage}")
ONLY_OLD = "{arms: {old: {exit: 1, findings: {names: [FAN0], not_names: [P12V]}}}}"
MONITOR = f"""\
format: faultwright/1
substrate: mock
referee: check_redfish
setup: {{entities: [FAN0, P12V], noise: true}}
phases:
{HEALTHY}{FAULT}"""

LOGS = """\
format: faultwright/1
substrate: mock
phases:
  - {wait: 1s, expect: {log: {none: {severity: Critical}}}}
  - {action: {remove: Fan 1}, expect: {log: {has: {id: "*.FanRemoved"}}}}
  - {action: {undo: last}, expect: {log: {none: {id: "*.FanRemoved"}}}}
""".replace("mock", "mock\nsetup: {entities: [Fan 1]}")

EXAMPLES = [
    # The rule, a passing example, the edit that makes it fail, and the line that is then blamed.
    ("syntax", GOOD, "  - action", "\t- action", 9),
    ("duplicate-key", GOOD, "mode: coverage", "mode: coverage\nmode: detect", 5),
    ("duplicate-key", GOOD, "captures: 10", "captures: 10, walks: 10", 8),
    ("near-miss-key", GOOD, "not_names", "not_name", 10),
    ("unknown-key", GOOD, "mode:", "zzz:", 4),
    ("unknown-name", GOOD, "[P12V]", "[P21V]", 10),
    ("asserts-nothing", GOOD, NAMED, "{}", 10),
    ("asserts-nothing", GOOD, HEALTHY + FAULT, "  - action: {remove: FAN0}\n", 7),
    ("unjudged-arm", ARMS.replace(NAMED, ONLY_OLD), "{referee: {exit: 0}}", "{arms: {old: {exit: 0}}}", 4),
    ("unjudged-arm", ARMS.replace(NAMED, ONLY_OLD), "{captures: 10,", "{baseline: true,", 4),
    ("cannot-evaluate", GOOD, "exit: 0", "checked: 3", 8),
    ("cannot-evaluate", GOOD, "{remove: FAN0}", "{manager_reset: {}}", 9),
    ("cannot-evaluate", GOOD, NAMED, "{ready_within: 5s}", 10),
    ("cannot-evaluate", DRIFT, "detect", "coverage", 10),
    ("cannot-evaluate", MONITOR, "remove: FAN0", "freeze: FAN0", 8),
    ("invalid", GOOD, "config: board.json\n", "", 1),
    ("invalid", GOOD, "captures: 10", "captures: 0", 8),
    ("invalid", GOOD, "board.json", "gone.json", 5),
    ("double-quoted-backslash", GOOD + "name: 'C:\\temp'\n", "'C:\\temp'", '"C:\\temp"', 11),
    ("double-quoted-backslash", GOOD + "name: 'fan\\d'\n", "'fan\\d'", '"fan\\d"', 11),
    ("double-quoted-backslash", GOOD + 'name: &a "\\\\n \\"\\u00e9\n  b" # "\\n"\n', "  b", "  \\n", 11),
    ("unjudged-fault", GOOD, f"    expect: {NAMED}\n", "", 9),
    ("unjudged-fault", GOOD, f"    expect: {NAMED}\n", "  - action: {undo: last}\n" + HEALTHY, 9),
    ("phase-asserts-nothing", GOOD + LATER, f"    expect: {NAMED}\n", "", 9),
    ("referee-not-asked", GOOD, NAMED, "{substrate: {FAN0: absent}}", 9),
    ("unnamed-subject", GOOD, "{names: [FAN0], ", "{", 10),
    ("stale-subject", SECOND, "names: [INLET_TEMP]", "names: [FAN0]", 12),
    ("no-healthy-phase", GOOD, HEALTHY, "", 8),
    ("no-healthy-phase", GOOD.replace(HEALTHY, "  - baseline: true\n"), "baseline: true", "captures: 1", 9),
    ("no-control", GOOD, ", not_names: [P12V]", "", 10),
    ("no-control", GOOD.replace("not_names: [P12V]", "only: true"), "only: true", "only: false", 10),
    ("blind-mode", QUIET_DRIFT, "detect", "coverage", 10),
    ("blind-mode", QUIET_DRIFT + "arms: [coverage, detect]\n", "detect]", "regression]", 10),
    ("blind-mode", SWEEP, "detect", "coverage", 8),
    ("too-few-captures", DETECT, "captures: 10", "captures: 9", 8),
    ("too-few-captures", FROZEN, "captures: 14", "captures: 13", 11),
    ("too-few-captures", FROZEN, "exit: 1", "exit: 1, within: 13", 11),
    ("too-few-captures", GOOD, "exit: 0", "exit: 0, within: 11", 8),
    ("too-few-captures", SWEEP, "seed: 1", "captures: 13", 9),
    ("too-few-captures", SWEEP, "seed: 1", "baseline_captures: 9", 9),
    ("small-window", FROZEN + "window: 14\n", "window: 14", "window: 13", 12),
    ("small-window", DETECT + "    window: 10\n", "window: 10", "window: 9", 11),
    ("small-window", SWEEP + "window: 24\n", "window: 24", "window: 5", 10),
    ("freeze-without-noise", FROZEN, ", noise: true", "", 9),
    ("freeze-without-noise", SWEEP, ", noise: true", "", 8),
    ("unreplaced-variable", GOOD, "captures: 10", 'note: "${fan}", captures: 10', 8),
    ("replaced-phases", GOOD, "phases:", "include: shared.yaml\nphases:", 8),
    ("exact-glob", LOGS, "severity: Critical", "id: Panic", 5),
    ("unproven-glob", LOGS, "severity: Critical", "id: '*Pnaic'", 5),
    ("empty-log-window", LOGS, "wait: 1s, ", "", 5),
    ("unwatched-action", LOGS, 'log: {has: {id: "*.FanRemoved"}}', "substrate: {Fan 1: absent}", 6),
    ("unknown-name", LOGS, "Critical", "Critcal", 5),
    ("own-baseline", GOOD, "captures: 10", "baseline: true", 8),
    ("live-only", GOOD, "{exit: 0}", "{exit: 0}, substrate: {FAN0: reading}", 8),
]


@pytest.fixture
def write(tmp_path):
    shutil.copy(vertical.example[1], tmp_path)

    def written(text, name="scenario.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return written


@pytest.mark.parametrize(("rule", "good", "old", "new", "line"), EXAMPLES, ids=[row[0] for row in EXAMPLES])
def test_a_rule_passes_its_good_example_and_finds_the_bad_one(write, rule, good, old, new, line):
    write(f"phases:\n{HEALTHY}", "shared.yaml")
    assert lint_file(write(good), CATALOG) == []
    remarks = lint_file(write(good.replace(old, new, 1)), CATALOG)
    [found] = [each for each in remarks if each.rule == rule]
    assert found.line == line
    assert found.message
    assert found.fix
    assert [each for each in remarks if each.fails(strict=True) and each is not found] == []


def test_every_rule_has_examples_and_is_in_the_manual():
    manual = re.findall(
        r"^\| `([a-z][a-z-]+)` \| (?:error|warn|info)", (ROOT / "docs/reference/cli.md").read_text(), re.M
    )
    assert {row[0] for row in EXAMPLES} == rule_names(CATALOG) == set(manual)


def test_a_repeated_phase_is_blamed_once(write):
    text = f"{HEAD}phases:\n{HEALTHY}  - repeat: 500\n    action: {{freeze: FAN0}}\n"
    assert [each.rule for each in lint_file(write(text), CATALOG)] == ["unjudged-fault"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_place_of_a_backslash_is_the_same_in_any_encoding(write, encoding):
    text = ('name: "é\\t"\n' + GOOD).replace("\n", "\r\n")
    [found] = lint_file(write(text, encoding=encoding), CATALOG)
    assert (found.rule, found.line, found.column) == ("double-quoted-backslash", 1, 7)


def test_the_bundled_scenarios_and_examples_pass_strictly_and_their_info_is_shown(faultwright):
    paper = ROOT / "examples/paper"
    paths = [vertical.example[0].parent, vertical.demo.scenario, paper, ROOT / "examples/check_http"]
    done = faultwright(
        "--plugin", paper / "vertical.py", "lint", "--strict", *paths, env={"PYTHONPROFILEIMPORTTIME": 1}
    )
    assert done.returncode == 0, done.out
    assert "[live-only]" in done.out
    assert done.out.endswith(" files: 0 errors, 0 warnings\n")
    imported = set(re.findall(r"\| +(\w+)", done.err))
    assert "typer" in imported
    assert not imported & {"temporalio", "sqlalchemy"}


def test_a_warning_exits_1_only_when_strict(faultwright, write):
    path = write(GOOD.replace(HEALTHY, ""))
    lenient, strict = faultwright.forked("lint", path), faultwright.forked("lint", "--strict", path)
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert lenient.out.startswith(f"{path}:8:5: warning: ")
    assert "\n  fix: Start with a phase" in lenient.out


def test_an_error_exits_1_and_an_unreadable_path_2_with_the_others_still_linted(faultwright, write):
    typo, empty = write(GOOD.replace("not_names", "not_name")), write("", "empty.yaml")
    done = faultwright.forked("lint", "--json", typo, empty)
    first, second = documents(done.out)
    assert done.returncode == 1
    assert first == {
        "file": str(typo),
        "line": 10,
        "column": 59,
        "severity": "error",
        "rule": "near-miss-key",
        "message": "phase 2: unknown key 'not_name'",
        "fix": "Did you mean 'not_names'?",
    }
    assert (second["rule"], second["line"], second["column"]) == ("invalid", 1, 1)
    done = faultwright.forked("lint", "--json", "missing.yaml", typo)
    assert (done.returncode, documents(done.out)) == (2, [first])
    assert "missing.yaml: cannot be read" in done.err


def test_help_shows_arguments_plainly(faultwright):
    shown = faultwright.forked("lint", "--help").out
    assert "lint [OPTIONS] PATH...\n" in shown
    assert "  PATH...  Scenario files" in shown
