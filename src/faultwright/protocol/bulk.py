"""Keeps messages within Temporal's payload limit. What is large is stored, and travels as its digests."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from pydantic import BaseModel

from faultwright.errors import Unproved
from faultwright.protocol.step_outcome import Incomplete, result_of
from faultwright.protocol.workflow import Assignment, Step, StepRequest, StepResult
from faultwright.records.event_types import OutputKept
from faultwright.records.events import Case, Event
from faultwright.records.wire import Wire, updated
from faultwright.system.evidence import digest_of, verified
from faultwright.wording import clip, count

PAYLOAD_LIMIT = 1_900_000
"""Temporal refuses a payload over 2 MiB. The rest is room for the envelope and the encryption."""
INLINE = 256 << 10
"""A larger result is packed. This also keeps a round's commands and a workflow's history small."""
_PART = 8 << 20
_TEXT = 16_000

Put = Callable[[bytes], object]
Get = Callable[[str], bytes]


class _Bulk(Wire):
    """Stored as evidence: what was taken out of a result or a step."""

    events: list[Event] = []
    cases: list[Assignment] = []
    referees: dict[str, str] = {}


def size(message: BaseModel) -> int:
    return len(message.model_dump_json().encode())


def pack(request: StepRequest, result: StepResult, put: Put) -> StepResult:
    """The result as it goes through Temporal. Raises `Unproved` if it is too large, and cannot be packed."""
    batch = request.step.activity == "batch"
    if not request.by_digest or (batch and not request.step.by_digest):
        if (whole := size(result)) > PAYLOAD_LIMIT:
            raise Unproved(
                f"it has {whole:,} bytes, and the run began under a release that cannot carry so many. "
                "Upgrade the service and every worker, and run it again"
            )
        return result
    result = updated(result, batches=[updated(each, by_digest=True) for each in result.batches])
    # The results of a whole round of batches go into one request, so each is packed however small it is.
    if result.events and (batch or size(result) > INLINE):
        result = updated(result, events=[], bulk=_store(_Bulk(events=result.events), put))
    if size(result) > INLINE:
        following = _pack_step(result.next, put) if result.next else None
        batches = [_pack_step(each, put) for each in result.batches]
        result = _shortened(updated(result, next=following, batches=batches))
    return result


def cut_down(request: StepRequest, result: StepResult, cause: str) -> StepResult:
    """In place of a result that could not be packed. It ends the run, and keeps what a restore found."""
    sizes = [_size_if_valid(event) for event in result.events]
    if PAYLOAD_LIMIT not in sizes and _size_if_valid(result) < PAYLOAD_LIMIT:
        return result
    small = [(event, each) for event, each in zip(result.events, sizes, strict=True) if each <= INLINE]
    totals = accumulate(each for _, each in small)
    kept = [event for (event, _), total in zip(small, totals, strict=True) if total <= INLINE]
    problem = f"the result of the step {request.step.path} could not be sent: {clip(cause, 2000)}"
    left_out = f"{problem} ({count(len(result.events) - len(kept), 'event')} left out)"
    kept.append(OutputKept(key=f"{request.step.path}/cut-down", message=left_out).event())
    if request.step.activity != "restore":
        result = result_of(Incomplete(problem, result.cleanup), token=result.token, upload=result.upload)
    return _shortened(updated(result, events=kept))


def unpack(request: StepRequest, get: Get) -> StepRequest:
    """The request as a step is given it."""
    step = request.step
    if step.bulk:
        bulk = _load(step.bulk, get)
        step = updated(step, cases=bulk.cases, referees=bulk.referees, bulk=[])
    gathered = [case for parts in request.gathered_bulk for case in cases_of(events_in(parts, get))]
    return updated(request, step=step, gathered=[*request.gathered, *gathered], gathered_bulk=[])


def events_in(parts: Sequence[str], get: Get) -> list[Event]:
    return _load(parts, get).events if parts else []


def cases_of(events: Sequence[Event]) -> list[Case]:
    """A batch's results, with only what scoring needs."""
    return [
        updated(case, captures=[], before_fault=None, report=case.report if case.before_fault else None)
        for event in events
        for case in event.cases
    ]


def parts_of_steps(result: StepResult) -> list[str]:
    """The digests that hosts will fetch to run the steps that follow."""
    return [part for step in filter(None, [result.next, *result.batches]) for part in step.bulk]


def _pack_step(step: Step, put: Put) -> Step:
    if not (step.cases or step.referees):
        return step
    parts = _store(_Bulk(cases=step.cases, referees=step.referees), put)
    return updated(step, cases=[], referees={}, bulk=parts)


def _shortened(result: StepResult) -> StepResult:
    """These texts only sum up. The events have each mismatch in full."""
    texts = {name: getattr(result, name) for name in ("mismatch", "incomplete", "reason", "blocked")}
    result = updated(result, **{name: _short(text) for name, text in texts.items() if text})
    if question := result.question:
        result = updated(result, question=updated(question, text=_short(question.text)))
    if (cleanup := result.cleanup) and cleanup.detail:
        result = updated(result, cleanup=updated(cleanup, detail=_short(cleanup.detail)))
    return result


def _short(text: str) -> str:
    return clip(text, _TEXT).encode(errors="replace").decode()


def _size_if_valid(message: BaseModel) -> int:
    """A message with text that is not Unicode cannot be sent either."""
    try:
        return min(size(message), PAYLOAD_LIMIT)
    except ValueError:
        return PAYLOAD_LIMIT


def _store(bulk: _Bulk, put: Put) -> list[str]:
    """It is split, so that no part outgrows the API's limit on a request."""
    data = bulk.model_dump_json(exclude_defaults=True).encode()
    parts = [data[start : start + _PART] for start in range(0, len(data), _PART)]
    for part in parts:
        put(part)
    return [*map(digest_of, parts)]


def _load(parts: Sequence[str], get: Get) -> _Bulk:
    return _Bulk.model_validate_json(b"".join(verified(part, get(part)) for part in parts))
