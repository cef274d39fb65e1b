import json
import math
import re

import pytest

from faultwright.errors import FaultwrightError, NotFound, Unavailable
from faultwright.reports import html
from faultwright.reports.html.heat_map import heat_map
from faultwright.reports.html.outputs import printed_by_referee
from faultwright.reports.html.plots import plots
from faultwright.reports.html.timeline import timeline
from faultwright_cli.actions.results import Results
from support.made_up_runs import (
    HOSTILE,
    at,
    capture,
    case,
    eventful,
    graded,
    injection,
    judgement,
    phase,
    run,
    soak,
    swept,
)
from support.report_page import Page


def plot_of(document):
    [plot] = plots(document, timeline(document).axis)
    return plot


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"outcome": "passed"}, "✓ Passed exit 0"),
        ({"outcome": "failed", "reason": "too quiet"}, "exit 1: an expectation did not hold too quiet"),
        (
            {"outcome": "incomplete", "reason": "cancelled"},
            "exit 2: the run could not be completed cancelled",
        ),
        ({"outcome": None, "state": "running", "finished_at": None}, "Not finished the run was running"),
        ({"outcome": None, "state": "queued", "started_at": None, "waiting_for": "rig a"}, "waits for rig a"),
    ],
)
def test_only_a_pass_looks_like_one_even_if_every_phase_held(fields, words):
    page = Page(run(phases=[phase(1, [capture(1)])], **fields))
    assert words in page.text
    assert ("Passed" in page.text) == ("verdict passed" in page.source) == (fields["outcome"] == "passed")


def test_every_part_of_a_run_is_shown():
    text = Page(eventful()).text
    expected = [
        "The restore failed",
        "Rig pump was quarantined",
        "Pump after phase 1 2.1",
        "pump ruled phase 2 a false positive",
        "Since run r0: 30 new findings, 1 fixed",
        "Not shown: 29 more findings",
        "2 of 14 cases did not run",
        "1 false alarm: pump",
        "pump decided abort: pump",
        "outage captures 4 to 5, for 2m",
        "in doubt set pump",
        "1 new finding, 3 hidden by the baseline; 5 of 6 declared matched",
        "the fault was read back, and fetched by the referee",
        "Detected by pump after 2 captures, 1m30s",
        "Phase pump other 2. step 2 · held exit 1, on pump ✗ mismatch exit 0",
        "0" * 64,
    ]
    assert [words for words in expected if words not in text] == []


def test_names_add_no_markup_and_the_file_refers_to_nothing_outside():
    hostile, tame = Page(eventful(HOSTILE), run()), Page(eventful(), run())
    assert hostile.shape() == tame.shape()
    assert hostile.text.count(HOSTILE) > 40
    assert not {"script", "img", "link"} & {tag for tag, _ in tame.elements}
    assert [each["href"] for _, each in tame.elements if "href" in each] == ["#run-1", "#run-2"]
    assert "url(" not in tame.source


def test_text_that_cannot_be_shown_is_replaced_and_endless_text_is_cut():
    page = Page(run().model_copy(update={"name": "a\x00\ud800\u202eb", "reason": "x" * 10**6}))
    assert "a\ufffd\ufffd\ufffdb" in page.text
    assert len(page.source) < 20_000


def test_outages_and_our_own_gaps_have_lanes_of_their_own():
    lanes = {lane.name: lane for lane in timeline(eventful()).lanes}

    def minutes(lane):
        return [(round(s.x * 0.13, 1), round((s.x + s.width) * 0.13, 1)) for s in lanes[lane].spans]

    assert minutes("Outages") == [(4, 6)]
    assert minutes("Our gaps") == [(10.3, 11)]
    assert minutes("Faults") == [(6.5, 10.5)]
    assert [mark.kind for mark in lanes["Decisions"].marks] == ["question", "decision", "stop"]
    assert [round(mark.x * 0.13, 1) for mark in lanes["Crashes"].marks] == [10.9]


def test_a_plot_marks_the_injection_its_undo_and_the_detection_and_breaks_at_blanks():
    plot = plot_of(eventful())
    marks = [(mark.kind, round(mark.x * 0.13, 1)) for mark in plot.marks]
    assert marks == [("injection", 6.5), ("undo", 10.5), ("detected", 8)]
    assert (plot.line.count("M"), len(plot.blanks)) == (3, 2)


