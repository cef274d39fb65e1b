"""Reduces a run, between two attempts, to what its future depends on.

Schedules that lead to one fingerprint are explored from there only once. It leaves out what is only
reported, how a phase that has been judged came about, and how long ago something was beyond `HORIZON`.
The seeded schedules use no fingerprints, so they would show a violation that these hide.
"""

from explore.run import CLOCK
from explore.stand_ins import JournalFile, stage
from explore.world import OUTAGE
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.step_clock import StepClock

HORIZON = OUTAGE
"""Seconds. It is longer than every limit that the setups measure from a time in the journal."""


def fingerprint(run):
    stage.world = world = run.world
    owner, orphan, decision = world.owner, world.orphan, run.decision
    journal = (
        None if world.journal is None else (run.worker and run.worker.journal) or Journal(JournalFile(None))
    )
    return (
        journal and _Progress(run, journal).fingerprint(),
        _command_status(world, journal),
        world.closed and (world.closed.state, world.closed.quarantined),
        owner and (owner.run, owner.state),
        orphan and (orphan.until - world.now, str(orphan.effect), orphan.supervised),
        world.rival_until and world.rival_until - world.now,
        world.device.fingerprint(world.now),
        (world.cancelled, run.restoring, bool(run.token), bool(run.mismatch), type(run.last)),
        decision and decision.question.startswith(run.step.path) and (decision.question, decision.decision),
        run.worker and (run.worker.substrate._matches_journal, run.worker.clock.stopping.is_set()),
    )


def _command_status(world, journal):
    """That of a command which has ended matters only while its intent is open."""
    status, boot = world.command_status, f'"boot {world.boot}"'
    open_intents = journal and any(not each.done and each.path in status for each in journal.intents.values())
    open_intents = open_intents or (journal and journal.install and not journal.install.ready)
    return boot in status and (open_intents or status.count("\n") < 3) and status.replace(boot, "")


class _Progress:
    def __init__(self, run, journal):
        self._run, self._journal = run, journal
        self._plan_is_over = run.last or journal.restoring
        if run.worker:
            self._clock = run.worker.clock
        else:
            self._clock = StepClock(CLOCK, f"boot {run.world.boot}")
            self._clock.continue_from(journal.anchor, journal.latest_time)
        self._now = self._clock.now()

    def fingerprint(self):
        journal, step = self._journal, self._run.step
        always = (
            tuple(map(self._intent, journal.intents.values())),
            self._install(),
            (
                journal.restoring,
                journal.steps_missing,
                journal.expected is None,
                journal.may_lack_an_intent,
                bool(journal.reading),
            ),
        )
        if self._plan_is_over:
            return always
        last, tally = journal.last_result(), journal.recall(memos.tally(self._run.setup.inputs.plan.arm.name))
        watch = self._run.worker and self._run.worker.substrate._recovery._seen_down
        return (
            *always,
            (self._run.world.pauses > journal.pauses, journal.paused_since_action),
            (self._step(step), journal.expected, self._run.world.torn),
            step.path != journal.expected
            and last
            and (self._step(last.next), bool(last.incomplete), last.mismatch),
            (
                tuple(journal.refusals),
                tuple(n for path, n in journal._intent_numbers.items() if step.path in path),
            ),
            tuple(
                (each.digest, repr(each.unconfirmed))
                for each in journal.samples
                if each.number >= (step.phase or 0)
            ),
            tally and tally.phase == step.phase and (bool(tally.last.mismatches), tally.last.silent),
            tuple(map(self._age, watch.values())) if watch else (),
            (self._now > CLOCK.now()) - (self._now < CLOCK.now()),
        )

    def _install(self):
        if not self._run.setup.habits.image:
            return None
        journal, worker = self._journal, self._run.worker
        install, watch = journal.install, worker and worker.substrate.provisioner._watch
        new_boot = journal.anchor.boot != self._clock.boot
        if install and (install.ready or install.failure):
            return install.ready, new_boot
        times = watch and [
            each and self._clock.monotonic() - each for each in (watch.began, watch.steady_since)
        ]
        state = install and (install.number, install.ending, install.asked)
        return state, journal.touched_by_install, new_boot, str(times), watch and watch.latest.reading

    def _intent(self, intent):
        record, done, journal = intent.record, intent.done, self._journal
        lasting = (
            record.path,
            record.shown,
            record.guessed,
            record.assumed,
            intent.undone,
            intent.taken_back,
            intent.recovered,
        )
        lasting += (bool(intent.rejected), done and done.read_back, bool(done))
        if done:
            lasting += (min(self._clock.seconds_since(intent.landed_at), 2),)
            if self._plan_is_over or record.phase < (self._run.step.phase or 0):
                return lasting
            return (
                *lasting,
                (self._age(record.at), self._age(intent.landed_at), intent.watched, done.ready_after),
                (intent.resumes == journal.resumes, intent.resumes_when_landed == journal.resumes),
                intent.pauses == journal.pauses,
            )
        known = (bool(intent.applied), intent.failures, intent.ending, record.boot == self._clock.boot_id)
        return (
            *lasting,
            known,
            self._age(record.at),
            intent.resumes == journal.resumes,
            intent.pauses == journal.pauses,
        )

    def _step(self, step):
        return step and (step.path, step.number, step.wait, step.due and self._age(step.due))

    def _age(self, moment):
        return min(round((self._now - moment).total_seconds(), 2), HORIZON), self._clock.knows(moment)
