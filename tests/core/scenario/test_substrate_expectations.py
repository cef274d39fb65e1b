"""What `check` and `lint` say of a scenario that tests the substrate itself."""

import pytest

from faultwright.plugins.catalog import Catalog
from support import logbook
from support.linting import lint_file

HEAD = "format: faultwright/1\nsubstrate: logbook\n"
NONE = "expect: {log: {none: {severity: Critical}}}"
BOOT = f"{{action: {{reboot: }}, {NONE}}}"


@pytest.fixture(scope="module")
def catalog():
    return Catalog.of(logbook.vertical)


@pytest.fixture
def save(tmp_path):
    def save(*phases, head=HEAD):
        (tmp_path / "s.yaml").write_text(
            head + "phases:\n" + "".join(f"  - {each}\n" for each in phases), "utf-8"
        )
        return tmp_path / "s.yaml"

    return save


@pytest.mark.parametrize(
    ("phase", "pointed", "cause"),
    [
        ("expect: {referee: {exit: 0}}", "referee", "'referee' is missing"),
        ("expect: {audit: {exit: 0}}", "audit", "'referee' is missing"),
        ("expect: {arms: {x: {exit: 0}}}", "arms", "'referee' is missing"),
        ("baseline: true", "baseline", "'referee' is missing"),
        ("window: 3", "window", "'referee' is missing"),
        ("captures: 3", "captures", "nothing is captured"),
        ("{interval: 1s, duration: 1m}", "duration", "Use 'wait'"),
        ("expect: {log: }", "log", "expects nothing"),
        ("expect: {log: {within: 1s}}", "log", "Give 'has' or 'none'"),
        ("expect: {log: {none: []}}", "none", "expects nothing"),
        ("expect: {log: {none: {}}}", "none", "selects no kind"),
        ("expect: {log: {none: Critical}}", "Critical", "'Critical' needs a field. Write {id:"),
        ("expect: {log: none}", "none", "'log' takes 'has' or 'none'"),
        ("expect: {log: {has: {MessageId: x}}}", "MessageId", "Did you mean 'id'?"),
        ("expect: {log: {has: {id: *.Gone}}}", "*.Gone", "starts with * needs quotes"),
        ("expect: {log: {none: {text: \u201c*lost*\u201d}}}", "\u201c", "typographic quotes"),
        ("expect: {log: {none: {id: [x, \u2018*.Lost']}}}", "\u2018", "typographic quotes"),
        ("expect: {log: {none: {text: lost*\xa0# why}}}", "lost", "special space U+00A0"),
        ('expect: {log: {none: {text: "*C:\\temp*"}}}', '"*C', "For a backslash use single quotes"),
        ("expect: {log: {none: {severity: , id: x}}}", "severity", "is empty"),
        ("expect: {log: {none: {severty: OK}}}", "severty", "Did you mean 'severity'?"),
        ("expect: {log: {none: {severity: Critcal}}}", "Critcal", "Did you mean 'Critical'?"),
        ("expect: {log: {none: [{id: x}, {severity: [ok, Error]}]}}", "Error", "no severity named"),
        ("expect: {log: {has: {id: x, except: {severity: Warn}}}}", "Warn", "Did you mean 'Warning'?"),
        ("expect: {log: {none: {id: x}, except: y}}", "except", "belongs under"),
        ("expect: {none: {id: x}}", "none", "belongs under 'log'"),
        ("expect: {log: {none: {id: x, except: [y, X]}}}", "except", "takes back every entry"),
        ("expect: {log: {none: {severity: OK, except: '*'}}}", "except", "takes back every entry"),
        ("expect: {log: {has: {id: x, text: y}, none: {id: x}}}", "none", "that 'has' needs"),
        ("expect: {log: {none: {id: x}, within: 1m}}", "within", "'wait'"),
        ("expect: {substrate: {b: {}}}", "b:", "expects nothing"),
        ("expect: {substrate: {b: {min: }}}", "min", "is empty"),
        ("expect: {substrate: {b: {min: 2, max: 1}}}", "min", "could never hold"),
        ("expect: {substrate: {b: {min: 2, at_least: 1}}}", "at_least", "mean the same"),
        ("expect: {substrate: {b: {max: .inf}}}", ".inf", "number"),
        ("expect: {substrate: {b: {max: nan}}}", "nan", "finite"),
        ("expect: {substrate: {b: {max: 1, state: absent}}}", "state", "could never hold"),
        ("expect: {substrate: {b: {health: Critcal}}}", "Critcal", "Did you mean 'Critical'?"),
    ],
)
def test_a_mistake_in_a_phase_is_refused_at_its_place(save, refusal, phase, pointed, cause):
    error = refusal(save(BOOT, phase))
    assert cause in error.problem and (error.line, error.column) == (5, 5 + phase.rindex(pointed))


@pytest.mark.parametrize(
    "key",
    [
        "mode: detect",
        "gate: true",
        "baseline: true",
        "window: 3",
        "guard: x",
        "sweep: {faults: remove}",
        "arms: [a]",
    ],
)
def test_a_key_that_needs_a_referee_is_refused(save, refusal, key):
    assert "'referee' is missing" in refusal(save(BOOT, head=f"{HEAD}{key}\n")).problem


@pytest.mark.parametrize(
    ("expect", "native", "cause"),
    [
        ("log: {has: {id: x}}", True, "the memory tier keeps no event log"),
        ("log: {has: {id: x}}", False, "needs `format: faultwright/1`"),
        ("substrate: {spare: {state: reading}}", False, "needs `format: faultwright/1`"),
    ],
)
def test_the_tier_and_the_format_must_have_it(write, expect, native, cause):
    path = write(f"expect: {{{expect}}}", native=native)
    [remark] = [each for each in lint_file(path, Catalog.load([])) if each.severity == "error"]
    assert cause in remark.message


def test_the_config_goes_to_the_tier_and_no_default_referee_slips_in(write):
    swap = {
        "referee: bmc-sensor-audit\n": "",
        "memory": "mock",
        "referee: {exit: 0}": "substrate: {FAN: reading}",
    }
    swap |= {"{entities: [BOW_TEMP, AFT_TEMP, spare]}": "{from_config: true}", "FAN": "BOW_TEMP"}
    assert lint_file(write(swap=swap, native=True), Catalog.load([])) == []


@pytest.mark.parametrize(
    ("phases", "rules"),
    [
        (["{action: {cause: a}, expect: {log: {has: {id: x}}}}", "action: {undo: last}", BOOT, BOOT], []),
        ([BOOT.replace("severity: Critical", "id: FanRemoved")], ["exact-glob"]),
        ([BOOT.replace("severity: Critical", "text: '*fna*'")], ["unproven-glob"]),
        (
            [
                BOOT.replace("none: {severity: Critical}", "has: {id: X}"),
                BOOT.replace("severity: Critical", "id: x"),
            ],
            [],
        ),
        ([NONE], ["empty-log-window"]),
        ([f"{{wait: 1m, {NONE}}}"], []),
        ([BOOT, "action: {reboot: }", BOOT], ["unwatched-action", "phase-asserts-nothing"]),
        (
            ["action: {cause: a}", "expect: {log: {has: {id: x}}}"],
            ["phase-asserts-nothing", "empty-log-window"],
        ),
        ([BOOT, "action: {cause: a}"], ["unjudged-fault"]),
    ],
)
def test_lint(save, catalog, phases, rules):
    remarks = lint_file(save(*phases), catalog)
    assert [each.rule for each in remarks] == rules
    assert not any("referee" in each.message + each.fix for each in remarks)
