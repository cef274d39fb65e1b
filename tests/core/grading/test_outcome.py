import pytest

from faultwright.grading.outcome import conclude
from faultwright.protocol.step_outcome import Complete, Incomplete
from faultwright.protocol.workflow import RunWorkflowInput
from faultwright.records.events import Cleanup

HELD = RunWorkflowInput(run="1")
WRONG = RunWorkflowInput(run="1", mismatch="phase 2: exit", mismatches=3)
RESTORED = Cleanup(state="restored")
STUCK = Cleanup(state="failed", detail="the relay is stuck", quarantined=True)


@pytest.mark.parametrize(
    ("progress", "last", "cleanup", "stop", "outcome", "reason"),
    [
        (HELD, Complete(), RESTORED, None, "passed", "every expectation held"),
        (HELD, Complete(), Cleanup(state="not_needed"), None, "passed", "every expectation held"),
        (HELD, Complete(), STUCK, None, "incomplete", "the relay is stuck"),
        (HELD, Complete(), Cleanup(state="failed"), None, "incomplete", "the restore failed"),
        (HELD, Complete(), RESTORED, "its timeout of 3s passed", "incomplete", "timeout of 3s"),
        (HELD, None, STUCK, "cancelled by me", "incomplete", "cancelled by me"),
        (WRONG, Complete(), STUCK, None, "failed", "phase 2: exit (and 2 more)"),
        (WRONG, None, RESTORED, "cancelled by me", "incomplete", "cancelled by me"),
        (WRONG, Incomplete("no verdict"), STUCK, None, "incomplete", "no verdict"),
    ],
)
def test_a_run_passes_only_if_it_ended_by_itself_and_was_restored(
    progress, last, cleanup, stop, outcome, reason
):
    result = conclude(progress, last, cleanup, stop)
    assert (result.outcome, result.cleanup) == (outcome, cleanup) and reason in result.reason


def test_an_unfit_rig_is_quarantined_though_its_restore_worked():
    unfit = Incomplete("unhealthy", Cleanup(state="not_needed", detail="unhealthy", quarantined=True))
    assert conclude(HELD, unfit, RESTORED).cleanup == Cleanup(
        state="restored", detail="unhealthy", quarantined=True
    )
