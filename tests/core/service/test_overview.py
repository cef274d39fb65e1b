from datetime import timedelta

import pytest

from faultwright.errors import Conflict, NotFound
from faultwright.service.overview import Overview
from faultwright.store import runs
from faultwright.system.clock import now
from support import services
from support.queues import finish, keep_online, place, queue, register

DAY = timedelta(days=1)


@pytest.fixture
def overview(service):
    register(service, "lab-1", "a", "b")
    keep_online(service)
    return Overview(service.runs, service.rigs)


def test_the_lab_has_an_overnight_failure_however_many_shorter_runs_began_after_it(service, overview):
    overnight, old = queue(service, created_at=now() - 3 * DAY), queue(service)
    finish(service, old, "failed")
    with service.uow.write() as connection:
        runs.change(connection, old, finished_at=now() - 2 * DAY)
    for _ in range(21):
        finish(service, queue(service))
    finish(service, overnight, "failed")
    cancelled = [finish(service, queue(service), "incomplete").run for _ in range(16)]
    asking = queue(service, "a", decision_timeout=60)
    running, _ = queue(service, "b"), queue(service, "b")
    place(service)
    services.ask(service, asking)
    service.rigs.quarantine("b", "it rattles")

    lab = overview.lab(DAY)
    assert [run.id for run in lab.failed.runs] == [overnight]
    assert lab.incomplete.next and [run.id for run in lab.incomplete.runs] == cancelled[:0:-1]
    assert lab.counts == {
        "passed": 21,
        "failed": 1,
        "incomplete": 16,
        "waiting": 1,
        "running": 1,
        "queued": 1,
    }
    assert [[run.id for run in page.runs] for page in (lab.waiting, lab.running)] == [[asking], [running]]
    assert lab.rig_counts == {"busy": 1, "quarantined": 1}
    assert [(rig.name, rig.queued, rig.queue) for rig in lab.quarantined] == [("b", 1, [])]
    assert overview.lab(3 * DAY).failed.runs[-1].id == old


def test_a_rigs_queue_is_paged_in_the_order_in_which_its_runs_start(service, overview):
    first = queue(service, "a")
    service.rigs.quarantine("b", "so that the tagged runs wait too")
    place(service)
    waiting = [queue(service, "a"), queue(service, tags=["any"]), queue(service, "a", priority=5)]
    queue(service, "b"), queue(service)
    place(service)
    waiting.append(queue(service, tags=["any"], priority=1))  # The scheduler has not seen this one.

    pages = [overview.queue("a", 0, 3), overview.queue("a", 3, 3)]
    assert [(page.next, page.rig.queued, page.running.id) for page in pages] == [
        ("3", 4, first),
        (None, 4, first),
    ]
    listed, started = [run.id for page in pages for run in page.runs], [first]
    for _ in waiting:
        finish(service, started[-1])
        started += [run.id for run in place(service).values() if run.rig == "a"]
    assert listed == started[1:] and set(listed) == set(waiting)
    with pytest.raises(NotFound, match="no rig named 'c'"):
        overview.queue("c", 0, 3)


def test_a_release_of_what_was_read_lifts_nothing_that_came_later(service, overview):
    seen = service.rigs.quarantine("a", "it rattles").quarantine
    later = service.rigs.quarantine("a", "it smokes").quarantine
    assert "it rattles" in later == service.rigs.quarantine("a", "it smokes").quarantine
    with pytest.raises(Conflict, match="it smokes"):
        service.rigs.release("a", (seen, None))
    hold = service.rigs.hold("a", 60)
    with pytest.raises(Conflict, match="would end that hold"):
        service.rigs.release("a", (later, None))
    assert service.rigs.release("a", (later, hold.id)).state == "free"
    with pytest.raises(Conflict, match="is not quarantined"):
        service.rigs.release("a", (later, None))
