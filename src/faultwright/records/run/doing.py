"""Says in one phrase what a live run is doing. The phrase has no clock time, since readers' zones differ."""

import re

from faultwright.records.run.summary import RunSummary

RESTORING = "restoring"
"""A run's `progress` during its restore."""

_DONE_TO_IT = ("cancelled", "aborted", "terminated")
_CLOCK_TIME = re.compile(r" at [\d-]+ [\d:]+ UTC$")


def doing(run: RunSummary, *, interrupted: bool) -> str:
    """`interrupted` means that the process that drives the run has died."""
    if interrupted:
        return f"waiting for {run.waiting_for}"
    if run.paused and run.paused.held:
        return "paused"
    offline = run.host_offline_since and f"its host {run.host} is offline"
    if run.question:
        return "waiting for a decision" + (f", and {offline}" if offline else "")
    obstacle = offline or (run.waiting_for and f"waiting for {run.waiting_for}")
    if run.state == "queued":
        return f"stopping{_since(run)}" if run.stopping else obstacle or "waiting in the queue"
    if run.progress == RESTORING:
        if obstacle:
            return f"{obstacle}, so its restore is held up"
        return ("restoring the rig" if run.rig else RESTORING) + _since(run)
    step = run.progress or "prepare"
    return obstacle or (f"waiting before {step}" if run.resumes_at else step)


def _since(run: RunSummary) -> str:
    if not run.stopping:
        return ""
    reason = _CLOCK_TIME.sub("", run.stopping)
    return f", since it was {reason}" if reason.startswith(_DONE_TO_IT) else f", since {reason}"
