"""What the service stores and says of a run's image."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.errors import Conflict, FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Needs
from faultwright.protocol.stored import StoredMember
from faultwright.protocol.workflow import StepRecord
from faultwright.records.admin import ScheduleRequest
from faultwright.records.requests import RunFilter, RunOptions, Submission
from faultwright.records.suite_requests import RerunRequest, SuiteFilter
from faultwright.service.scheduling.firing import Firing
from faultwright.service.submitting import earlier_runs
from faultwright.store import runs, tables, transitions
from faultwright.system.clock import now
from support import services, toy
from support.named_images import SIGNATURE, asked, digest, held, provision
from support.nights import Made
from support.suites import HOOK, end, member, messages, new_suite, scenario


@pytest.fixture
def service(service):
    return replace(service, catalog=Catalog.load([toy.PLUGIN]), allowlist=services.allowing("127.0.0.1"))


def night(*images, **keys):
    return new_suite(*(member(f"s{n}", rig="x", image=image) for n, image in enumerate(images)), **keys)


def ended(service, suite, *outcomes):
    provision(service, *(run for run in suite.runs if run.image))
    return end(service, suite, *outcomes)


def row_of(service, run):
    with service.uow.read() as connection:
        return runs.find(connection, run)


def fetched(service, suite):
    return [Needs(**row_of(service, run.id).needs).image.url for run in suite.runs]


def test_the_webhooks_put_only_a_run_that_got_the_image_down_to_its_build(service):
    members = [member(name, rig="x", image=asked("7"), callback_url=HOOK) for name in "ab"]
    suite = service.suites.submit_suite(new_suite(*members, callback_url=HOOK))
    provision(service, suite.runs[0], version="v7")
    end(service, suite, "failed", "incomplete")
    got, missed, whole = (each["data"] for each in messages(service))
    assert (got["image"], missed["image"]) == (held("7").model_dump(), asked("7").to_show().model_dump())
    assert (whole["image"]["build"], whole["image"]["installed"]) == ("7", None)
    assert [run.get("build") for run in whole["not_passed"]] == ["7", None]
    assert SIGNATURE not in json.dumps(messages(service))


def test_runs_and_suites_are_found_by_build_or_digest(service):
    one, mixed, _ = (
        service.suites.submit_suite(night(*images))
        for images in ([asked("7")] * 2, [asked("7"), asked("8")], [None])
    )
    provision(service, one.runs[0], installed=False, version="v\0")
    provision(service, one.runs[1], version=None)
    assert [each.image and each.image.installed for each in service.suites.suites(SuiteFilter()).suites] == [
        None,
        None,
        True,
    ]
    for build, expected in {
        "7": [mixed, one],
        digest("8")[:12].upper(): [mixed],
        digest("8")[:4]: [],
    }.items():
        found = service.suites.suites(SuiteFilter(build=build)).suites
        assert [each.id for each in found] == [each.id for each in expected]
    assert [run.id for run in service.runs.runs(RunFilter(build="8")).runs] == [mixed.runs[1].id]


def test_an_idempotency_key_stands_for_the_image_and_not_for_its_signature(service):
    first = ended(service, service.suites.submit_suite(night(asked("6"))), "passed")
    bundle = member("a").bundle
    for key, submit in {
        "run": lambda image, key: service.runs.submit(bundle, RunOptions(rig="x", image=image), key),
        "suite": lambda image, key: service.suites.submit_suite(night(image), key),
        "rerun": lambda image, key: service.suites.rerun(first.id, RerunRequest(image=image), key),
    }.items():
        assert submit(asked("7"), key).id == submit(asked("7", "signed=again"), key).id
        for other in (asked("8"), None):
            with pytest.raises(FaultwrightError, match="used for another request"):
                submit(other, key)


def test_a_rerun_keeps_the_image_and_another_image_inherits_no_label_or_callback(service):
    new = night(asked("7"), asked("7"), labels={"commit": "abc"}, callback_url=HOOK)
    first = ended(service, service.suites.submit_suite(new), "passed", "failed")
    same = service.suites.rerun(first.id, RerunRequest(failed=True))
    signed = service.suites.rerun(first.id, RerunRequest(failed=True, image=asked("7", "signed=again")))
    other = service.suites.rerun(first.id, RerunRequest(image=asked("8"), labels={"team": "fw"}))
    assert fetched(service, same) + fetched(service, signed) == [
        asked("7").url,
        asked("7", "signed=again").url,
    ]
    assert fetched(service, other) == [asked("8").url] * 2
    assert [signed.labels, other.labels, other.runs[0].labels] == [new.labels, {"team": "fw"}, {"team": "fw"}]
    ended(service, other, "passed", "passed")
    ended(service, signed, "passed")
    assert [each["data"]["id"] for each in messages(service)] == [first.id, signed.id]


@pytest.mark.parametrize("earlier", [asked("7"), None], ids=["another image", "no image"])
def test_no_rerun_passes_an_image_on_the_passes_of_another(service, earlier):
    first = ended(service, service.suites.submit_suite(night(earlier, earlier)), "passed", "failed")
    part = ended(service, service.suites.rerun(first.id, RerunRequest(failed=True)), "failed")
    for suite, failed in ((first, True), (part, True), (part, False)):
        with pytest.raises(Conflict, match=f"leave out 1 run that passed .* all of suite {first.id}"):
            service.suites.rerun(suite.id, RerunRequest(failed=failed, image=asked("8")))
    whole = ended(service, service.suites.rerun(first.id, RerunRequest(image=asked("8"))), "failed", "failed")
    assert len(service.suites.rerun(whole.id, RerunRequest(failed=True, image=asked("9"))).runs) == 2
    with service.uow.write() as connection:
        connection.execute(tables.suites.delete().where(tables.suites.c.id == first.id))
    with pytest.raises(Conflict, match="no longer stored"):
        service.suites.rerun(part.id, RerunRequest(image=asked("8")))


def test_a_rejudge_and_a_baseline_name_the_image_of_the_earlier_run(service):
    [run] = service.suites.submit_suite(night(asked("7"))).runs
    provision(service, run, version="v7")
    with service.uow.write() as connection:
        transitions.record(connection, StepRecord(run=run.id, events=Made(detect=1).events()))
    services.finish(service, run.id)
    with service.uow.write() as connection:
        runs.change(connection, run.id, job={})
    again = row_of(service, services.submit(service, rejudge=run.id))
    assert (again.image, Needs(**again.needs).image) == (held("7", installed=False).model_dump(), None)
    first, newer = (
        row_of(service, run.id),
        row_of(service, services.submit(service, rig="x", image=asked("8"))),
    )
    assert earlier_runs.image_differences(first, newer) == [f"its image was 7 ({digest('7')[:12]})"]
    assert earlier_runs.image_differences(first, again) == earlier_runs.image_differences(newer, first) == []


def test_a_schedule_starts_its_runs_with_its_image(service):
    run = Submission(scenario=scenario("a"), rig="x", image=asked("7"))
    service.schedules.schedule(ScheduleRequest(name="pinned", every=60, run=run))
    Firing(service.runs).fire_due(now() + timedelta(seconds=90))
    assert fetched(service, service.runs.runs(RunFilter())) == [asked("7").url]


def test_stored_options_keep_the_whole_image_and_have_no_new_key_without_one():
    stored = StoredMember(name="a", options=RunOptions(image=asked("7"), on_mismatch="ask"))
    assert StoredMember.model_validate_json(stored.model_dump_json()) == stored
    assert RunOptions().model_dump().keys().isdisjoint({"image", "on_mismatch"})