def test_a_run_of_an_earlier_release_gets_no_guessed_mark_and_no_cross_while_it_waited():
    verdicts = [judgement(2, held=False), judgement(3, findings=[{"subject": "pump", "text": "odd"}])]
    detections = [{"captures": 2, "capture": 3, "seconds": 90}]
    within = phase(1, [capture(2), capture(3)], judgements=verdicts, detections=detections)
    page = Page(run(phases=[within], injections=[injection(1.5, phase=1)]))
    assert page.classes("path") & {"detected", "unheld", "waiting"} == {"waiting"}
    assert "Held after 2 captures" in page.text


def test_a_plot_prints_readings_as_people_write_them():
    plot = plot_of(run(phases=[phase(1, [capture(1, 0.00002), capture(2, 123456.7)])]))
    assert plot.caption == "2 readings from 0.00002 to 123457"


@pytest.mark.parametrize(
    "values",
    [
        [None],
        [math.nan, math.inf],
        [5],
        [5, 5],
        [1, math.nan, 2],
        [-1.7e308, 1.7e308],
        [0, 5e-324],
        [1, 1 + 1e-9],
    ],
)
def test_odd_readings_are_drawn_inside_the_plot(values):
    document = run(phases=[phase(1, [capture(n, value) for n, value in enumerate(values, 1)])])
    plot = plot_of(document)
    assert all(0 <= float(number) <= 100 for number in re.findall(r"[^Mh ]+", plot.line + plot.dots))
    assert plot.dots.count("M") == sum(value is not None and math.isfinite(value) for value in values)
    assert len({words for _, words in plot.levels}) == len(plot.levels)
    assert "Readings of pump" in Page(document).source


def test_a_rejudged_run_is_drawn_in_the_time_of_its_recording():
    later = {"started_at": at(9000), "finished_at": at(9001)}
    phases = [phase(n, [capture(n)], **later) for n in (1, 2, 3)]
    line = timeline(run(rejudges="r0", phases=phases, **later))
    assert (line.axis.start, line.axis.seconds) == (at(1), 132)
    assert [round(span.x) for span in line.lanes[0].spans] == [0, 45, 91]


def test_one_odd_capture_in_ten_thousand_survives_in_a_small_file():
    document = soak()
    page, plot = Page(document), plot_of(document)
    assert len(page.source) < 100_000
    assert ("path", {"class": "readings", "d": plot.line}) in page.elements
    heights = [float(y) for y in re.findall(r"[^M ]+", plot.line)[1::2]]
    levels = {words: y for y, words in plot.levels}
    assert (heights.count(levels["99"]), heights.count(levels["-50"]), len(plot.blanks)) == (1, 1, 1)
    verdicts = next(lane for lane in timeline(document).lanes if lane.name == "Verdicts")
    assert (verdicts.marks[-1].kind, round(verdicts.marks[-1].x)) == ("unheld", 43)


def test_one_failed_phase_in_ten_thousand_is_shown_in_a_small_file():
    phases = [phase(n, [capture(n, n % 2 or None)], judgements=[judgement(n)]) for n in range(1, 10_001)]
    phases[5000] |= {"outcome": "failed", "mismatches": [{"what": "exit", "expected": "1", "observed": "0"}]}
    page = Page(
        run(
            10_001,
            outcome="failed",
            phases=phases,
            injections=[injection(n, phase=n, undone_at=at(n + 0.5)) for n in range(1, 10_001)],
            outages=[
                {"first_capture": n, "last_capture": n, "started_at": at(n), "ended_at": at(n + 1)}
                for n in range(2, 10_000, 2)
            ],
            incidents=[{"type": "recovered", "at": at(6000), "message": "the one crash"}],
        )
    )
    assert len(page.source) < 250_000
    assert "5001. step 5001 Check Expected Observed exit 1 0" in page.text
    assert "9999 held" in page.text and "recovered the one crash" in page.text


def test_the_heat_map_tells_every_result_apart_without_colour():
    grid = heat_map(eventful().scorecard)
    signs = {row.name: [cell.sign for cell in row.cells] for row in grid.rows.shown}
    assert signs == {
        "pump": ["✓", "✗", "/", "/", "·", "·"],
        "valve": ["○", "✓!", "(✗)", "?", "·", "·"],
        "pipe 4": [*"····~~"],
        "pipe 5": [*"····✗✗"],
        "pipe 6": [*"····✗✗"],
    }


