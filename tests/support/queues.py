"""Moves runs through an in-process service's queue, in place of its reconciler and lab hosts."""

from dataclasses import replace
from datetime import timedelta

from faultwright.protocol.hosts import Needs, Offer, RigOffer
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.events import Cleanup
from faultwright.records.requests import RunFilter
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.store import runs, tables, transitions
from faultwright.system.clock import now


def register(service, host, *rigs, owner=SERVICE, provisions=(), **more):
    """A rig is `NAME`, or `NAME@ADDRESS`. `provisions` names those that can be given an image."""
    offered = [
        RigOffer(
            name=parts[0],
            tiers=["wire"],
            tags=["any"],
            equipment=parts[-1:],
            provisions=parts[0] in provisions,
        )
        for parts in (rig.split("@") for rig in rigs)
    ]
    abilities = {"tiers": ["memory", "wire"], "external_tiers": ["wire"], "verbs": [], "referees": ["toy"]}
    offer = Offer(version="1", rigs=offered, **{"folder": host, "slots": 2, **abilities, **more})
    replace(service.hosts, owner=owner).register(host, offer)


def go_offline(service):
    _set_last_seen(service, now() - timedelta(hours=1))


def keep_online(service):
    """For a test that may take longer than a host may be silent."""
    _set_last_seen(service, now() + timedelta(hours=1))


def _set_last_seen(service, moment):
    with service.uow.write() as connection:
        connection.execute(tables.hosts.update(), {"last_seen": moment})


def queue(service, rig=None, tags=(), hold=None, **columns):
    needs = Needs(tier="wire" if rig or tags else "memory", referees=["toy"], rig=rig, tags=tags, hold=hold)
    values = {"id": runs.new_id(), "owner": SERVICE, "name": "n", "state": "queued", "submitted_by": "me"}
    values |= {"created_at": now(), "manifest": "m", "needs": needs.model_dump(), **columns}
    with service.uow.write() as connection:
        return runs.add_all(connection, [({"workflow_id": values["id"], **values}, [])])[0].id


def place(service):
    """Make one pass of the scheduler, and return the runs that are then running."""
    with service.uow.write() as connection:
        Scheduler(connection, SERVICE, service.uow.database.id, service.runs.is_interrupted).place_all(
            wait_for_person=True
        )
    return {run.id: run for run in service.runs.runs(RunFilter(state="running")).runs}


def record(service, run, **entry):
    with service.uow.write() as connection:
        return transitions.record(connection, StepRecord(run=run, **entry))


def finish(service, run, outcome="passed", reason="held", **cleanup):
    ending = RunResult(
        run=run, outcome=outcome, reason=reason, cleanup=Cleanup(**{"state": "restored", **cleanup})
    )
    with service.uow.write() as connection:
        return transitions.finish(connection, ending)
