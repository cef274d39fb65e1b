from typing import get_args

import pytest

from faultwright.protocol.step_outcome import (
    AskPerson,
    Closed,
    Complete,
    Done,
    Incomplete,
    Proceed,
    RetryLater,
    StepOutcome,
    outcome_of,
    result_of,
)
from faultwright.protocol.workflow import Step, StepResult
from faultwright.records.events import Cleanup, Question

STEP = {"activity": "judge", "path": "phase-1/judge", "words": "judge"}
QUESTION = {"key": "q", "kind": "manual", "text": "pull it", "answers": ["continue"]}
UNFIT = {"state": "not_needed", "quarantined": True}
STORED = [
    (Proceed(Step(**STEP)), {"next": STEP}),
    (Proceed(Step(**STEP), "wrong", (Step(**STEP),)), {"next": STEP, "mismatch": "wrong", "batches": [STEP]}),
    (AskPerson(Step(**STEP), Question(**QUESTION)), {"next": STEP, "question": QUESTION}),
    (RetryLater(Step(**STEP), "a rig"), {"next": STEP, "blocked": "a rig"}),
    (Complete(), {"complete": True}),
    (Complete("wrong", "3 caught"), {"complete": True, "mismatch": "wrong", "reason": "3 caught"}),
    (Incomplete("sick", may_move=True), {"incomplete": "sick", "may_move": True}),
    (Incomplete("no probe"), {"incomplete": "no probe"}),
    (Incomplete("unhealthy", Cleanup(**UNFIT)), {"incomplete": "unhealthy", "cleanup": UNFIT}),
    (Closed(Cleanup(state="restored")), {"cleanup": {"state": "restored"}}),
    (Done(), {}),
]


@pytest.mark.parametrize(("outcome", "stored"), STORED)
def test_an_outcome_is_stored_as_the_released_fields_and_read_back(outcome, stored):
    assert result_of(outcome).model_dump(mode="json", exclude_defaults=True) == stored
    assert outcome_of(StepResult(**stored)) == outcome


def test_the_table_has_every_outcome_and_every_field():
    assert {type(outcome) for outcome, _ in STORED} == set(get_args(StepOutcome))
    carried_beside = {"bulk", "events", "token", "upload"}
    assert {name for _, stored in STORED for name in stored} | carried_beside == set(StepResult.model_fields)


def test_a_result_that_claims_both_is_never_complete():
    assert outcome_of(StepResult(complete=True, incomplete="no probe")) == Incomplete("no probe")
