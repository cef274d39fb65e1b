"""History, comparisons and lists of runs, from the database."""

from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.errors import Conflict, NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.records.history import HistoryFilter
from faultwright.records.requests import RunFilter, RunOptions
from faultwright.records.suite import NewSuite, RefusedMember
from faultwright.records.suite_requests import RerunRequest
from faultwright.service.history import histories
from faultwright.store import runs
from faultwright.store.admin import retention
from faultwright.store.history import finding
from faultwright.store.tables import events, run_measures
from faultwright.system.evidence import Evidence
from support import nights, toy
from support.made_up_runs import START, case
from support.nights import Made, member, spelt, store


@pytest.fixture(scope="module")
def toy_catalog():
    return Catalog.load([toy.PLUGIN], installed=False)


@pytest.fixture
def lab(service, toy_catalog):
    return replace(service, catalog=toy_catalog)


def history(lab, name="fans", **wanted):
    return lab.resources.histories.history(HistoryFilter(name=name, **wanted))


def shape(found):
    return [(each.variables.get("fan"), each.rig, len(each.runs)) for each in found.series], found.more


def test_a_history_is_limited_for_each_series_and_narrowed_by_variable_and_rig(lab, monkeypatch):
    monkeypatch.setattr(finding, "_PAGE", 3)
    monkeypatch.setattr(histories, "_LEAST_SEARCHED", 2)
    night = [Made(variables={"fan": fan}, rig=rig) for fan in "12" for rig in "ab"]
    store(lab, [night] * 3)
    assert shape(history(lab, limit=2)) == ([(fan, rig, 2) for fan in "12" for rig in "ab"], True)
    assert shape(history(lab, var=["fan=2"], limit=3)) == ([("2", "a", 3), ("2", "b", 3)], False)
    assert shape(history(lab, var=["fan=2"], rig="b", limit=1)) == ([("2", "b", 1)], True)
    monkeypatch.undo()
    with pytest.raises(NotFound, match=r"had fan=3 and the rig c\. Variables: fan=1, fan=2\. Rigs: a, b\."):
        history(lab, var=["fan=3"], rig="c")
    with pytest.raises(NotFound, match=r"no scenario named 'fan' has run\. Did you mean 'fans'"):
        history(lab, "fan")


def test_each_of_two_files_with_one_name_gets_the_whole_limit(lab):
    store(lab, [[Made(file=f"{folder}/x.yaml", revision=folder) for folder in "ab"]] * 2)
    found = history(lab, limit=2)
    assert [(each.file, len(each.runs)) for each in found.series] == [("a/x.yaml", 2), ("b/x.yaml", 2)]


@pytest.mark.parametrize("asked", ["L\u00fcfter", "Lu\u0308fter"])
def test_a_name_is_the_same_however_its_accents_are_stored(lab, asked):
    before, after = store(lab, [[Made(name="L\u00fcfter")], [Made(name="Lu\u0308fter", outcome="failed")]])
    assert [len(each.runs) for each in history(lab, asked).series] == [2]
    assert len(lab.resources.histories.compare(before, after).newly_failing) == 1
    assert len(lab.runs.runs(RunFilter(name=asked)).runs) == 2
    assert len(lab.runs.runs(RunFilter(name=asked, suite=after)).runs) == 1


def test_a_run_is_measured_once_and_its_measures_go_with_it(lab):
    store(lab, spelt("PF", ready=(60,)))
    first = history(lab)
    with lab.uow.write() as connection:
        connection.execute(events.delete())
    assert history(lab) == first and first.series[0].trends
    with lab.uow.write() as connection:
        retention.delete_runs(connection, [run.id for run in first.series[0].runs])
        assert connection.execute(run_measures.select()).all() == []


def test_inputs_that_are_missing_leave_the_revision_unknown_until_they_are_back(lab, tmp_path):
    store(lab, spelt("PFP"))
    elsewhere = replace(lab, store=Evidence(tmp_path / "empty"))
    assert history(elsewhere).series[0].flaky.unknown == ["scenario"]
    assert history(lab).series[0].flaky.unknown == []


def test_a_rerun_stays_in_the_series_of_a_scenario_that_chose_its_rig_by_tags(lab):
    made = Made(outcome="failed", tags=("sled",))
    [first] = store(lab, [[made, Made("other")]])
    rerun = lab.resources.suites.rerun(first, RerunRequest(failed=True))
    nights.finish(lab, rerun.runs[0].id, replace(made, outcome="passed"), 1)
    [series] = history(lab).series
    assert [(run.outcome, run.rerun) for run in series.runs] == [("failed", False), ("passed", True)]
    assert series.tags == ["sled"] and series.flaky
    found = lab.resources.histories.compare(first, rerun.id)
    assert ([pair.caveat for pair in found.fixed], found.gone, found.added) == (["flaky"], [], [])


