"""A run's log reaches the service whole and once, whichever side has trouble."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from faultwright.errors import NotFound, Unavailable
from faultwright.service.lab import kept_output
from faultwright.service.lab.output import Outputs
from faultwright.store import runs
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.upkeep import output_sender
from faultwright_worker.lab.upkeep.output_sender import OutputSender
from support import lab, services
from support.walker import Walk


@pytest.mark.parametrize("trouble", [Unavailable("the answer was lost"), NotFound("Not Found")])
def test_a_later_worker_sends_the_rest_of_a_finished_run(served_host, rigs, service, monkeypatch, trouble):
    monkeypatch.setattr(output_sender, "CHUNK", 500)
    collects = '[rigs.a]\ncollect.dump = ["echo", "a dump"]'
    rigs.inventory.write_text(rigs.inventory.read_text().replace("[rigs.a]", collects))
    host = replace(served_host, inventory=Inventory.load(rigs.inventory, served_host.catalog))
    walk = Walk.of(host, lab.scenario({"action": {"inject": "plain"}, **lab.HEALTHY}), lab.FILES, rig="a")
    walk.job = walk.job.model_copy(update={"run": (run := services.submit(service))})
    with service.uow.write() as connection:
        runs.change(connection, run, state="running", job=walk.job.model_dump())

    def send_output(*arguments):
        if isinstance(trouble, Unavailable):
            service.hosts.send_output(*arguments)
        raise trouble

    first = OutputSender(replace(host, service=SimpleNamespace(send_output=send_output)), [run])
    first.watch(walk.restart().context)
    assert walk.finish().outcome == "failed"
    first.send_all()
    services.finish(service, run)

    second = OutputSender(host, [])
    second.find_left_over()
    second.send_all()
    page = Outputs(service.runs).output(run)
    began = [each for each in page.pieces if each.kind == "began"]
    assert [each.number for each in began] == list(range(1, len(began) + 1))
    assert len([each for each in page.pieces if each.kind == "ended"]) == len(began)
    assert sum("inject command" in each.command for each in began) == 1
    assert [(each.step, each.text) for each in page.pieces if each.kind == "out"] == [
        ("phase-1/collect", "a dump\n")
    ]
    name = "commands/001.log"
    transcript = host.evidence.get(walk.document().evidence[name])
    kept = [
        each.command for each in kept_output.pieces(walk.document(), name, transcript) if each.kind == "began"
    ]
    assert kept == [each.command for each in began if "collect" not in each.command]
    assert page.ended and not list(host.runs_folder.glob("*/output"))


def test_raw_output_does_not_outlast_a_run_that_ended_while_its_host_was_away(served_host, service):
    lost, live = services.submit(service), services.submit(service)
    for run in (lost, live):
        (folder := served_host.runs_folder / run / "output").mkdir(parents=True)
        (folder / "000000001.spool").write_text("hunter2")
        with service.uow.write() as connection:
            runs.change(connection, run, job={"host": served_host.name})
    sender = OutputSender(served_host, [f"fan-pull-{live}-close-2"])
    sender.find_left_over()
    assert [each.parts[-3] for each in served_host.runs_folder.glob("*/output/*")] == [live]
    sender.send_all()
    assert [each.parent.name for each in served_host.runs_folder.glob("*/output")] == [live]
