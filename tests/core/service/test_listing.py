from datetime import timedelta

from faultwright.records.requests import RunFilter
from faultwright.records.suite_requests import SuiteFilter
from faultwright.store import runs, suites
from faultwright.system.clock import now
from support.queues import finish, queue


def listed(service, **wanted):
    """Two at a time, through every page."""
    found, cursor = [], None
    while cursor or not found:
        page = service.runs.runs(RunFilter(**wanted, limit=2, cursor=cursor))
        found += [run.id for run in page.runs]
        if not (cursor := page.next):
            break
    return found


def test_the_latest_runs_are_those_that_finished_or_were_submitted_last(service):
    def made(created, finished=None, outcome="passed"):
        run = queue(service, "a", created_at=start + timedelta(hours=created), labels={"night": "1"})
        if finished:
            finish(service, run, outcome)
        with service.uow.write() as connection:
            runs.change(connection, run, finished_at=finished and start + timedelta(hours=finished))
        return run

    start = now() - timedelta(days=1)
    overnight, short, tied, live, cut = (
        made(0, 9, "failed"),
        made(1, 2),
        made(1, 2),
        made(3),
        made(4, 5, "incomplete"),
    )
    for wanted in ({}, {"label": ["night=1"]}, {"since": start}, {"submitted_by": "me"}):
        assert listed(service, order="latest", **wanted) == [overnight, cut, live, tied, short]
    assert listed(service, order="latest", not_passed=True) == [overnight, cut]
    assert listed(service, order="latest", outcome="passed") == [tied, short]
    assert listed(service, order="latest", finished_since=start, label=["night"]) == [
        overnight,
        cut,
        tied,
        short,
    ]
    assert listed(service, submitted_by="you") == []


def test_a_search_needs_every_word_somewhere_in_what_a_list_shows(service):
    image = {"url": "https://builds.example/a", "sha256": "e" * 64, "build": "2.14-rc1"}
    fan = queue(service, name="Fan 100% pulled", variables={"fan": "3"}, submitted_by="dana", image=image)
    heat = queue(service, name="Übertemperatur am Lu\u0308fter", labels={"Ort": "Köln", "args": 'x="y"'})
    finish(service, heat, "failed", "FAN_0 was not named")
    expected = {
        "fan": [heat, fan],
        "PULLED  dana": [fan],
        "pulled köln": [],
        "fan=3": [fan],
        "fan=4": [],
        "rc1": [fan],
        "builds.example": [],
        "%": [fan],
        "n_0": [heat],
        "_": [heat],
        "übertemperatur lüfter": [heat],
        "ort=köln": [heat],
        'x="y"': [heat],
        fan[:10]: [fan],
        "' OR 1=1 --": [],
        " ": [heat, fan],
    }
    assert {words: listed(service, search=words) for words in expected} == expected


def test_suites_are_searched_and_filtered_as_runs_are(service):
    with service.uow.write() as connection:
        for id, by, outcome in (("s1", "ci", "passed"), ("s2", "dana", "incomplete"), ("s3", "ci", None)):
            own = {"id": id, "submitted_by": by, "outcome": outcome, "labels": {"night": id.upper()}}
            suites.add(connection, **own, owner="o", name="Nightly", fingerprint="", created_at=now())

    def found(**wanted):
        return [suite.id for suite in service.suites.suites(SuiteFilter(**wanted)).suites]

    assert found(search="nightly ci") == found(submitted_by="ci") == ["s3", "s1"]
    assert found(search="night=s2") == found(not_passed=True) == ["s2"]