def test_a_rejudge_is_no_part_of_a_history_but_is_compared_with_the_run_that_it_grades(lab):
    made = Made(detect=1)
    [first] = store(lab, [[made]])
    [original] = history(lab).series[0].runs
    again = replace(member(made), options=RunOptions(rejudge=original.id))
    second = lab.resources.suites.submit_suite(NewSuite(name="again", members=[again]))
    nights.finish(lab, second.runs[0].id, replace(made, outcome="failed", referee="0.2", rig=None))
    assert history(lab).series[0].runs == [original]
    [pair] = lab.resources.histories.compare(first, second.id).newly_failing
    assert [change.what for change in pair.changes] == ["referee toy"]


def test_a_refused_scenario_is_incomplete_and_an_unfinished_suite_is_not_compared(lab):
    [first] = store(lab, [[Made(variables={"fan": fan}) for fan in "12"]])
    members = [RefusedMember("fans", "it is not YAML"), member(Made("new"))]
    second = lab.resources.suites.submit_suite(NewSuite(name="nightly", members=members, keep_going=True))
    with pytest.raises(Conflict, match=f"suite {second.id} has not finished"):
        lab.resources.histories.compare(first, second.id)
    with pytest.raises(NotFound, match="no run of 'new' has finished"):
        history(lab, "new")
    nights.finish(lab, second.runs[1].id, Made("new"))
    found = lab.resources.histories.compare(first[:8], second.id)
    assert (len(found.newly_incomplete), len(found.added), found.gone, found.exit_code) == (2, 1, [], 2)
    assert [run.outcome for run in history(lab, var=["fan=2"]).series[0].runs] == ["passed", "incomplete"]


def test_the_cases_of_stored_sweeps_are_compared(lab):
    sweeps = [[Made(cases=(case(1, "a", "cut", result),))] for result in ("caught", "missed")]
    [pair] = lab.resources.histories.compare(*store(lab, sweeps)).newly_missed
    assert [each.case for each in pair.cases] == ["cut a"]


def listed(lab, between_pages=lambda page: None, **wanted):
    page = lab.runs.runs(RunFilter(limit=2, **wanted))
    found = [run.id for run in page.runs]
    while page.next:
        between_pages(page)
        page = lab.runs.runs(RunFilter(limit=2, cursor=page.next, **wanted))
        found += [run.id for run in page.runs]
    return found


def test_runs_are_listed_by_name_suite_and_finishing_time(lab):
    suites = store(lab, [[Made("a"), Made("b"), Made("a", rig="other")]] * 2)
    ids = listed(lab)[::-1]
    with lab.uow.write() as connection:
        for run, hour in zip(ids, (5, 3, 3, 3, 1, 4), strict=True):
            runs.change(connection, run, finished_at=START + timedelta(hours=hour, microseconds=1))
    live = lab.runs.submit(member(Made("a")).bundle, RunOptions()).id

    def numbers(**wanted):
        return [[*ids, live].index(run) for run in listed(lab, **wanted)]

    assert numbers(name="a") == [6, 5, 3, 2, 0]
    assert numbers(suite=suites[0][:8]) == [2, 1, 0]
    assert numbers(finished_since=START) == [0, 5, 3, 2, 1, 4]
    assert numbers(finished_since=START, name="a", suite=suites[1]) == [5, 3]
    three = START + timedelta(hours=3, microseconds=1)
    assert numbers(finished_since=three, finished_until=three + timedelta(hours=2)) == [5, 3, 2, 1]
    with pytest.raises(NotFound, match="there is no suite 'sxyz'"):
        numbers(suite="sxyz")

    def delete_the_cursors_run(page):
        with lab.uow.write() as connection:
            retention.delete_runs(connection, [page.runs[-1].id])

    assert numbers(finished_since=START, between_pages=delete_the_cursors_run) == [0, 5, 3, 2, 1, 4]


def test_pages_of_series_have_those_in_trouble_first(lab):
    outcomes = ["passed", "incomplete", "passed", "failed"]
    store(lab, [[Made(outcome=each, variables={"fan": str(fan)}) for fan, each in enumerate(outcomes)]])
    pages = [history(lab, series=2, skip=skip) for skip in (0, 2)]
    assert [[each.variables["fan"] for each in page.series] for page in pages] == [["3", "1"], ["0", "2"]]
    assert [page.later_series for page in pages] == [2, 0]
