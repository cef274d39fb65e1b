"""One simulated run. It stands in for the workflow and for a person, and checks the promises."""

from dataclasses import dataclass, field, replace

from explore.device import Device
from explore.setups import catalog
from explore.stand_ins import Host, SimulatedEquipment, stage
from explore.world import CLOCK_STEPS, OUTAGE, PAUSES, Crash, World, WorldClock
from faultwright.errors import FaultwrightError
from faultwright.grading.outcome import conclude
from faultwright.protocol.step_outcome import AskPerson, Closed, Proceed, RetryLater, outcome_of
from faultwright.protocol.workflow import Job, RunWorkflowInput, Step, StepRequest
from faultwright.records.events import Decision, RunImage
from faultwright_worker.lab.activities import dispatch, restore
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Stopped
from support.clocks import START

JOB = Job(run="ours", database="ours", manifest="", host="lab", rig="rig", epoch=1)
WITH_IMAGE = JOB.model_copy(update={"image": RunImage(url="https://builds/image", sha256="0" * 64)})
RIVAL = Job(run="rival", database="theirs", manifest="", host="lab", rig="rig", epoch=1)
OPEN = Step(activity="open", path="open", words="open")
RESTORE = Step(activity="restore", path="restore", words="restore")
MOST_ATTEMPTS = 200
CLOCK = WorldClock(stage)
_UNUSED = dict.fromkeys(["folder", "lock_dir", "evidence", "service", "child_cleanup"])
HOST = Host(catalog=catalog(), inventory=Inventory(), slots=1, shares_evidence=True, clock=CLOCK, **_UNUSED)


