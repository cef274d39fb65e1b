"""Sends the service the evidence that it lacks. It runs beside the run's other steps."""

import logging
from contextlib import suppress

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.step_outcome import Done, result_of
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright_worker.lab.run_context import RunContext

_log = logging.getLogger(__name__)

_DIGESTS_AT_ONCE = 500


def upload(run: RunContext, request: StepRequest) -> StepResult:
    try:
        unsent = _unsent(run, request.token)
        while some := unsent[:_DIGESTS_AT_ONCE]:
            run.host.evidence_cache.send(some)
            del unsent[: len(some)]
        while entries := run.ledger.unsent():
            for name, digests in entries.items():
                for start in range(0, len(digests), _DIGESTS_AT_ONCE):
                    run.host.evidence_cache.send(digests[start : start + _DIGESTS_AT_ONCE])
                run.ledger.mark_sent(name)
    except Unavailable:
        raise
    except Exception as error:
        # Trying again would not help, and the run could never end or free its rig.
        cause = run.redact.text(explain(error))
        _log.warning("some evidence stays on this host alone: %s", cause, extra={"run_id": run.job.run})
    return result_of(Done())


def _unsent(run: RunContext, token: str | None) -> list[str]:
    """The journal's own list. Steps only add to its end, so it is used without holding `mutex`."""
    if run.journal is None:
        with run.mutex, suppress(FaultwrightError):
            run.find_journal(token)
    return journal.unsent if (journal := run.journal) else []
