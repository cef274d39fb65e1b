"""A lab host's activities always end, however their step or the service fails."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from faultwright.errors import Unavailable
from faultwright.protocol.hosts import Welcome
from faultwright.protocol.step_outcome import Closed, outcome_of, result_of
from faultwright.protocol.workflow import Job, Step, StepRequest
from faultwright.records.events import Cleanup, Event
from faultwright_worker.lab import worker
from faultwright_worker.lab.activities.attempts import MOST_FAILURES, Attempts
from faultwright_worker.lab.step_errors import Stopped

REQUEST = StepRequest(
    job=Job(run="r", database="d", manifest="m", host="h"),
    step=Step(activity="restore", path="restore", words="restore"),
    by_digest=True,
)
RESTORED = Closed(Cleanup(state="restored"))


@pytest.fixture
def restore_with(host, monkeypatch):
    """Gives the `restore` activity of a worker with this step and this upload."""

    def build(step, upload=None):
        registered = {}
        monkeypatch.setattr(worker, "Worker", lambda client, **options: registered.update(options))
        monkeypatch.setattr(worker, "restore", step)
        monkeypatch.setattr(worker, "_HEARTBEAT_EVERY", 0.001)
        service = SimpleNamespace(download=None, upload=upload)
        worker.LabWorker(replace(host, service=service), None, Welcome(database="d"))
        activity = registered["activities"][[*worker.SETUP_STEPS, *worker.STEPS, "restore"].index("restore")]
        return lambda: asyncio.run(ActivityEnvironment().run(activity, REQUEST))

    return build


def test_a_step_that_always_fails_is_given_up_with_a_short_message(restore_with):
    def broken(run, request):
        raise RuntimeError("broken " * 10_000)

    attempt, failures = restore_with(broken), []
    for _ in range(MOST_FAILURES):
        with pytest.raises(ApplicationError, match="RuntimeError: broken") as failure:
            attempt()
        failures.append(failure.value)
    assert [each.non_retryable for each in failures] == [False] * (MOST_FAILURES - 1) + [True]
    assert len(failures[-1].message) <= 2000


@pytest.mark.parametrize(("refusals", "packed"), [(3, True), (MOST_FAILURES, False)])
def test_a_large_result_is_sent_again_without_repeating_its_step(restore_with, refusals, packed):
    steps, uploads = [], []

    def restore(run, request):
        steps.append(request)
        return result_of(RESTORED, [Event(key="k", type="output", message="x" * 2_000_000)])

    def upload(data):
        uploads.append(len(data))
        if len(uploads) <= refusals:
            raise OSError("the disk is full")

    result = restore_with(restore, upload)()
    assert (outcome_of(result), bool(result.bulk), len(steps)) == (RESTORED, packed, 1)


@pytest.mark.parametrize(
    ("error", "silence", "given_up"),
    [(Unavailable("500"), 1, True), (Unavailable("down"), 60, False), (Stopped(), 1, False)],
)
def test_neither_an_outage_of_the_service_nor_a_shutdown_uses_up_the_attempts(error, silence, given_up):
    times = iter([0])
    attempts = Attempts(lambda: next(times, silence))
    attempts.service_answered()
    assert all(attempts.may_retry(REQUEST, error) for _ in range(2 * MOST_FAILURES)) != given_up
