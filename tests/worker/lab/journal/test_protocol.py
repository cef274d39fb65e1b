"""The table of docs/guarantee.md, row by row, and what must hold for every input."""

from dataclasses import dataclass, field
from itertools import product

import pytest

from faultwright.records.events import Decision, Injection
from faultwright_worker.lab.journal.protocol import (
    MOST_FAILURES,
    AnnounceManualStep,
    Apply,
    Ask,
    AssumeIntent,
    AwaitCommand,
    Finished,
    GiveUp,
    Observed,
    Probe,
    RecordLanded,
    decide,
    must_still_show,
)
from faultwright_worker.lab.journal.records import Intended
from faultwright_worker.lab.journal.state import Intent
from support.clocks import START

PATH, BOOT = "phase-1/inject", "this boot"
DONE = Injection(path=PATH, verb="inject", description="inject fan", at=START)
IN_DOUBT = Ask("in_doubt")


@dataclass
class Fault:
    instruction: str | None = None
    external: bool = True
    interrupts: bool = False
    lasts: bool = True
    settle: float = 0
    probe_needs_before: bool = True
    runs_command: bool = False


@dataclass
class JournalStub:
    intents: dict = field(default_factory=dict)
    may_lack_an_intent: bool = False
    refusals: dict = field(default_factory=dict)

    def standing(self):
        return [each for each in self.intents.values() if not each.record.undoes]


def intent(path=PATH, applied=None, failures=0, done=None, ending=None, rejected=None, **record):
    fields = {"number": 1, "at": START, "phase": 1, "verb": "inject", "parameters": {}, "boot": BOOT}
    known = {"applied": applied, "failures": failures, "done": done, "ending": ending, "rejected": rejected}
    return Intent(Intended(path=path, **fields | record), **known)


def probed(shows, at=0):
    return Observed(since=0, probed_at=at, shows=shows)


def move(
    found=None, observed=None, answer=None, about=f"{PATH}#1", torn=False, now=0, refused=False, **fault
):
    journal = JournalStub({PATH: found} if found else {}, torn, {PATH: "no"} if refused else {})
    decision = answer and Decision(question=about, decision=answer, by="tester", at=START)
    return decide(
        journal, PATH, Fault(**fault), observed or Observed(0), decision=decision, boot=BOOT, now=now
    )


def row(name, expected, *found, **given):
    return pytest.param(found, given, expected, id=name)


APPLIED, REBOOTED, UNDO = intent(applied=START), intent(boot="another"), intent(undoes="phase-0/inject")
CUT_OFF = intent(ending="cut_off")


