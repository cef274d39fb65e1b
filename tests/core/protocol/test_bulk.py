import pytest

from faultwright.errors import Unproved
from faultwright.protocol import bulk
from faultwright.protocol.step_outcome import (
    AskPerson,
    Closed,
    Complete,
    Done,
    Incomplete,
    Proceed,
    outcome_of,
    result_of,
)
from faultwright.protocol.workflow import Assignment, Job, Step, StepRequest
from faultwright.records.events import Case, Cleanup, Event, Question
from faultwright.records.wire import updated
from faultwright.system.evidence import Evidence

HUGE = "温" * 1_000_000
SMALL, LARGE = Event(key="s", type="output", message="s"), Event(key="l", type="output", message=HUGE * 3)
RESTORED = Cleanup(state="restored")


def step(activity="judge", **fields):
    return Step(activity=activity, path=activity, words=activity, **fields)


def request(asked=None, **fields):
    job = Job(run="r", database="d", manifest="m", host="h")
    return StepRequest(job=job, step=asked or step(), **{"by_digest": True, **fields})


@pytest.fixture
def store(tmp_path):
    return Evidence(tmp_path)


def test_a_small_result_travels_as_it_is(store):
    result = result_of(Complete("wrong"), [SMALL])
    assert bulk.pack(request(), result, store.put) == result and not store.digests()


@pytest.mark.parametrize(
    "outcome",
    [
        Complete(HUGE, HUGE),
        Proceed(step(), HUGE),
        Incomplete(HUGE, Cleanup(state="failed", detail=HUGE)),
        AskPerson(step(), Question(key="q", kind="mismatch", text=HUGE, answers=["abort"])),
        Closed(Cleanup(state="failed", detail=HUGE)),
    ],
    ids=lambda outcome: type(outcome).__name__,
)
def test_any_result_fits_and_keeps_every_event(store, outcome):
    packed = bulk.pack(request(), result_of(outcome, [SMALL, LARGE]), store.put)
    assert bulk.size(packed) < bulk.INLINE and type(outcome_of(packed)) is type(outcome)
    assert len(packed.bulk) == 2 and bulk.events_in(packed.bulk, store.get) == [SMALL, LARGE]


def test_large_batches_reach_their_hosts_whole(store):
    cases = [Assignment(number=number, entity=HUGE, fault="remove") for number in (1, 2)]
    batches = [step("batch", cases=[case], referees={"arm": "1.0"}, by_digest=True) for case in cases]
    packed = bulk.pack(request(), result_of(Proceed(step("gather"), batches=batches)), store.put)
    assert bulk.size(packed) < bulk.INLINE and sorted(bulk.parts_of_steps(packed)) == sorted(store.digests())
    assert [bulk.unpack(request(each), store.get).step for each in packed.batches] == batches


def test_a_batch_is_packed_only_for_a_host_that_can_gather_it(store):
    inline, sent = (Case(number=n, entity="fan", fault="remove", result="caught") for n in (1, 2))
    result = result_of(Done(), [updated(SMALL, cases=[sent])])
    assert bulk.pack(request(step("batch")), result, store.put) == result
    packed = bulk.pack(request(step("batch", by_digest=True)), result, store.put)
    gather = request(step("gather"), gathered=[inline], gathered_bulk=[packed.bulk])
    assert not packed.events and bulk.unpack(gather, store.get).gathered == [inline, sent]


def test_an_earlier_service_gets_what_fits_and_never_a_digest(store):
    fits = result_of(Complete(), [updated(SMALL, message="x" * 1_000_000)])
    assert bulk.pack(request(by_digest=False), fits, store.put) == fits == bulk.cut_down(request(), fits, "")
    with pytest.raises(Unproved, match="Upgrade the service"):
        bulk.pack(request(by_digest=False), result_of(Complete(), [LARGE]), store.put)


@pytest.mark.parametrize(
    "bad", [LARGE, updated(SMALL, key="b", message="\ud800")], ids=["large", "no Unicode"]
)
def test_a_result_that_cannot_be_sent_ends_the_run_and_a_restore_still_counts(bad):
    judged = bulk.cut_down(request(), result_of(Complete(), [bad, SMALL], token="t"), "the disk is full")
    assert "the disk is full" in outcome_of(judged).reason and judged.token == "t"
    restored = bulk.cut_down(request(step("restore")), result_of(Closed(RESTORED), [bad, SMALL]), "full")
    assert outcome_of(restored) == Closed(RESTORED)
    for result in (judged, restored):
        assert bulk.size(result) < bulk.INLINE
        assert result.events[0] == SMALL and "1 event left out" in result.events[1].message
