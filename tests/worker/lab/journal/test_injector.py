"""The injector on a simulated journal, clock and device, where a crash can fall at any write."""

from dataclasses import dataclass, field
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultwright.errors import Refusal, Unproved
from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.catalog import Catalog
from faultwright.records.events import Decision
from faultwright.vertical import Session, Tier, Verb, Vertical
from faultwright_worker.lab.event_sink import EventBuffer
from faultwright_worker.lab.faults import FaultBinder
from faultwright_worker.lab.host.rig_commands import RigCommands
from faultwright_worker.lab.journal.file import LinesInMemory
from faultwright_worker.lab.journal.injector import Injector, NoLock
from faultwright_worker.lab.journal.prober import Prober, bind_recorded
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import NeedsDecision, Stopped
from support.clocks import START, SimulatedClock

PATH, SETTLE = "phase-1/inject", 5


class Crash(BaseException):
    """The process dies. No `except Exception` may see it."""


@dataclass
class Device:
    clock: SimulatedClock
    has_probe: bool = True
    late_by: float = 0
    script: list = field(default_factory=list)
    """What each attempt does: `work`, `work and fail`, `fail` or `refuse`. After the list, it works."""
    log: list = field(default_factory=list)

    def change(self, what):
        behaviour = self.script.pop(0) if self.script else "work"
        if behaviour == "refuse":
            raise Refusal("the device said no")
        if "work" in behaviour:
            self.log.append((what, self.clock.elapsed + self.late_by))
        if "fail" in behaviour:
            raise OSError("the connection dropped")

    def count(self, what):
        return sum(each == what for each, _ in self.log)

    def faulty(self):
        return [what for what, at in self.log if at <= self.clock.elapsed][-1:] == ["inject"]


class Cut(Verb):
    verb = "cut"

    def apply(self, device, before):
        device.change("inject")

    def undo(self, device, before):
        device.change("undo")

    def landed(self, device, before):
        return device.faulty() if device.has_probe else None

    def settle(self, device):
        return SETTLE


CATALOG = Catalog.of(Vertical(name="wires", version="1", verbs=[Cut]))
TIER = Tier("wires", "A simulated device", MEMORY.setup, Session, state="external")


class FragileLines(LinesInMemory):
    """`crashes` says what befalls each append in turn: `before`, `torn`, `after` or nothing."""

    def __init__(self, crashes):
        super().__init__()
        self.crashes = list(crashes)

    def append(self, record):
        crash = self.crashes.pop(0) if self.crashes else None
        if crash in ("before", "torn"):
            self.torn = self.torn or crash == "torn"
            raise Crash
        offset = super().append(record)
        if crash:
            raise Crash
        return offset


class Rig:
    def __init__(self, crashes=(), **device):
        self.clock, self.lines, self.events = SimulatedClock(), FragileLines(crashes), EventBuffer()
        self.device, self.decision, self.questions = Device(self.clock, **device), None, []
        Journal.create(self.lines, plan=1, layout=None, equipment=[], referees={})

    def injector(self, boot="first"):
        """As a new process would make it."""
        binder = FaultBinder(CATALOG, TIER, self.device, RigCommands(None), runner=None)
        bind = partial(bind_recorded, runner=None, binder=lambda: binder)
        prober = Prober(journal=Journal(self.lines), bind=bind, clock=StepClock(self.clock, boot), redact=str)
        return Injector(binder=binder, prober=prober, lock=NoLock(), emit=self.events.emit)

    def inject(self, injector=None):
        injector = injector or self.injector()
        return injector.inject(PATH, 1, Cut(), self.decision)

    def undo(self):
        injector = self.injector()
        injector.undo("phase-2/inject", 2, [injector.journal.intents[PATH]], self.decision)

    def retry(self, what):
        """Try again after each crash, as Temporal does. A person answers from the device's log."""
        for _ in range(50):
            try:
                return getattr(self, what)()
            except Crash:
                continue
            except NeedsDecision as needs:
                self.questions.append(needs.question)
                answer = "landed" if self.device.count(what) else "not_landed"
                self.decision = Decision(question=needs.question.key, decision=answer, by="tester", at=START)
        raise AssertionError(f"the {what} never ended")