@dataclass
class Run:
    setup: object
    world: World
    step: Step = OPEN
    token: str | None = None
    decision: Decision | None = None
    mismatch: str | None = None
    last: object = None
    """How the plan ended."""
    restoring: bool = False
    handed_out: dict = field(default_factory=dict)
    """Each request that Temporal has handed out. Any of them may still be carried out later."""
    attempts: int = 0
    outcome: str | None = None
    worker: RunContext | None = None

    @classmethod
    def of(cls, setup, choose):
        return cls(setup, World(Device(setup.habits, image=setup.habits.image), choose=choose))

    @property
    def job(self):
        return WITH_IMAGE if self.setup.habits.image else JOB

    def fork(self, choose):
        """A run that goes on from here. A worker that is alive is rebuilt as it was."""
        twin = replace(self, world=self.world.copy(), handed_out=dict(self.handed_out), worker=None)
        twin.world.choose = choose
        twin._enter()
        if self.worker:
            twin._rebuild_worker(self.worker)
        return twin

    def finish(self):
        while not self.outcome:
            self.advance()
        return self

    def advance(self):
        """One attempt of one activity."""
        self._enter()
        self.attempts += 1
        self.restoring = self.restoring or self.world.cancelled
        try:
            self._attempt()
        except Crash:
            self.worker, self.world.dying = None, False
        if self.attempts > MOST_ATTEMPTS:
            self.world.violate("never ended")
        if self.world.device.count("inject", "a") > 1 or self.world.device.count("inject", "b") > 1:
            self.world.violate("injected a fault twice")
        if self.world.violations:
            self.outcome = "violated"

    def _enter(self):
        stage.world, stage.inputs = self.world, self.setup.inputs
        self.world.on_cancel = lambda: self.worker and self.worker.stop()

    def _rebuild_worker(self, original):
        self.worker = worker = RunContext(HOST, self.job)
        if original.clock.stopping.is_set():
            worker.stop()
        journal, theirs = original.journal and worker.find_journal(None), original.substrate
        if journal and theirs._awaits_image(journal):
            if original.journal.created_here or theirs._without_session is original.journal:
                worker.substrate._without_session = journal
            worker.substrate.provisioner._watch = theirs.provisioner._watch
        elif journal:
            worker.substrate._connect(journal)
            worker.substrate._matches_journal = original.substrate._matches_journal
            worker.substrate._recovery._seen_down = original.substrate._recovery._seen_down
        worker.clock.anchor = original.clock.anchor

    def _attempt(self):
        world, step = self.world, RESTORE if self.restoring else self.step
        world.step = step.path
        reached = self.step.path if self.restoring and not self.last else None
        known = {"token": self.token, "decision": self.decision, "reached": reached, "pauses": world.pauses}
        request = StepRequest(job=self.job, step=step, **known)
        if not self.restoring:
            self.handed_out[step.path, self.decision and self.decision.question] = request
        trouble = world.point(
            "before the attempt", "stale attempts", "rival", *CLOCK_STEPS, *world.pauses_that_fit
        )
        if trouble in CLOCK_STEPS:
            world.befall(trouble)
        if step.wait:
            self.step = step.model_copy(update={"wait": 0})
            world.sleep(
                0 if trouble == "clock step forward" else step.wait
            )  # A timer goes by the wall clock.
        if trouble in PAUSES:
            world.pause(trouble)
            request = request.model_copy(update={"pauses": world.pauses})
        self._rival_moves(arrives=trouble == "rival")
        if trouble == "stale attempts":
            self._carry_out_stale_attempts()
        if not self.restoring and world.cancelled:
            return
        result = self._call(request)
        if result and (self.restoring or not world.cancelled):
            self._take(result)

    def _call(self, request):
        self.worker = self.worker or RunContext(HOST, self.job)
        try:
            return (restore.restore if request.step is RESTORE else dispatch.perform)(self.worker, request)
        except Stopped:
            return None

    def _carry_out_stale_attempts(self):
        for request in list(self.handed_out.values()):
            self._call(request)

    def _take(self, result):
        self.token = self.token or result.token
        for event in result.events:
            if event.result and event.result.outcome != "incomplete":
                self._check_grade(event.phase, event.result.outcome)
        match outcome := outcome_of(result):
            case Proceed():
                self.step, self.mismatch = outcome.next, self.mismatch or outcome.mismatch
            case RetryLater():
                self.step = outcome.again
                self.world.sleep(OUTAGE)
            case AskPerson():
                self._answer(outcome.question)
            case Closed():
                self._close(outcome.cleanup)
            case _:
                self.last, self.restoring = outcome, True
                self.mismatch = self.mismatch or getattr(outcome, "mismatch", None)

    def _answer(self, question):
        """The person waits until nothing is under way, looks at the device's log, and tells the truth."""
        world = self.world
        if world.point("while the question is open") or world.cancelled:
            return
        world.quieten()
        world.sleep(OUTAGE)
        path = question.key.partition("#")[0]
        landed = world.device.count(
            "undo" if path.count("phase-") > 1 else "inject", self.setup.part_at(path)
        )
        if path == "install":
            landed = world.device.image == "ours"
            world.device.spare_installs = int(not landed)
        answer = "landed" if landed else "not_landed"
        self.decision = Decision(question=question.key, decision=answer, by="a person", at=START)

    def _rival_moves(self, *, arrives):
        """A run from another state folder, which takes the rig if it can and keeps it for a while."""
        world = self.world
        if world.rival_until is not None and world.rival_until <= world.now:
            _rival_lock().mark("closed")
            world.rival_until = None
        if arrives and world.rival_until is None:
            wiped = world.owner is None or world.owner.run == "rival"
            try:
                _rival_lock().take(wait_for_dead_owner=False)
            except FaultwrightError:
                return
            world.rival_until = world.now + OUTAGE
            if not (wiped or world.device.healthy):
                world.violate("handed on a rig that was not restored")
            if world.device.image == "ours" and world.device.habits.probe == "honest" and not world.orphan:
                world.device.image = "other"

    def _check_grade(self, phase, grade):
        if grade != self.setup.true_grades[phase - 1]:
            self.world.violate(f"trouble changed a verdict: phase {phase} {grade}")
        if not all(self.world.device.count("inject", part) for part in self.setup.injected_by[phase - 1]):
            self.world.violate(f"judged phase {phase}, whose fault never landed")

    def _close(self, cleanup):
        world = self.world
        progress = RunWorkflowInput(run=JOB.run, mismatch=self.mismatch, mismatches=1)
        result = conclude(progress, self.last, cleanup, "cancelled" if world.cancelled else None)
        self.outcome, true = result.outcome, "failed" if "failed" in self.setup.true_grades else "passed"
        if result.outcome not in (true, "incomplete"):
            world.violate(f"trouble changed the outcome to {result.outcome}")
        pending = world.orphan and world.orphan.effect[0] in ("inject", "install")
        if (pending or not world.device.healthy) and not result.cleanup.quarantined:
            world.violate("left the rig neither restored nor quarantined")
        # Whatever Temporal still has must find the rig out of its reach.
        world.choose = lambda *point: None
        if world.owner and world.owner.run == JOB.run and world.owner.state in ("open", "restoring"):
            world.violate("kept the rig after it had ended")
        self._rival_moves(arrives=not result.cleanup.quarantined)
        if self.handed_out:
            self._call(next(reversed(self.handed_out.values())))
        world.quieten()


def _rival_lock():
    return RigLock([SimulatedEquipment("rig:rig")], RIVAL, "theirs", 0, CLOCK)