@pytest.mark.parametrize(
    ("found", "given", "expected"),
    [
        row("nothing", Apply()),
        row("done", Finished(), intent(done=DONE), torn=True),
        row("applied: look first", Probe(), APPLIED),
        row("applied and shows", RecordLanded("applied", True), APPLIED, probed(True)),
        row("applied with no probe", RecordLanded("applied", None), APPLIED, probed(None)),
        row("applied and absent", GiveUp("does_not_show"), APPLIED, probed(False)),
        row("applied before a torn record", RecordLanded("applied", True), APPLIED, probed(True), torn=True),
        row("intent: look first", Probe(), intent(), answer="not_landed"),
        row("intent and shows", RecordLanded("probe", True), intent(), probed(True)),
        row("intent and absent", Apply(), intent(), probed(False)),
        row("intent with no probe", IN_DOUBT, intent(), probed(None)),
        row("absent before settle", Probe(after=1), intent(), probed(False, 9), settle=20, now=9),
        row("last probe at settle", Probe(after=0.5), intent(), probed(False, 19), settle=20, now=19.5),
        row("a slow probe began too soon", Probe(after=0), intent(), probed(False, 19), settle=20, now=25),
        row("absent after settle", Apply(), intent(), probed(False, 20), settle=20, now=21),
        row("shows before settle", RecordLanded("probe", True), intent(), probed(True), settle=20),
        row("one failure left", Apply(), intent(failures=MOST_FAILURES - 1), probed(False)),
        row("no failure left", GiveUp("keeps_failing"), intent(failures=MOST_FAILURES), probed(False)),
        row("decided landed", RecordLanded("decision", None), intent(), probed(None), "landed"),
        row("decided not landed", Apply(), intent(), probed(None), "not_landed", settle=20),
        row("the probe beats a decision", RecordLanded("probe", True), intent(), probed(True), "not_landed"),
        row("a spent decision", IN_DOUBT, intent(number=2), probed(None), "not_landed"),
        row("absent after a reboot", IN_DOUBT, REBOOTED, probed(False)),
        row("landed, and gone after a reboot", GiveUp("vanished"), REBOOTED, probed(False), "landed"),
        row("a mark outlasts a reboot", Apply(), REBOOTED, probed(False), lasts=False),
        row("showed before and shows", IN_DOUBT, intent(shown=True), probed(True)),
        row("showed before and is absent", IN_DOUBT, intent(shown=True), probed(False)),
        row("a command comes before the probe", AwaitCommand(), intent(), probed(True), runs_command=True),
        row("its command failed", Apply(), intent(ending="failed"), probed(False), runs_command=True),
        row("cut off and absent", IN_DOUBT, CUT_OFF, probed(False), runs_command=True),
        row("cut off and shows", RecordLanded("probe", True), CUT_OFF, probed(True), runs_command=True),
        row("cut off, and decided", Apply(), CUT_OFF, probed(False), "not_landed", runs_command=True),
        row("succeeded unseen and absent", IN_DOUBT, intent(ending="succeeded"), probed(False)),
        row("refused", GiveUp("refused"), refused=True),
        row("rejected", GiveUp("rejected"), intent(rejected="no"), probed(False), "not_landed"),
        row("rejected after it seemed to land", GiveUp("rejected"), intent(done=DONE, rejected="no")),
        row("torn with no intent", AssumeIntent(), torn=True),
        row("torn after a decision", AssumeIntent(), intent(), probed(None), "not_landed", torn=True),
        row("assumed, with no before", IN_DOUBT, intent(guessed=True), probed(False)),
        row("an assumed command", Apply(), intent(guessed=True), probed(False), probe_needs_before=False),
        row("undo and the fault is gone", RecordLanded("probe", True), UNDO, probed(False)),
        row("undo and the fault shows", Apply(), UNDO, probed(True)),
        row("undo of a fault that wears off", IN_DOUBT, UNDO, probed(False), lasts=False),
        row("in process, after a crash", Apply(), intent(), external=False),
        row("in process, just applied", Probe(), intent(), Observed(0, applied=True), external=False),
        row("manual", AnnounceManualStep(), instruction="pull it"),
        row("manual, unconfirmed", Ask("manual"), intent(), None, "landed", instruction="pull it"),
        row(
            "manual, confirmed",
            RecordLanded("person", None),
            intent(),
            None,
            "continue",
            instruction="pull it",
        ),
    ],
)
def test_the_next_move(found, given, expected):
    assert move(*found, **given) == expected


def test_a_fault_is_applied_again_only_on_evidence_that_it_never_landed():
    both = (False, True)
    intents = [
        intent(applied=applied, shown=shown, guessed=guessed, boot=boot, ending=ending)
        for applied, shown, guessed, boot in product((None, START), both, both, (BOOT, "another"))
        for ending in (None, "failed", "succeeded", "cut_off")
    ]
    observations = [Observed(0), *(probed(shows, at) for shows in (None, False, True) for at in (1, 5))]
    answers = (None, "landed", "not_landed", "continue", "abort")
    reapplied = 0
    for found, observed, answer, torn, lasts in product(intents, observations, answers, both, both):
        if move(found, observed, answer, torn=torn, now=6, settle=5, lasts=lasts) != Apply():
            continue
        reapplied += 1
        record = found.record
        unexplained = not (record.shown or record.guessed or (lasts and record.boot != BOOT))
        unexplained &= found.ending in (None, "failed")
        seen_absent = observed.shows is False and unexplained and (answer or observed.probed_at >= 5)
        assert not (found.applied or torn or answer == "landed")
        assert seen_absent or answer == "not_landed", (found, observed, answer)
    assert reapplied


@pytest.mark.parametrize(
    ("faults", "checked"),
    [
        ([("a", Fault()), ("b", Fault())], ["1", "0"]),
        ([("a", Fault()), ("a", Fault())], ["1"]),
        ([("a", Fault(lasts=False)), ("b", Fault(external=False))], []),
        ([("a", Fault()), ("b", Fault(interrupts=True)), ("c", Fault())], ["2"]),
        ([("a", Fault()), ("b", Fault(instruction="repair it"))], []),
    ],
    ids=["each", "overlaid", "fleeting or in process", "before a reset", "before a manual step"],
)
def test_the_faults_that_must_still_show_after_a_crash(faults, checked):
    journal = JournalStub({str(number): intent(str(number), done=DONE) for number in range(len(faults))})
    found = must_still_show(
        journal, lambda each: faults[int(each.path)][1], lambda each: [faults[int(each.path)][0]]
    )
    assert [each.path for each in found] == checked
