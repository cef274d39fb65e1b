import io
import re

import pytest

from faultwright.records.events import Event
from faultwright_cli.output import summary
from faultwright_cli.output.progress import Progress
from faultwright_cli.output.sweep_progress import SweepProgress
from support.made_up_runs import START, at, case, graded, run, swept

ARMS = ("1.9", "2.0")
FAULTS = ("remove", "disable", "set", "health", "trip", "absent")
SERVER = {
    **{(kind, fault): "silent" for kind in ("fan", "supply", "temperature", "voltage") for fault in FAULTS},
    **{(kind, fault): "never_fetched" for kind in ("drive", "memory") for fault in FAULTS},
    ("fan", "health"): "caught",
    ("supply", "health"): "noticed",
    ("temperature", "set"): "caught/silent",
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(document, stream=None):
    summary.show(document, lambda *_: "", stream := stream or io.StringIO())
    return stream.getvalue()


def lines(document):
    return [" ".join(line.split()) for line in shown(document).splitlines() if line][1:]


def test_the_difference_comes_first_then_what_every_arm_misses_said_once():
    assert lines(swept(graded(SERVER, ARMS)))[:10] == [
        "The arms differ: 3 of 108 cases",
        "set temperature 3 of 3",
        "[1.9] caught: set temperature 1 to 51.7: caught",
        "[2.0] missed: set temperature 1 to 51.7: silent",
        "Blind spots of every arm: 99 of 108 cases",
        "never fetched",
        "drive, memory",
        "fetched, and ignored",
        "remove fan 3 of 3, supply 3 of 3, temperature 3 of 3, voltage 3 of 3",
        "e.g. remove fan 1 to 51.7",
    ]


def test_the_matrix_has_a_row_for_each_arm_only_where_they_differ():
    found = lines(swept(graded(SERVER, ARMS)))
    assert found[found.index("Caught remove disable set health trip absent") + 1 : -1] == [
        "fan 0/3 0/3 0/3 3/3 0/3 0/3",
        "supply 0/3 0/3 0/3 0/3~ 0/3 0/3",
        "temperature [1.9] 0/3 0/3 3/3* 0/3 0/3 0/3",
        "temperature [2.0] 0/3 0/3 0/3* 0/3 0/3 0/3",
        "~ noticed, * the arms differ",
        "nothing caught: voltage, drive, memory",
        "[1.9] 108 cases: 6 caught, 3 noticed, 99 missed",
        "[2.0] 108 cases: 3 caught, 3 noticed, 102 missed",
        "The arms differ: set on temperature",
    ]


def test_arms_that_do_not_differ_are_said_not_to():
    found = lines(swept(graded({("fan", "set"): "silent"}, ARMS)))
    assert found[:2] == [
        "No case shows a difference between the arms",
        "Blind spots of every arm: 3 of 3 cases",
    ]


def test_more_entities_make_no_more_lines():
    assert len(lines(swept(graded(SERVER, ARMS, each=100)))) == len(lines(swept(graded(SERVER, ARMS)))) < 40


@pytest.mark.parametrize("width", [40, 80])
def test_a_terminal_gets_the_same_words_within_its_width(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    document = swept(graded(SERVER, ARMS))
    coloured = shown(document, Terminal())
    plain = re.sub("\x1b\\[[\\d;]*m", "", coloured)
    assert max(map(len, plain.splitlines())) <= width
    assert set(plain.split()) == set(shown(document).split())
    assert plain.count("/3") == shown(document).count("/3")


def test_a_monitor_that_is_never_quiet_is_the_first_thing_said():
    noise = {"referee": "eye", "unknown": True, "findings": [{"subject": "-", "text": "no data"}]}
    first = lines(swept(graded(SERVER, ARMS), "incomplete", [{**noise, "finding_count": 5}]))[:3]
    assert first == ["eye is never quiet. With no fault, it cannot tell", "no data", "and 4 more"]


def test_trouble_in_one_case_of_many_is_shown_with_its_cause():
    cases = graded(SERVER)
    cases[70] |= {"result": "incomplete", "why": None, "detail": "it timed out"}
    cases[9] |= {"false_alarms": ["pump"], "false_alarm_count": 1}
    text = " ".join(lines(swept(cases, planned=120)))
    assert (
        "nothing was proved: 1 of 108 cases absent voltage 1 of 3 (voltage 2) e.g. voltage 2: it timed out"
        in text
    )
    assert "False alarms: 1 of 108 cases health fan 1 of 3 (fan 1) e.g. fan 1: 1 false alarm: pump." in text
    assert "12 of 120 cases not run" in text


def test_a_kind_that_is_only_partly_unfetched_says_which_entities():
    cases = graded({("fan", "set"): "never_fetched", ("drive", "set"): "never_fetched"})
    cases[0] |= {"result": "caught", "why": None}
    assert lines(swept(cases))[1:5] == [
        "never fetched",
        "drive",
        "never fetched, in some cases of a kind",
        "fan 2 of 3 (fan 2, fan 3)",
    ]


def test_a_run_of_an_earlier_release_names_what_was_missed():
    cases = [case(n, name, "remove", "missed" if n else "caught") for n, name in enumerate("abc")]
    assert lines(run(scorecard={"results": cases})) == [
        "Passed by its minimum, with 2 missed",
        "Blind spots: 2 of 3 cases",
        "remove 2 of 3 (b, c)",
        "e.g. b: no new finding names it",
        "Caught remove",
        "all 1/3",
        "3 cases: 1 caught, 2 missed",
    ]


def test_entities_that_were_left_out_are_grouped_by_reason():
    skipped = [
        *(
            {"entity": e, "fault": f, "reason": f"{e!r} has no limit"}
            for e in "abcde"
            for f in ("set", "trip")
        ),
        *({"entity": e, "reason": f"already flagged at baseline: {e} is hot"} for e in "xy"),
    ]
    assert lines(run(scorecard={"skipped": skipped})) == [
        "left out (already flagged at baseline): x, y",
        "left out of set, trip (it has no limit): 5 entities",
    ]


def judged(cases, minutes=0):
    return [Event(key="k", type="case", message="", cases=[each], at=at(minutes)) for each in cases]


def test_a_log_of_a_long_sweep_has_twenty_counts_and_the_first_troubles(capsys):
    progress = Progress([run()])
    cases = graded({("fan", "set"): "silent", ("fan", "trip"): "caught"}, each=250)
    cases[3] |= {"result": "incomplete", "detail": "it timed out"}
    for event in [Event(key="k", type="chosen", message="chosen", planned=500, at=START), *judged(cases)]:
        progress.event("r1", event)
    log = capsys.readouterr().err.splitlines()
    assert len(log) == 22
    assert log[1] == "  4/500 set fan 4: incomplete: it timed out"
    assert log[-1] == "  500/500 250 caught, 249 missed, 1 incomplete; last: trip fan 250"


def test_a_log_is_never_silent_for_long_and_a_terminal_keeps_only_the_first_troubles():
    cases = graded({("fan", "set"): "silent", ("fan", "trip"): "incomplete"}, each=30)
    slow = SweepProgress(5000, START)
    assert [slow.advance(judged(cases, n / 3)[0], in_log=True)[1] for n in range(1, 5)] == [False, True] * 2
    watched = SweepProgress(60, START)
    lasting = [watched.advance(event, in_log=False)[1] for event in judged(cases)]
    assert lasting == [False] * 30 + [True] * 10 + [False] * 20


def test_progress_counts_a_case_once_and_shows_the_arms_drawing_apart():
    cases = graded({("fan", "set"): "caught/silent"}, ARMS)
    event = Event(key="k", type="case", message="", cases=cases[:2], at=START)
    line = "  1/3 [1.9] 1 caught, [2.0] 0 caught; last: set fan 1"
    assert SweepProgress(6, START).advance(event, in_log=True) == (line, True)
