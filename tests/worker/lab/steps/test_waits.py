"""Which waits are the workflow's timers, and what counts as having happened during one."""

import json
from dataclasses import replace

import pytest

from faultwright.records.wire import updated
from faultwright.vertical import LogReading
from support import logbook, toy
from support.clocks import SimulatedClock
from support.walker import Walk, open_host


@pytest.fixture
def walk(tmp_path):
    """Gives a run of this phase after a first one, which stands before the phase's first step."""
    with open_host(tmp_path, toy.PLUGIN) as host:
        catalog = host.catalog.of(*host.catalog.verticals[1:], logbook.vertical)
        host, scenario = replace(host, catalog=catalog, clock=SimulatedClock()), json.loads(toy.scenario())

        def walk(phase):
            more = {
                "format": "faultwright/1",
                "substrate": "notebook",
                "phases": [*scenario["phases"], phase],
            }
            return Walk.of(host, json.dumps(scenario | more), {}).until("phase-2/capture-1")

        yield walk


@pytest.mark.parametrize(("interval", "timer"), [(0.2, 0), (5, 5)])
def test_captures_keep_their_interval_and_only_a_long_one_is_a_timer(walk, interval, timer):
    walked = walk({"captures": 3, "interval": interval}).until("phase-2/capture-2")
    assert walked.step.wait == timer
    first, *later = [each.at for each in walked.finish().phases[1].captures]
    assert [(each - first).total_seconds() for each in later] == pytest.approx(
        [interval, 2 * interval], abs=0.01
    )


@pytest.mark.parametrize("early_by", [0, 0.9])
def test_an_entry_from_the_wait_before_a_series_is_not_the_series(walk, monkeypatch, early_by):
    def read_log(_, cursor):
        entries = [logbook.entry("Early")] if walked.host.clock.elapsed >= 0.5 else []
        return LogReading(cursor=len(entries), entries=[] if cursor is None else entries[cursor:])

    drive = {"drive": {"entity": "a", "values": [2, 3]}}
    walked = walk({"action": drive, "wait": 0.9, "expect": {"log": {"has": {"id": "Early"}}}})
    monkeypatch.setattr(logbook.NotebookSession, "read_log", read_log)
    walked.step = updated(walked.step, wait=walked.step.wait - early_by)
    assert [each.outcome for each in walked.finish().phases] == ["passed", "failed"]
