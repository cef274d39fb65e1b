"""What a reader sees of commands' output, in a log and on a terminal."""

import io
from datetime import UTC, datetime, timedelta

import pytest

from faultwright.errors import Unavailable
from faultwright.protocol.output import OutputPage, OutputPiece, pages
from faultwright_cli.actions.lab.logs import PROGRESS_EVERY, Printer
from support.clocks import SimulatedClock

HEADING = "2026-03-02T01:00:00Z install: command 1, on rig a"


def piece(kind, text, second=0, number=1):
    at = datetime(2026, 3, 2, 1, tzinfo=UTC) + timedelta(seconds=second)
    return OutputPiece(
        at=at, number=number, step="install", command=f"command {number}", kind=kind, text=text
    )


def printed(*pieces, columns=None):
    printer = Printer(stream := io.StringIO(), columns, SimulatedClock())
    for each in [piece("began", "on rig a"), *pieces]:
        printer.add([each])
    printer.close()
    return stream.getvalue()


@pytest.mark.parametrize("form", ["\r{}%", "{}%\r"])
def test_a_log_gets_some_drawings_of_a_progress_line_and_always_the_last(form):
    drawings = [piece("err", form.format(n), n / 10) for n in range(51)]
    heading, *lines = printed(*drawings, piece("err", "\n", 5), piece("ended", "exited 0")).splitlines()
    assert (heading, lines[0], lines[-2:]) == (HEADING, "  err| 0%", ["  err| 50%", "  exited 0"])
    assert len(lines) == 5


def test_lines_are_whole_however_they_were_cut():
    parts = [("out", "one\r"), ("err", "e"), ("out", "\n\ntw"), ("out", "o\r\nthree")]
    lines = printed(*(piece(*each) for each in parts), piece("ended", "exited 0")).splitlines()
    assert lines[1:] == ["  out| one", "  out| ", "  out| two", "  out| three", "  err| e", "  exited 0"]


def test_a_line_that_stays_unfinished_is_shown_after_a_moment_and_only_once():
    printer = Printer(stream := io.StringIO(), None, clock := SimulatedClock())
    printer.add([piece("began", "on rig a"), piece("out", "erasing...")])
    clock.sleep(PROGRESS_EVERY)
    printer.add([])
    assert stream.getvalue().endswith("  out| erasing...\n")
    printer.add([piece("out", "\ndone\n")])
    assert stream.getvalue().splitlines()[1:] == ["  out| erasing...", "  out| done"]


def test_a_terminal_has_its_progress_line_redrawn_within_one_row():
    shown = printed(
        piece("out", "1%\r"), piece("out", "進" * 50 + " 2%\r"), piece("out", "done\n"), columns=20
    )
    assert shown.split("\r\x1b[K") == [f"{HEADING}\n  out| 1%", "  out| 進進進進 2%", "  out| done\n"]


def test_commands_side_by_side_keep_their_headings():
    lines = printed(piece("began", "", number=2), piece("out", "first\n")).splitlines()
    assert lines[-2:] == ["2026-03-02T01:00:00Z install: command 1, continued", "  out| first"]


@pytest.mark.parametrize("columns", [None, 80])
def test_no_text_from_a_host_acts_on_a_terminal_or_a_ci_runner(columns):
    text = "\x1b]0;x\x07\x9b\u202e\n::error::x\n##"
    shown = printed(piece("out", text), piece("out", "[error]"), piece("ended", text), columns=columns)
    assert not set(shown.replace("\r\x1b[K", "")) & set("\x1b\x07\x9b\u202e")
    assert "\n::" not in shown and "##[" not in shown


def test_a_follower_goes_on_where_it_was_after_the_service_was_away():
    answers = [
        OutputPage(pieces=[], next="7"),
        Unavailable("away"),
        OutputPage(pieces=[], next="9", ended=True),
    ]
    asked, outages = [], []

    class Service:
        def output(self, run, after=""):
            asked.append(after)
            if isinstance(answer := answers.pop(0), Exception):
                raise answer
            return answer

    assert len(list(pages(Service(), "r", SimulatedClock(), follow=True, away=outages.append))) == 2
    assert (asked, len(outages)) == (["", "7", "7"], 1)
