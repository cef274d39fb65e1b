"""A run that ends early lists the rest of its plan, in its document and in every report."""

import io
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.event_types import PhaseStarted, RunPrepared
from faultwright.records.events import Cleanup, Provenance
from faultwright.records.run import RunSummary, fold, not_run_within
from faultwright.reports import html, junit
from faultwright.store import transitions
from faultwright_cli.output import summary
from support import made_up_runs, services, toy


@pytest.fixture
def service(tmp_path):
    with services.open_in(tmp_path) as opened:
        yield opened


def soak(cycles):
    phases = [{"note": "warm up"}, {"note": "cycle", "repeat": cycles, "expect": {"referee": {"exit": 0}}}]
    return json.dumps(json.loads(toy.scenario()) | {"format": "faultwright/1", "phases": phases})


def begun(phases):
    return [PhaseStarted(key=f"phase-{n}", message="begun", phase=n).event() for n in range(1, phases + 1)]


def ended(service, run, after):
    ending = RunResult(run=run, outcome="incomplete", reason="cancelled", cleanup=Cleanup(state="restored"))
    with service.uow.write() as connection:
        transitions.record(connection, StepRecord(run=run, events=begun(after)))
        transitions.finish(connection, ending)
    return service.runs.run(run)


def words(run):
    return [each.in_words() for each in run.not_run]


def console(run):
    summary.show(run, lambda *_: "", stream := io.StringIO())
    return stream.getvalue()


def test_every_report_names_the_phases_that_never_began(service):
    run = ended(service, services.submit(service, soak(3)), after=2)
    rest = ["phase 3: cycle (2 of 3)", "phase 4: cycle (3 of 3)"]
    assert (words(run), [each.number for each in run.phases]) == (rest, [1, 2])
    assert all(f"\n  not run   {each}\n" in console(run) for each in rest)
    suite = ElementTree.fromstring(junit.render([run])).find("testsuite")
    assert [case.get("name") for case in suite.findall("testcase[skipped]")] == rest
    assert (suite.get("tests"), suite.get("skipped"), suite.get("errors")) == ("4", "2", "2")
    assert "not run</span> 4. cycle (3 of 3)" in html.render([run]).decode()


def test_a_run_that_never_started_has_run_none_of_its_phases(service):
    run = ended(service, services.submit(service, soak(1)), after=0)
    assert words(run) == ["phase 1: warm up", "phase 2: cycle"]
    assert "\n  not run   phases 1 to 2\n" in console(run)
    assert "not run</span> 1. warm up" in html.render([run]).decode()
    assert ElementTree.fromstring(junit.render([run])).get("errors") == "1"


def test_a_soak_shows_a_fact_only_when_it_changes():
    facts = [
        {"at": made_up_runs.START, "phase": phase, "values": {"firmware": "2.2" if phase == 25 else "2.1"}}
        for phase in range(1, 51)
    ]
    run = made_up_runs.run(facts=facts)
    for shown in (console(run), html.render([run]).decode()):
        assert re.findall(r"irmware after phase (\d+)", shown) == ["1", "25", "26"]


def test_nothing_is_listed_while_the_run_goes_on_or_once_every_phase_has_begun(service):
    run = services.submit(service, soak(1))
    assert service.runs.run(run).not_run == ended(service, run, after=2).not_run == []


def test_a_service_without_the_vertical_still_counts_the_phases(service):
    service.hosts.register("lab", services.OFFER.model_copy(update={"referees": ["toy"]}))
    without = replace(service, catalog=Catalog.of())
    assert words(ended(without, services.submit(without, soak(3)), after=1)) == ["phases 2 to 4"]


@pytest.mark.parametrize("after", [1, 199, 200, 300])
def test_a_long_plan_is_accounted_for_in_little_space(service, after):
    run = ended(service, services.submit(service, soak(2000)), after)
    for spans in (run.not_run, not_run_within(run, 10)):
        numbers = [n for each in spans for n in range(each.first_phase, each.last_phase + 1)]
        assert numbers == list(range(after + 1, 2002)) and len(spans) <= 201
    assert console(run).count("not run") <= 10 and " to 2001\n" in console(run)
    assert html.render([run]).count(b"not run</span>") <= 20


def test_a_run_that_the_release_stored_has_them_from_its_provenance():
    made = Provenance(tier="memory", referee="toy", mode="presence", referee_path="toy", phases=5)
    events = [RunPrepared(key="prepare", message="", provenance=made).event(), *begun(2)]
    stored = RunSummary(id="1", name="old", state="finished", outcome="failed", created_at=made_up_runs.START)
    assert words(fold(stored, events)) == ["phases 3 to 5"]


def test_junit_has_the_cases_of_a_sweep_that_never_ran():
    root = ElementTree.fromstring(junit.render([made_up_runs.eventful()]))
    assert root.find(".//testcase[@name='2 of 14 cases']/skipped") is not None
