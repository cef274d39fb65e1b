"""The reconciler's pass that gives a freed rig to the next run, in a small lab and in ten times that."""

import random
import statistics
from contextlib import ExitStack

from bench.measuring import Row, seconds
from faultwright.protocol.hosts import Needs, Offer, RigOffer
from faultwright.service.runs import SERVICE
from faultwright.store import runs, scheduling
from faultwright.system.clock import now
from faultwright_worker.control.reconciler import Reconciler
from support import queues
from support.services import open_in

_RIGS_OF_A_HOST, _RUNS_OF_A_RIG = 10, 50
_TAGS = ("sled", "blade", "gpu", "switch")


class BusyLab:
    """Every rig is busy. Half of the queued runs name their rig, and the others a tag."""

    def __init__(self, service, rigs):
        self._service, self._chance, self._epochs = service, random.Random(rigs), [0] * rigs
        self.registering = []
        """The seconds that each report of a host has taken."""
        for host in range(rigs // _RIGS_OF_A_HOST):
            self._register(host)
        self._queue(rigs * (_RUNS_OF_A_RIG + 1))
        if not service.uow.database.sqlite:
            with service.uow.write() as connection:
                connection.exec_driver_sql("ANALYZE")  # As autovacuum would within a minute.
        timeouts = {"host_timeout": 3600, "rig_host_timeout": 3600}
        self._reconciler = Reconciler(service.uow, None, SERVICE, service.runs.is_interrupted, **timeouts)
        self._reconciler._expire_and_place()

    def turn(self):
        """One run ends, its host reports, and one run is submitted. Returns the seconds of the next pass."""
        before = self._running()
        assert len(before) == len(self._epochs)
        ended = before[self._chance.choice(sorted(before))]
        queues.finish(self._service, ended.id)
        self._epochs[number := int(ended.rig.removeprefix("rig-"))] += 1
        self.registering.append(self._register(number // _RIGS_OF_A_HOST))
        self._queue(1)
        took = seconds(self._reconciler._expire_and_place)
        assert [run.rig for id, run in self._running().items() if id not in before] == [ended.rig]
        return took

    def _running(self):
        with self._service.uow.write() as connection:
            placed = scheduling.placed(connection, SERVICE)
            # As their workflows would.
            runs.change_each(connection, {row.id: {"attention": False} for row in placed if row.attention})
        return {row.id: row for row in placed}

    def _register(self, host):
        rigs = [
            RigOffer(
                name=f"rig-{n}",
                tiers=["wire"],
                tags=[_TAGS[n % 4]],
                equipment=[f"{n:064}"],
                epoch=self._epochs[n],
                lock_folder=f"{host:032}",
            )
            for n in range(host * _RIGS_OF_A_HOST, (host + 1) * _RIGS_OF_A_HOST)
        ]
        abilities = {"tiers": ["wire"], "external_tiers": ["wire"], "verbs": [], "referees": ["toy"]}
        offer = Offer(version="1", folder=str(host), rigs=rigs, slots=1, **abilities)
        took = seconds(lambda: self._service.hosts.register(f"host-{host}", offer))
        queues.keep_online(self._service)
        return took

    def _queue(self, count):
        def row():
            named = {"rig": f"rig-{self._chance.randrange(len(self._epochs))}"}
            wanted = self._chance.choice([named, {"tags": [self._chance.choice(_TAGS)]}])
            needs, id = Needs(tier="wire", referees=["toy"], **wanted).model_dump(), runs.new_id()
            fixed = {"owner": SERVICE, "name": "n", "state": "queued", "submitted_by": "me", "manifest": "m"}
            return {
                "id": id,
                "workflow_id": id,
                "workflow_started": True,
                "needs": needs,
                "created_at": now(),
                **fixed,
            }

        with self._service.uow.write() as connection:
            runs.add_all(connection, [(row(), []) for _ in range(count)])


def placing(folder, sizes=(200, 20), turns=101):
    with ExitStack() as stack:
        labs = [BusyLab(stack.enter_context(open_in(folder / str(rigs))), rigs) for rigs in sizes]
        times = zip(*([lab.turn() for lab in labs] for _ in range(turns)), strict=True)
        large, small = (statistics.median(each) * 1000 for each in times)
    first, second = (f"{rigs * _RUNS_OF_A_RIG:,} queued on {rigs} rigs" for rigs in sizes)
    yield Row(f"placing a run with {first}", large, f"with {second}", small, 2, "ms")
