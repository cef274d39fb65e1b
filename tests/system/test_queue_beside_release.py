"""A replica of a release still places runs while today's service fills the same queue."""

import subprocess
import sys

import pytest

from faultwright.protocol.hosts import Needs
from faultwright.records.wire import updated
from support import services, toy
from support.lab import HEALTHY, scenario
from support.processes import Faultwright, wait_for
from support.queues import keep_online, place, queue, register
from support.releases import RELEASES, install

pytestmark = pytest.mark.needs_server

ONE_PASS = """
import sys
from faultwright.store import placement
from faultwright.store.database import Database

database = Database(sys.argv[1])
id = database.id
with database.write() as connection:
    placement.Dispatch(connection, "service", id, lambda owner: False).place_all(patient=True)
print(placement.__file__)
"""
IMAGE = {"url": "https://builds.example/7.img", "sha256": "7" * 64}


def test_the_first_release_leaves_a_run_that_it_would_misread_to_todays_scheduler(tmp_path, pytestconfig):
    [folder] = install(RELEASES[0], pytestconfig.cache.mkdir("releases")).folders
    with services.open_in(tmp_path) as service:

        def released_pass():
            command = [sys.executable, "-c", ONE_PASS, f"{service.uow.database.engine.url}"]
            ended = subprocess.run(command, env={"PYTHONPATH": str(folder)}, capture_output=True, text=True)
            assert ended.stdout.startswith(str(folder)), ended.stderr

        def submit(rig, **options):
            text = scenario(HEALTHY, substrate="wire", referee="toy", config="none", rig=rig)
            return services.submit(service, text, **options)

        register(service, "h", *"abcd", provisions="abcd")
        keep_online(service)
        moved = updated(Needs(tier="wire", referees=["toy"], rig="c"), moves=1).model_dump()
        new = [submit("a", image=IMAGE), submit("b", on_mismatch="ask"), queue(service, needs=moved)]
        plain, behind = submit("d"), submit("a", image=IMAGE)
        released_pass()
        assert service.runs.summary(plain).state == "running"
        for run in new:
            assert "too old to place the run" in service.runs.summary(run).waiting_for

        assert place(service).keys() == {plain, *new}
        jobs = {control.job.run: control.job for control in service.runs.controls("h")}
        assert (jobs[new[0]].image.sha256, jobs[new[1]].on_mismatch) == (IMAGE["sha256"], "ask")

        # The two give a waiting run different reasons, and must not answer each other without end.
        released_pass()
        events = service.runs.events(behind, 0)
        place(service)
        assert service.runs.events(behind, 0) == events
        assert service.runs.summary(behind).waiting_for == f"rig 'a', which run {new[0]} has"


def test_the_first_release_runs_a_workflow_under_the_id_that_todays_service_gave_it(tmp_path, pytestconfig):
    release = install(RELEASES[0], pytestconfig.cache.mkdir("releases"))
    with Faultwright(tmp_path, release.program) as faultwright:
        replica = faultwright.up(plugins=[toy.PLUGIN])
        release.check_runs_in(replica.process)
        with services.open_in(faultwright.home) as service:
            run = services.submit(service, toy.scenario("b goes"))
            assert replica.finished(run)["outcome"] == "passed"

        async def ids(client):
            return [each.id async for each in client.list_workflows()]

        assert wait_for(lambda: replica.ask_temporal(ids), "Temporal's list") == [f"b-goes-{run}"]