def test_a_scorecard_leads_with_the_difference_and_keeps_every_case_folded_away():
    table = {
        ("fan", "remove"): "silent",
        ("fan", "health"): "noticed",
        ("drive", "remove"): "never_fetched",
        ("temperature", "set"): "caught/silent",
    }
    page = Page(swept(graded(table, ("old", "new"), each=40)))
    in_order = [
        "The arms differ 40 of 160 cases set temperature 40 of 40 old ✓ caught: set temperature 1 to 51.7",
        "new ✗ missed: set temperature 1 to 51.7: silent",
        "Never fetched 1 kind drive remove drive 1",
        "Fetched, and ignored remove fan 40 of 40",
        "Only noticed, by an alarm that names nothing 40 of 160 cases",
        "fan 0/40 0/40~",
        "old 160 40 40 80 0 0 0",
        "160. set temperature 40 [new] missed",
    ]
    places = [page.text.index(words) for words in in_order]
    assert places == sorted(places)
    assert "temperature 2 " not in page.source.partition("<details>")[0]


def stored(**files):
    def evidence(run, digest):
        if isinstance(found := files.get(digest, NotFound(digest)), Exception):
            raise found
        return found if isinstance(found, bytes) else json.dumps(found).encode()

    return evidence


def test_what_a_monitor_printed_is_shown_as_text_from_its_report_or_else_its_capture():
    said = {"exit_code": 0, "stdout": f"OK: {HOSTILE}\n" + "more\n" * 9999, "stderr": ""}
    crash = {"exit_code": 1, "stdout": "", "stderr": "Traceback\n" * 9999 + "KeyError: 'Fans'\n"}
    cases = [
        case(1, "a", "remove", "missed", report="report"),
        case(
            2,
            "a",
            "set",
            "incomplete",
            arm="new",
            captures=[capture(2, others={"eye as new": {"digest": "capture"}})],
        ),
    ]
    document = swept(cases)
    page = Page(
        document, printed=printed_by_referee(document, stored(report={"outputs": [said]}, capture=crash))
    )
    assert f"It exited 0, and printed: OK: {HOSTILE} more" in page.text
    assert "It exited 1, and printed: …" in page.text and "KeyError: 'Fans'" in page.text
    assert not {"script", "img"} & {tag for tag, _ in page.elements}
    assert len(page.source) < 25_000


@pytest.mark.parametrize(
    "file",
    [
        NotFound("gone"),
        Unavailable("down"),
        b"\xff<xml>",
        b"[" * 10**5,
        [1],
        {},
        {"exit_code": 0, "stdout": 5},
    ],
    ids=lambda file: repr(file)[:20],
)
def test_a_file_that_holds_no_output_costs_the_report_nothing(file):
    document = run(phases=[phase(1, [capture(1, digest="capture")], outcome="incomplete")])
    assert printed_by_referee(document, stored(capture=file)) == {}


def test_entities_of_one_name_get_a_row_each():
    cases = [case(1, "fan", "drop", "missed", address="/a"), case(2, "fan", "drop", "caught", address="/b")]
    rows = heat_map(run(scorecard={"results": cases}).scorecard).rows.shown
    assert [(row.name, row.cells[0].kind) for row in rows] == [("fan (/a)", "missed"), ("fan (/b)", "caught")]


def test_a_huge_sweep_keeps_the_rows_with_a_miss():
    cases = [case(n, f"e{n}", "drop", "missed" if n == 5000 else "caught") for n in range(10_000)]
    page = Page(run(scorecard={"results": cases}))
    assert "e5000 ✗" in page.text and "8000 more rows" in page.text
    assert len(page.source) < 300_000


def test_a_sweep_that_ran_no_case_says_so_and_what_it_left_out():
    text = Page(run(scorecard={"planned": 4, "skipped": [{"entity": "fan", "reason": "undeclared"}]})).text
    assert "4 of 4 cases did not run" in text and "every fault undeclared fan" in text


def test_an_earlier_green_file_is_gone_before_the_run_starts(tmp_path):
    file = tmp_path / "report.html"
    file.write_bytes(html.render([run()]))
    results = Results(html=file)
    assert file.read_bytes() == b""
    results.expect([run(state="queued", outcome=None)])
    assert b"Not finished" in file.read_bytes()


def test_a_file_that_cannot_hold_the_report_is_refused_at_once(tmp_path):
    with pytest.raises(FaultwrightError, match="cannot be written"):
        Results(html=tmp_path)
    with pytest.raises(FaultwrightError, match="Give each its own file"):
        Results(junit=tmp_path / "report", html=tmp_path / "report")
