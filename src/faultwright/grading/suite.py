"""A suite's outcome, from those of its runs."""

from collections.abc import Sequence

from faultwright.grading.outcome import restore_failed
from faultwright.records.events import EXIT_CODES, Outcome
from faultwright.records.run import RunSummary
from faultwright.records.suite import SuiteSummary
from faultwright.wording import clip, count, listing

_EARLIER = {"passed": "passed", "failed": "failed", "incomplete": "was incomplete"}


def worst(*outcomes: Outcome | None) -> Outcome:
    """The one with the highest exit code. A missing outcome, or none at all, is `incomplete`."""
    return max((each or "incomplete" for each in outcomes or [None]), key=EXIT_CODES.__getitem__)


def conclude_suite(suite: SuiteSummary, runs: Sequence[RunSummary]) -> tuple[Outcome, str, list[RunSummary]]:
    """The outcome, its reason, and the runs that did not pass.

    Those whose restore failed come first, because they need a person. Then come those that failed, because
    one cancel or lost host can make any number incomplete.
    """
    others = [run for run in runs if run.outcome != "passed"]
    others.sort(key=lambda run: (not restore_failed(run), run.outcome != "failed"))
    if others:
        names = (clip(run.title, 100) + (f" on {run.rig}" if run.rig else "") for run in others)
        reason = f"{len(others)} of {count(len(runs), 'run')} did not pass: {listing(names, 3)}"
        if suite.cancelled_by:
            reason = f"cancelled by {suite.cancelled_by}; {reason}"
    else:
        reason = f"{count(len(runs), 'run')} passed"
    if unrestored := sum(map(restore_failed, runs)):
        reason = f"the restore failed in {count(unrestored, 'run')}; {reason}"
    if suite.earlier_outcome:
        # First, so that no shortened message loses it.
        reason = f"rerun of {suite.reruns} (an earlier try {_EARLIER[suite.earlier_outcome]}): {reason}"
    return worst(*(run.outcome for run in runs)), reason, others
