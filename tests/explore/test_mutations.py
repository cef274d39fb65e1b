"""Breaks the protocol on purpose, one way at a time. A simulation that missed one would prove little."""

import pytest

from explore import stand_ins
from explore.search import Exhaustive, Found, play
from faultwright.errors import FaultFailed
from faultwright_worker.lab.activities import dispatch
from faultwright_worker.lab.faults import CommandFault
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.journal import protocol, records
from faultwright_worker.lab.journal.prober import Prober
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.processes.command_status import CommandStatus
from faultwright_worker.lab.processes.supervised import SupervisedCommands
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.sources import recovery
from faultwright_worker.lab.sources.live import LiveSubstrate
from faultwright_worker.lab.sources.provisioning import protocol as installing
from faultwright_worker.lab.sources.provisioning.provisioner import Provisioner
from faultwright_worker.lab.sources.provisioning.readiness import Watch
from faultwright_worker.lab.sources.read_back import ReadBack
from faultwright_worker.lab.sources.recovery import RecoveryWatch
from faultwright_worker.lab.sources.restore import Restoration
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.steps.context import PhaseContext

TWICE, FAULTED, VERDICT = "injected a fault twice", "neither restored nor quarantined", "changed a verdict"
OTHER_IMAGE = "did not run its image"
_landed, _write = protocol.landed, Journal.write


def unproved_means_not_landed(intent, fault, shows):
    seen = _landed(intent, fault, shows)
    return False if seen is None and not intent.applied else seen


def settle_counts_from_the_intent(prober, intent):
    return max(0, prober.fault(intent).capture_delay - prober.clock.seconds_since(intent.record.at))


def crashed_intents_are_forgotten(journal, record):
    _write(journal, record)
    if isinstance(record, records.Resumed):
        journal.intents = {path: each for path, each in journal.intents.items() if each.done}


def lost_journals_start_afresh(run, token):
    run.journal = run.journal if run.journal and run.journal.unchanged() else run._read_journal()
    if token and run.journal is None:
        run.create_journal({})
    return run.journal


def back_whatever_failed(injector, intent, question):
    try:
        return injector.prober.fault(intent).recovered(intent.record.before)
    except FaultFailed:
        return True


def resume_anywhere(run, journal, request):
    return run.step_context(journal)


def probe_at_once(intent, fault, observed, settle, now):
    return protocol.Probe() if observed.probed_at is None else None


def nothing(*arguments, **options):
    return None


MUTATIONS = {
    # A command outlives its worker unseen.
    "an orphaned command is not waited for": ("acts late", TWICE, (protocol, "command_is_unseen", nothing)),
    "a lost connection counts as a failure": ("acts late", TWICE, (CommandStatus, "ending", "failed")),
    "the restore forgets a command that was cut off": (
        "acts late",
        FAULTED,
        (protocol, "may_still_land", nothing),
    ),
    # "Landed" or "not landed" with no proof.
    "no trace means not landed": (
        "resets with no trace",
        TWICE,
        (protocol, "landed", unproved_means_not_landed),
    ),
    "a failed task is ignored": (
        "resets with no trace",
        "never landed",
        (Prober, "record_rejection", nothing),
        (recovery, "_ask", back_whatever_failed),
    ),
    "a probe is believed before `settle`": (
        "resets slowly",
        TWICE,
        (protocol, "next_probe", probe_at_once),
        (protocol, "_read_back", lambda *arguments: protocol.RecordLanded("applied", None)),
    ),
    # Silence is trusted on stale or partial proof.
    "only the latest fault is confirmed": (
        "reports failure",
        VERDICT,
        (Journal, "in_force", lambda journal: []),
    ),
    "only the first fault of a list is confirmed": (
        "takes two faults and reports failure",
        VERDICT,
        (ReadBack, "_faults", lambda check: list(check._causes.values())[:1]),
    ),
    "a crash does not make a passing fault doubtful": (
        "heals itself",
        VERDICT,
        (CommandFault, "wears_off", False),
    ),
    # Time counts from the wrong moment or clock.
    "`settle` counts from the intent": (
        "reports failure",
        VERDICT,
        (Prober, "capture_delay", settle_counts_from_the_intent),
    ),
    "durations go by the wall clock": (
        "resets with no trace",
        VERDICT,
        (StepClock, "now", lambda clock: clock.base.now()),
    ),
    "the workflow's timer is trusted": ("acts late", VERDICT, (PhaseContext, "await_due", lambda *_: None)),
    "a return that nobody watched is timed": (
        "resets with no trace",
        VERDICT,
        (RecoveryWatch, "_unwatched", lambda *arguments: 0),
    ),
    # The journal, decisions, the restore and ownership.
    "an intent does not outlive its worker": (
        "acts late",
        TWICE,
        (Journal, "write", crashed_intents_are_forgotten),
    ),
    "a lost journal is started afresh": (
        "acts late",
        FAULTED,
        (RunContext, "find_journal", lost_journals_start_afresh),
        (dispatch, "_resume", resume_anywhere),
    ),
    "a decision answers for a later intent too": (
        "has no probe",
        TWICE,
        (Intent, "question", property(lambda intent: intent.path)),
    ),
    "the restore does not wait for a reset": (
        "resets slowly",
        FAULTED,
        (Restoration, "_is_back", lambda *arguments: True),
    ),
    "an interrupted run loses its rig": ("acts late", "handed on", (RigLock, "_check_free", nothing)),
    # Installs and pauses.
    "an install that left no trace counts as never started": (
        "needs the image",
        "image twice",
        (SupervisedCommands, "never_started", lambda *arguments: True),
    ),
    "an install that exits 0 is believed": (
        "needs the image",
        OTHER_IMAGE,
        (installing, "is_vouched_for", lambda install, holds, answer: holds or install.ending == "succeeded"),
    ),
    "a rig that answers is ready": (
        "needs the image",
        OTHER_IMAGE,
        (Watch, "is_ready", lambda *_, **__: True),
    ),
    "the restore forgets the install": ("needs the image", FAULTED, (Provisioner, "conclude", nothing)),
    "the image is not probed after a pause": (
        "has the image",
        OTHER_IMAGE,
        (Provisioner, "confirm", nothing),
    ),
    "a pause goes unnoticed": ("resets with no trace", VERDICT, (LiveSubstrate, "after_pause", nothing)),
}


ONLY = {
    "a probe is believed before `settle`": ("loses its reply",),
    "the restore forgets a command that was cut off": ("loses its connection, and acts later", "cancel"),
    "a decision answers for a later intent too": ("fails", "acts and fails"),
}
"""The kinds of trouble that lead to the violation named. Trying no others keeps the test quick."""


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_the_simulation_finds_a_broken_protocol(mutation, monkeypatch):
    setup, violation, *changes = MUTATIONS[mutation]
    with stand_ins.installed():
        for change in changes:
            monkeypatch.setattr(*change)
        with pytest.raises(Found) as found:
            Exhaustive(setup, ONLY.get(mutation, ())).up_to(2 if mutation in ONLY else 1)
        monkeypatch.undo()
        failure = found.value.failure
        assert any(violation in each for each in failure.violations), failure
        run, _ = play(setup, failure.schedule)
        assert not run.world.violations, "the sound protocol must get through the same schedule"