@settings(max_examples=300)
@given(
    crashes=st.lists(st.sampled_from([None, "before", "torn", "after"]), max_size=12),
    script=st.lists(st.sampled_from(["work", "work and fail", "fail"]), max_size=2),
    has_probe=st.booleans(),
    late_by=st.sampled_from([0, SETTLE / 2, SETTLE]),
)
def test_wherever_the_process_dies_a_fault_is_injected_once_and_undone_once(crashes, **device):
    rig = Rig(crashes, **device)
    assert rig.retry("inject").done.state == "landed"
    assert rig.device.count("inject") == 1
    rig.clock.sleep(SETTLE)
    rig.retry("undo")
    assert [what for what, _ in rig.device.log] == ["inject", "undo"]
    assert Journal(rig.lines).standing() == []


def test_an_effect_that_comes_later_than_settle_is_doubled():
    """docs/guarantee.md states this limit. It also shows that the simulation can see a double."""
    rig = Rig(script=["work and fail"], late_by=SETTLE + 1)
    rig.retry("inject")
    assert rig.device.count("inject") == 2


@pytest.mark.parametrize(
    ("device", "how", "intents", "questions"),
    [
        ({}, "applied", 1, 0),
        ({"script": ["work and fail"], "late_by": SETTLE}, "probe", 1, 0),
        ({"script": ["fail", "fail"]}, "applied", 3, 0),
        ({"script": ["work and fail"], "has_probe": False}, "decision", 1, 1),
        ({"script": ["fail"], "has_probe": False}, "applied", 2, 1),
    ],
)
def test_an_injection_says_how_it_is_known(device, how, intents, questions):
    rig = Rig(**device)
    landed = rig.retry("inject").done
    assert (landed.how, landed.intents, len(rig.questions)) == (how, intents, questions)
    assert [event.type for event in rig.events.events] == ["in_doubt"] * questions + ["injected"]
    assert all("the connection dropped" in each.text for each in rig.questions)


def test_three_failures_without_effect_end_the_run_each_after_its_settle_time():
    rig = Rig(script=["fail"] * 4)
    with pytest.raises(Unproved, match="failed 3 times without effect: OSError: the connection dropped"):
        rig.inject()
    assert (rig.device.script, rig.clock.elapsed) == (["fail"], 3 * SETTLE)
    assert [(each.type, each.injection.state) for each in rig.events.events] == [("not_landed",) * 2]


def test_a_fault_that_was_applied_and_never_shows_is_not_applied_again():
    rig = Rig(late_by=1000)
    for _ in range(2):
        with pytest.raises(Unproved, match="was carried out, but does not show"):
            rig.inject()
    assert rig.device.count("inject") == 1


def test_a_refusal_leaves_no_standing_fault():
    rig = Rig(script=["refuse"])
    with pytest.raises(Refusal, match="said no"):
        rig.inject()
    assert Journal(rig.lines).standing() == []


def test_after_a_reboot_an_absent_fault_is_in_doubt():
    rig = Rig([None, "before"])
    with pytest.raises(Crash):
        rig.inject()
    rig.device.log.append(("reboot", 0))
    with pytest.raises(NeedsDecision, match="it is not known whether `cut` landed"):
        rig.inject(rig.injector(boot="second"))
    assert rig.device.count("inject") == 1


def test_a_standing_fault_that_has_vanished_is_noticed():
    rig = Rig()
    rig.inject()
    rig.injector().confirm_standing()
    rig.device.log.append(("healed", 0))
    with pytest.raises(Unproved, match=r"the fault of phase 1 \(cut\) vanished"):
        rig.injector().confirm_standing()


def test_a_run_that_is_stopping_writes_no_intent():
    rig = Rig()
    (injector := rig.injector()).clock.stopping.set()
    with pytest.raises(Stopped):
        rig.inject(injector)
    assert (rig.device.log, len(rig.lines.records)) == ([], 1)
