"""Restores a lab host's runs when their workflows cannot ask for it, and keeps those runs from going on."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from faultwright.errors import explain
from faultwright.protocol.step_outcome import Closed, outcome_of
from faultwright.protocol.workflow import RESTORE, Job, RunControl, StepRequest
from faultwright.records.events import Cleanup
from faultwright.system import files
from faultwright_worker.lab.activities.restore import restore
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.run_context import RunContext

_UNKNOWN_CAUSE = "its state folder could not be written"


class DirectRestore:
    """Give `runs` to the host's worker. A restore then waits for a step in hand, and uses its session.

    Each run is marked by a file before it is restored. An empty file needs no space, so the mark can be
    made on a disk that is too full for the journal and the owner record.
    """

    def __init__(self, host: LabHost) -> None:
        self._host = host
        self.runs: dict[str, RunContext] = {}

    def restore(self, controls: Sequence[RunControl], cause: str) -> dict[str, Cleanup]:
        """Restore these runs side by side, and say how it went for each. Nothing is raised."""
        cleanups: dict[str, Cleanup] = {}

        def restore_one(job: Job, token: str | None) -> None:
            run = self.runs.setdefault(job.stay, RunContext(self._host, job))
            try:
                run.stop()
                self._mark(run, cause)
                result = restore(run, StepRequest(job=job, step=RESTORE, token=token), collects=False)
                if isinstance(outcome := outcome_of(result), Closed):
                    cleanups[job.run] = outcome.cleanup
                else:
                    cleanups[job.run] = Cleanup(state="failed", detail=result.blocked)
            except Exception as error:
                cleanups[job.run] = Cleanup(state="failed", detail=run.redact.text(explain(error)))

        threads = [
            threading.Thread(target=restore_one, args=(each.job, each.token), name="step", daemon=True)
            for each in controls
            if each.job
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return cleanups

    def fence(self, job: Job) -> str | None:
        """If an earlier process restored this run, refuse its steps from now on, and return the cause.

        Call it before the worker starts: Temporal may hand out a step before the workflow learns to stop.
        """
        run = RunContext(self._host, job)
        own, spare = self._marks(run)
        if not (mark := next((each for each in (own, spare) if each.exists()), None)):
            return None
        cause = mark.read_text(encoding="utf-8", errors="replace") or _UNKNOWN_CAUSE
        self.runs.setdefault(job.stay, run).stop()
        if mark == spare:
            files.write(own, cause.encode())
            with suppress(OSError):
                spare.unlink()
        return cause

    def has_begun(self, job: Job) -> bool:
        """Whether the run's restore is under way."""
        return bool((context := self.runs.get(job.stay)) and context.clock.stopping.is_set())

    def _marks(self, run: RunContext) -> tuple[Path, Path]:
        """The second is for when the state folder is read-only or gone."""
        return (
            run.folder.path / "given-up",
            self._host.lock_dir / f"{run.job.database}-{run.job.run}.given-up",
        )

    def _mark(self, run: RunContext, cause: str) -> None:
        for mark in self._marks(run):
            with suppress(OSError):
                mark.touch()
                files.sync_folder(mark.parent)
                with suppress(OSError):
                    files.write(mark, cause.encode(errors="replace"))
                return
