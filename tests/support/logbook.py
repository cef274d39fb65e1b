"""Equipment with an event log, in the test's own process. It outlives a worker, as real equipment does."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace

from faultwright.vertical import (
    Entity,
    LogEntry,
    LogReading,
    MemorySession,
    MemorySetup,
    Model,
    Name,
    Refusal,
    Session,
    Tier,
    Verb,
    Vertical,
)
from faultwright_worker.lab.host.inventory import Inventory
from support.clocks import SimulatedClock
from support.walker import Walk


def entry(id, severity="OK", text="Something happened."):
    return LogEntry(address=f"/log/{id}", id=id, severity=severity, text=text)


@dataclass
class Machine:
    """`writes` has what each fault logs, as pairs of a delay and an entry. A fault takes its entity away."""

    clock: SimulatedClock = field(default_factory=SimulatedClock)
    writes: dict = field(default_factory=dict)
    entries: list = field(default_factory=list)
    pending: list = field(default_factory=list)
    gaps: list = field(default_factory=list)
    silent_until: float = 0
    faults: set = field(default_factory=set)
    injections: Counter = field(default_factory=Counter)
    readings: int = 0
    on_apply: object = lambda: None
    on_read: object = lambda: None

    def log(self, *entries, after=0):
        self.pending += [(self.clock.elapsed + after, each) for each in entries]

    def walk(self, host, *phases, files=None, inventory=None, **keys):
        """`inventory` is a file that has the rig `a`."""
        machine = self

        class Bound(LogbookSession):
            equipment = machine

        own = replace(vertical, tiers=[replace(LOGBOOK, session=Bound), NOTEBOOK])
        host = replace(host, catalog=host.catalog.of(*host.catalog.verticals[1:], own), clock=self.clock)
        if inventory:
            host = replace(host, inventory=Inventory.load(inventory, host.catalog))
        head = {"format": "faultwright/1", "substrate": "logbook"}
        return Walk.of(
            host, json.dumps({**head, "phases": phases, **keys}), files or {}, rig=inventory and "a"
        )


class LogbookSession(Session[Model]):
    equipment: Machine

    def endpoint(self, capture):
        raise AssertionError("nothing is captured")

    def entities(self):
        present = [name for name in "ab" if name not in self.equipment.faults]
        return [Entity(name, "reading", 5, health="OK") for name in present]

    def restore(self, faults):
        self.equipment.faults.clear()

    def read_log(self, cursor):
        machine, now = self.equipment, self.equipment.clock.elapsed
        machine.readings += 1
        machine.on_read()
        if now < machine.silent_until:
            raise Refusal("no route to host")
        machine.entries += [each for at, each in machine.pending if at <= now]
        machine.pending = [(at, each) for at, each in machine.pending if at > now]
        new = [] if cursor is None else machine.entries[cursor:]
        return LogReading(cursor=len(machine.entries), entries=new, gaps=machine.gaps)


class Cause(Verb[LogbookSession]):
    """Cause a fault. With `blind`, nothing can read it back."""

    verb = "cause"
    shorthand = "name"
    needs = LogbookSession

    name: Name
    blind: bool = False

    def describe(self):
        return f"{self.verb} {self.name}"

    def apply(self, session, before):
        machine = session.equipment
        machine.faults.add(self.name)
        machine.injections[self.name] += 1
        for delay, each in machine.writes.get(self.name, ()):
            machine.log(each, after=delay)
        machine.on_apply()

    def landed(self, session, before):
        return None if self.blind else self.name in session.equipment.faults

    def undo(self, session, before):
        session.equipment.faults.discard(self.name)


class Reboot(Cause):
    """Reboot."""

    verb = "reboot"
    shorthand = None
    interrupts = True

    name: Name = "boot"

    def remember(self, session):
        return session.equipment.injections[self.name]

    def landed(self, session, before):
        return None if self.blind else session.equipment.injections[self.name] > before

    def interruption_seen(self, session, before):
        return not self.blind


class NotebookSession(MemorySession):
    """The `memory` tier, with a log that stays empty."""

    def read_log(self, cursor):
        return LogReading(cursor=0)


NOTEBOOK = Tier("notebook", "No entry", MemorySetup, NotebookSession, "process", self_contained=True)
LOGBOOK = Tier(
    name="logbook",
    summary="Two entities and a log",
    setup=Model,
    session=LogbookSession,
    state="external",
    severities=("OK", "Warning", "Critical"),
    healths=("OK", "Critical"),
)
vertical = Vertical(name="logbook", version="1", tiers=[LOGBOOK, NOTEBOOK], verbs=[Cause, Reboot])
