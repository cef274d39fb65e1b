"""Walks runs through a lab host's real activities in the test's own process, with no server.

It stands in for the workflow alone: the journal, the injector, the referee and the grader are the real ones.
"""

import secrets
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from faultwright.grading.outcome import conclude
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.step_outcome import AskPerson, Complete, Incomplete, Proceed, outcome_of
from faultwright.protocol.stored import BaselineRun, Manifest, Recording
from faultwright.protocol.workflow import Job, RunWorkflowInput, Step, StepRequest
from faultwright.records.events import Decision
from faultwright.records.run import RunSummary, fold
from faultwright.scenario.bundle import Bundle
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.clock import now
from faultwright.system.evidence import Evidence
from faultwright_worker.lab.activities.batch import run_batch
from faultwright_worker.lab.activities.dispatch import perform
from faultwright_worker.lab.activities.restore import restore
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.run_context import RunContext


@contextmanager
def open_host(folder, *plugins, inventory=None, installed=False):
    catalog = Catalog.load([*map(str, plugins)], installed=installed)
    with closing(ChildCleanup()) as child_cleanup:
        yield LabHost(
            folder=folder / "lab",
            lock_dir=folder / "locks",
            catalog=catalog,
            inventory=Inventory.load(inventory, catalog) if inventory else Inventory(),
            evidence=Evidence(folder / "evidence"),
            shares_evidence=True,
            service=None,
            child_cleanup=child_cleanup,
            slots=1,
            local=True,
        )


@dataclass
class Walk:
    """One run. Waits are slept on the host's clock."""

    host: LabHost
    job: Job
    step: Step = field(default_factory=lambda: Step(activity="prepare", path="prepare", words="prepare"))
    token: str | None = None
    decision: Decision | None = None
    pauses: int = 0
    last: object = None
    """The latest step's outcome."""
    paths: list = field(default_factory=list)
    """Of the steps that were asked for."""
    mismatches: list = field(default_factory=list)
    events: dict = field(default_factory=dict)
    gathered: list = field(default_factory=list)

    def __post_init__(self):
        self.context = RunContext(self.host, self.job)

    @classmethod
    def of(cls, host, scenario, files, *, rig=None, baseline=None, rejudges=None, **job):
        """`baseline` and `rejudges` are finished walks."""
        texts = {**files, "s.yaml": scenario}
        bundle = Bundle("s.yaml", {name: text.encode() for name, text in texts.items()}, "s.yaml")
        for data in bundle.files.values():
            host.evidence.put(data)
        earlier_runs = {}
        if baseline:
            healthy = baseline.document().evidence["healthy.json"]
            earlier_runs["baseline"] = BaselineRun(run=baseline.job.run, healthy=healthy)
        if rejudges:
            first = rejudges.job
            recording = Recording(manifest=first.manifest, baseline=first.baseline, run=rejudges.document())
            earlier_runs["recording"] = host.evidence.put(recording.model_dump_json().encode())
        epoch = len(list(host.runs_folder.glob("*"))) + 1
        manifest = host.evidence.put(Manifest.of(bundle).encoded())
        ids = {"run": secrets.token_hex(8), "database": "d", "host": host.name}
        return cls(host, Job(**ids, manifest=manifest, rig=rig, epoch=epoch, **earlier_runs, **job))

    @property
    def journal(self):
        return self.context.folder.journal

    def restart(self, host=None):
        """As a new worker would find the run."""
        self.context.substrate.close()
        self.host = host or self.host
        self.context = RunContext(self.host, self.job)
        return self

    def until(self, path=None):
        """Stops before the step with this path, at a question, or at the end of the plan."""
        while self.step.path != path:
            self.paths.append(self.step.path)
            self.host.clock.sleep(self.step.wait)
            self.last = self._outcome(perform(self.context, self._request(self.step, gathered=self.gathered)))
            self.mismatches += filter(None, [getattr(self.last, "mismatch", None)])
            if not isinstance(self.last, Proceed):
                break
            self.step, self.gathered = self.last.next, []
            for batch in self.last.batches:
                result = run_batch(
                    RunContext(self.host, self.job, batch.cases[0].number), self._request(batch)
                )
                self.gathered += [case for event in result.events for case in event.cases]
                if isinstance(outcome := self._outcome(result), Incomplete):
                    self.last = outcome
                    return self
        return self

    def pause(self, seconds):
        self.host.clock.sleep(seconds)
        self.pauses += 1
        return self

    def answer(self, answer):
        assert isinstance(self.last, AskPerson), self.last
        self.decision = Decision(question=self.last.question.key, decision=answer, by="tester", at=now())
        return self

    def finish(self):
        """Walks to the end, restores, and returns the run document."""
        if not isinstance(self.last, Complete | Incomplete):
            self.until()
        assert isinstance(self.last, Complete | Incomplete), self.last
        self.stop()
        return self.document()

    def stop(self):
        """Restores at once, as after a cancel, and returns how that went."""
        step = Step(activity="restore", path="restore", words="restore")
        self.cleanup = self._outcome(restore(self.context, self._request(step))).cleanup
        return self.cleanup

    def document(self):
        first = next(iter(self.mismatches), None)
        progress = RunWorkflowInput(run=self.job.run, mismatch=first, mismatches=1)
        result = conclude(progress, self.last, self.cleanup)
        ending = {"state": "finished", **{key: value for key, value in result if key != "run"}}
        return fold(RunSummary(id=self.job.run, name="s", created_at=now(), **ending), self.events.values())

    def _request(self, step, **more):
        known = {"token": self.token, "decision": self.decision, "pauses": self.pauses}
        return StepRequest(job=self.job, step=step, **known, **more)

    def _outcome(self, result):
        self.token = self.token or result.token
        for event in result.events:
            self.events.setdefault(event.key, event)
        return outcome_of(result)
