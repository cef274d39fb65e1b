"""The service keeps each byte of a host's log once, for that host's runs alone, and as long as the run."""

from datetime import timedelta

import pytest
from pydantic import ValidationError

from faultwright.errors import Denied
from faultwright.protocol.hosts import Needs
from faultwright.protocol.output import MOST_OUTPUT, OutputChunk, OutputPiece
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import OutputKept, RunStarted
from faultwright.service.lab.output import LAST_OUTPUT_WITHIN, Outputs
from faultwright.service.scheduling.retention import prune
from faultwright.store import moves, runs, tables
from faultwright.system.clock import now
from support import services

SCENARIO = """\
format: faultwright/1
substrate: memory
setup: {entities: [A]}
phases: [expect: {substrate: {A: reading}}]
"""
TRANSCRIPT = """\
2026-03-02T01:12:09.310Z phase-2/inject (0.41s): the inject command of 'pull-fan fan=2' exited 0
  out| relay 2 is off
  9,000 characters left out
2026-03-02T01:12:09.500Z phase-2/capture-1 (1s): the capture command of the referee exited 0
  out| a capture
2026-03-02T01:12:09.722Z restore (5m): the restore command hung: it did not end within 5m
  err| no answer
"""


def chunk(start, text, size=1000, **more):
    piece = OutputPiece(at=now(), number=1, step="open", command="c", kind="out", text=text)
    return OutputChunk(start=start, end=start + size, pieces=[piece], **more)


def place(service, run, host, moved=0):
    job = Job(run=run, host=host, rig="a", database="d", manifest="m", moves=moved)
    with service.uow.write() as connection:
        runs.change(connection, run, state="running", host=host, job=job.model_dump())
        runs.append(connection, run, [RunStarted(key="started", message="").event()])


@pytest.fixture
def run(service):
    place(service, run := services.submit(service, SCENARIO), "lab-1")
    return run


def read(service, run, after=""):
    page = Outputs(service.runs).output(run, after)
    return [piece.text for piece in page.pieces], page


def test_chunks_are_kept_once_in_order_and_go_with_their_run(service, run):
    sent = [chunk(0, "a"), chunk(0, "a"), chunk(2000, "c"), chunk(1000, "b\0", 1 << 20), chunk(0, "a")]
    reached = [service.hosts.send_output("lab-1", run, each) for each in sent]
    end = 1000 + (1 << 20)
    assert reached == [1000, 1000, 1000, end, end]
    service.hosts.send_output("lab-1", run, chunk(end, "c"))
    texts, page = read(service, run)
    assert (texts, page.more, page.ended) == (["a", "b\0"], True, False)

    services.finish(service, run)
    texts, page = read(service, run, page.next)
    assert (texts, page.more, page.ended) == (["c"], True, False)
    for _ in range(2):
        service.hosts.send_output("lab-1", run, chunk(end + 1000, "d", last=True))
    texts, page = read(service, run, page.next)
    assert (texts, page.more, page.ended) == (["d"], False, True)

    assert prune(service.uow, service.store, now() + timedelta(days=1)) == 1
    with service.uow.read() as connection:
        assert connection.execute(tables.output.select()).all() == []


def test_each_host_writes_only_the_log_of_its_own_stay(service, run):
    with service.uow.write() as connection:
        row = runs.find(connection, run)
        moves.requeue(connection, row, Needs(**{**row.needs, "moves": 1}), "sick")
    place(service, run, "lab-2", 1)
    for host, moved in [("lab-2", 0), ("lab-1", 1), ("lab-3", 1), ("lab-2", 2)]:
        with pytest.raises(Denied):
            service.hosts.send_output(host, run, chunk(0, "forged", moves=moved))
    service.hosts.send_output("lab-1", run, chunk(0, "first rig"))
    service.hosts.send_output("lab-2", run, chunk(0, "second rig", moves=1))
    assert read(service, run)[0] == ["first rig", "second rig"]


def test_a_run_whose_host_sent_nothing_is_read_from_its_evidence(service, run):
    texts = {"commands/001.log": TRANSCRIPT, "collected/ending/dump/stdout": "a dump\n"}
    evidence = {name: service.store.put(text.encode()) for name, text in texts.items()}
    with service.uow.write() as connection:
        runs.append(connection, run, [OutputKept(key="kept", message="", evidence=evidence).event()])
    services.finish(service, run)
    with service.uow.write() as connection:
        runs.change(connection, run, finished_at=now() - LAST_OUTPUT_WITHIN)
    texts, page = read(service, run)
    assert [text for text in texts if text] == [
        *("relay 2 is off\n", "9,000 characters left out", "exited 0 (0.41s)"),
        *("no answer\n", "hung: it did not end within 5m (5m)"),
    ]
    texts, page = read(service, run, page.next)
    assert ("a dump\n" in texts, page.ended) == (True, True)

    service.store.discard([evidence["commands/001.log"]], now() + timedelta(days=1))
    texts, page = read(service, run)
    assert ("is not stored here" in texts[-1], page.more) == (True, True)


@pytest.mark.parametrize(("start", "size"), [(MOST_OUTPUT, 1000), (0, 10), (1000, -1000)])
def test_a_chunk_cannot_hold_more_than_its_place_in_a_bounded_log(start, size):
    with pytest.raises(ValidationError):
        chunk(start, "text", size)
