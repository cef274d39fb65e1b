"""Databases whose lab hosts share a lock folder, with no Temporal."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

from faultwright.protocol.workflow import Job
from faultwright.system import files
from faultwright.system.clock import Clock, now
from faultwright_worker.lab.host.inventory import Inventory, LabRig, RigEntry
from faultwright_worker.lab.host.rig_lock import RigLock
from support.queues import queue
from support.services import open_in
from support.walker import open_host


class Calling(Clock):
    """Its waits take no time. During each, it calls a function."""

    def __init__(self, meanwhile=lambda: None, ahead=0):
        self._meanwhile, self._passed = meanwhile, ahead

    def now(self):
        return now() + timedelta(seconds=self._passed)

    def monotonic(self):
        return self._passed

    def sleep(self, seconds, unless=None):
        self._passed += 1
        self._meanwhile()


@dataclass
class Site:
    """A database and its lab host, which has its own name for the one piece of equipment."""

    service: object
    host: object
    rig: str

    @property
    def rigs(self):
        return replace(self.service.rigs, clock=Calling(self.host.register))

    def lock(self, job=None, *, holds=(), ahead=0):
        """That of a run which has got as far as its lab host."""
        database = self.service.uow.database.id
        job = job or Job(run="r", database=database, manifest="", host="h", rig=self.rig, holds=holds)
        return RigLock(self.host.equipment(["bmc"]), job, self.host.lock_file, 1, Calling(ahead=ahead))

    def take(self, **options):
        (lock := self.lock(**options)).take(wait_for_dead_owner=False)
        return lock

    def queue(self, **options):
        run = queue(self.service, self.rig, **options)
        self.host.register()
        return run

    def hold(self, **options):
        hold = self.rigs.hold(self.rig, 600, **options)
        self.host.register()
        return self.rigs.hold(self.rig, 600, hold.id)


@contextmanager
def sites_in(tmp_path):
    """Gives a function that makes a `Site`. All of them share one lock folder."""

    def site(rig, *, shares=False):
        """With `shares`, the service is on the lab host's machine."""
        service = stack.enter_context(open_in(tmp_path / rig))
        service = replace(service, lock_dir=tmp_path / ("locks" if shares else "far"))
        inventory = Inventory("h", {rig: LabRig(rig, RigEntry(tiers=["wire"]), tmp_path, ("bmc",), {})})
        host = stack.enter_context(open_host(tmp_path / rig))
        host = replace(host, lock_dir=tmp_path / "locks", inventory=inventory, service=Able(service.hosts))
        stack.callback(os.close, files.try_lock(host.lock_file))
        host.register()
        return Site(service, host, rig)

    with ExitStack() as stack:
        yield site


@dataclass
class Able:
    """Passes an offer on, with the tier and the referee that the queued runs need."""

    hosts: object

    def register(self, host, offer):
        return self.hosts.register(host, offer.model_copy(update={"tiers": ["wire"], "referees": ["toy"]}))
