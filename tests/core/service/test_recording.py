"""How the control worker stores a step's result, on both databases."""

from dataclasses import replace

import pytest
from temporalio.testing import ActivityEnvironment

from faultwright.errors import NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.protocol import bulk
from faultwright.protocol.step_outcome import Complete, result_of
from faultwright.protocol.workflow import Job, Step, StepRecord, StepRequest
from faultwright.records.events import Event
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs
from faultwright.store.evidence import DatabaseEvidence
from faultwright.system.evidence import digest_of
from faultwright.telemetry.base import Telemetry
from faultwright_worker.control.run_activities import RunActivities
from support import toy
from support.services import InProcess, submit


@pytest.fixture
def service(database):
    return InProcess(UnitOfWork(database, Telemetry()), DatabaseEvidence(database), Catalog.of(toy.vertical))


def record(service, step, attempt=1):
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, attempt=attempt)
    return environment.run(RunActivities(service.uow, service.store).record, step)


def test_packed_events_are_stored_once_and_their_parts_belong_to_the_run(service):
    run, step = submit(service), Step(activity="judge", path="judge", words="judge")
    request = StepRequest(job=Job(run=run, database="d", manifest="m", host="h"), step=step, by_digest=True)
    events = [Event(key=str(number), type="output", message="x" * 300) for number in range(1200)]
    packed = bulk.pack(request, result_of(Complete(), events), service.hosts.upload)
    for _ in range(2):
        record(service, StepRecord(run=run, bulk=packed.bulk, needed=[digest_of(b"step")]))
    with service.uow.read() as connection:
        assert [event for _, event in runs.history(connection, run)][1:] == events
        assert all(runs.refers(connection, run, part) for part in (*packed.bulk, digest_of(b"step")))
    assert packed.bulk


def test_a_result_that_can_never_be_stored_stops_the_run_and_keeps_its_token(service):
    lost = StepRecord(run=submit(service), bulk=[digest_of(b"lost")], token="t")
    with pytest.raises(NotFound):
        record(service, lost)
    control = record(service, lost, attempt=5)
    assert "could not store a step's result" in control.stop and control.token == "t"
