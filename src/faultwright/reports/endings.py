"""What every report says beside an outcome: what a pass allowed, what never ran, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass

from faultwright.grading.outcome import only_the_restore_failed, restore_failed
from faultwright.grading.sweep import PASSED_BY, allowance
from faultwright.records.run import NotRun, Run, RunSummary
from faultwright.wording import count


@dataclass(frozen=True)
class NextStep:
    """Neither part holds a user's text."""

    words: str
    command: str | None = None

    def in_words(self) -> str:
        return f"{self.words}: {self.command}" if self.command else self.words


def next_step(run: RunSummary) -> NextStep | None:
    """For an incomplete run. The whole document gives a more exact one than its summary does."""
    if run.outcome != "incomplete":
        return None
    if run.rejudges:
        return NextStep(
            "remove the cause, then grade the captures again", f"faultwright rejudge {run.rejudges}"
        )
    # A rerun has the stored files, so it cannot show that a scenario has been corrected.
    same_files = run.suite and (run.cancelled_by or only_the_restore_failed(run))
    command = f"faultwright rerun {run.suite} --failed" if same_files else None
    first = _remedy(run)
    return NextStep(f"{first}, then run it again" if first else "run it again", command)


def _remedy(run: RunSummary) -> str | None:
    if run.cleanup and run.cleanup.quarantined:
        return "repair the equipment and release it"
    if restore_failed(run):
        return "make sure that no fault is left in place"
    if run.cancelled_by:
        return None
    return (_from_evidence(run) if isinstance(run, Run) else None) or "remove the cause that the reason names"


def _from_evidence(run: Run) -> str | None:
    last = run.phases[-1] if run.phases and run.phases[-1].outcome == "incomplete" else None
    if run.gate and run.gate.state == "failed":
        return "find out why the referee fails its gate"
    if "referee-output.json" in run.evidence:
        return "read what the referee printed and correct its setup"
    if any(each.state != "landed" for each in run.injections[-1:]):
        return "check the rig and the fault's commands"
    if run.scorecard and run.scorecard.incomplete:
        return "remove the cause that each incomplete case names"
    if last and last.captures and last.captures[-1].partial:
        return "find out why the capture was partial, or expect that with 'exit: 2' or 'outages'"
    if last and last.stimulus and last.stimulus.doubt:
        return "make sure that the fault reaches the referee"
    return None


def never_ran(run: Run) -> str | None:
    """As in `phases 4 to 9 never ran`."""
    if not run.not_run:
        return None
    span = NotRun(first_phase=run.not_run[0].first_phase, last_phase=run.not_run[-1].last_phase)
    return f"{span.in_words()} never ran"


def allowed_misses(run: RunSummary) -> str | None:
    """Why a sweep passed in spite of misses. A summary has that only at the end of its reason."""
    if isinstance(run, Run) and run.scorecard:
        held = run.outcome == "passed" or only_the_restore_failed(run)
        return allowance(run.scorecard.results, run.scorecard.minimum) if held else None
    _, found, rest = (run.reason or "").partition(f"; {PASSED_BY} ")
    return f"{PASSED_BY} {rest}" if found and run.outcome == "passed" else None


def failed_restores(runs: Sequence[RunSummary]) -> str | None:
    """For the summary of several runs, whatever their outcomes."""
    failed = sum(map(restore_failed, runs))
    return (
        f"the restore failed in {count(failed, 'run')}, so a fault may still be in place" if failed else None
    )


def saving(run: Run, digest: str | None) -> str | None:
    """The command that saves the file with this digest, if it is among the run's evidence."""
    name = digest and next((name for name, each in run.evidence.items() if each == digest), None)
    return f"faultwright evidence {run.id} {name} --out DIR" if name else None
