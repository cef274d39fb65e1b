"""Moves a run between its states. Each function is the work of one transaction, and is safe to repeat."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.errors import Conflict
from faultwright.grading.outcome import withhold_pass
from faultwright.protocol.workflow import RunControl, RunResult, StepRecord
from faultwright.records.event_types import (
    IMAGE_KEY,
    DecisionMade,
    RunFinished,
    RunReprioritized,
    RunStopping,
    RunWaiting,
)
from faultwright.records.events import Answer, Cleanup, Decision, Pause, Question
from faultwright.records.wire import updated
from faultwright.store import moves, pauses, runs, suites, webhook_outbox
from faultwright.store.database import lock_rigs
from faultwright.store.lab import rigs
from faultwright.store.runs import RunRow
from faultwright.syntax.plain_text import as_unicode, without_controls
from faultwright.system.clock import now
from faultwright.wording import clip, listing

_EVENTS_AT_ONCE = 500
"""A statement can have only so many parameters."""
_CONTROL_COLUMNS = RunControl.model_fields.keys() - {"paused", "moves"}
_IMAGE_UNPROVED = (
    "the rig is not known to have held the image, so another may have been tested. "
    "Upgrade every replica of the service and every worker, and run it again"
)


def read_control(connection: Connection, run: str) -> RunControl:
    """What the workflow must act on. Reading it ends the reconciler's signals for this change."""
    row = runs.find(connection, run, lock=True)
    if row.attention:
        runs.change(connection, run, attention=False)
    stored = {name: getattr(row, name) for name in _CONTROL_COLUMNS}
    return RunControl(**stored, paused=runs.pause_of(row), moves=moves.count(row))


def record(connection: Connection, step: StepRecord) -> RunControl:
    row = runs.find(connection, step.run, lock=True)
    if row.state != "finished" and step.moves in (None, moves.count(row)):
        new = []
        for start in range(0, len(step.events), _EVENTS_AT_ONCE):
            new += runs.append(connection, row.id, step.events[start : start + _EVENTS_AT_ONCE])
        if row.deadline and (grace := sum(each.grace or 0 for each in new)):
            runs.change(connection, row.id, deadline=row.deadline + timedelta(seconds=grace))
        runs.refer(connection, row.id, [*step.bulk, *step.needed])
        runs.change(
            connection,
            row.id,
            progress=step.progress,
            resumes_at=now() + timedelta(seconds=step.wait) if step.wait else None,
            waiting_for=step.blocked,
            token=row.token or step.token,
        )
        for event in step.events:
            if event.score:
                runs.change(connection, row.id, scorecard=event.score.model_dump())
            if event.image and row.image:
                # The rig says the version, and a NUL in this column would make PostgreSQL refuse its filters.
                version = event.image.version and clip(without_controls(as_unicode(event.image.version)), 200)
                found = {"installed": event.image.installed, "version": version}
                runs.change(connection, row.id, image=row.image | found)
        if step.stop:
            stop(connection, row, step.stop)
        if step.question:
            _ask(connection, row, step.question)
    return read_control(connection, step.run)


def _ask(connection: Connection, row: RunRow, question: Question) -> None:
    asked = (row.question or {}).get("key"), (row.decision or {}).get("question")
    if row.stop or question.key in asked:
        return
    if not row.decision_timeout:
        stop(connection, row, f"nobody can be asked (on_unanswered: incomplete): {question.subject}")
        return
    question = updated(question, deadline=now() + timedelta(seconds=row.decision_timeout))
    runs.change(connection, row.id, state="waiting", question=question.model_dump(mode="json"))
    waiting = RunWaiting(key=f"waiting/{question.key}", message=question.in_words(), question=question)
    runs.append(connection, row.id, [waiting.event()])
    webhook_outbox.announce_runs(connection, "run.waiting", [runs.find(connection, row.id)])


def decide(
    connection: Connection, run: str, answer: Answer, by: str, note: str | None, about: str | None
) -> str:
    """`about` is the key of the question that the person saw, if the client knows it."""
    row = runs.find(connection, run, lock=True)
    if row.state != "waiting":
        raise Conflict(f"run {row.id} is {row.state}, and waits for no decision")
    question = Question(**row.question)
    if about not in (None, question.key):
        raise Conflict(f"run {row.id} now asks something else: {question.text}")
    if answer not in question.answers:
        raise Conflict(f"{answer!r} does not answer this question. Choose from: {listing(question.answers)}")
    decision = Decision(question=question.key, decision=answer, by=by, at=now(), note=note)
    decided = DecisionMade(
        key=f"decision/{question.key}", message=f"{by} decided: {answer}", decision=decision
    )
    runs.append(connection, row.id, [decided.event()])
    saved = decision.model_dump(mode="json")
    runs.change(connection, row.id, state="running", question=None, decision=saved, attention=True)
    if answer == "abort" and question.kind != "mismatch":
        stop(connection, row, f"aborted by {by}: {question.text}")
    return str(row.id)


def prioritize(connection: Connection, rows: Sequence[RunRow], priority: int, by: str) -> None:
    """Give these queued runs a new place. Call `lock_rigs` before locking them, as the scheduler does."""
    changed, key = [row for row in rows if row.priority != priority], f"priority/{now()}"
    runs.change_each(connection, {row.id: {"priority": priority} for row in changed})
    words = {row.id: f"{by} changed its priority from {row.priority} to {priority}" for row in changed}
    runs.append_new(
        connection, {run: [RunReprioritized(key=key, message=said).event()] for run, said in words.items()}
    )


def stop(connection: Connection, row: RunRow, reason: str) -> None:
    """Have the workflow restore and end the run, whose row the caller has locked. A repeat does nothing."""
    _stop_each(connection, [row], reason)


def cancel(connection: Connection, rows: Sequence[RunRow], by: str) -> None:
    """Like `stop`, at a person's wish."""
    _stop_each(connection, rows, f"cancelled by {by}", cancelled_by=by)


def _stop_each(connection: Connection, rows: Sequence[RunRow], reason: str, **more: str) -> None:
    stopped = {"stop": reason, "attention": True, "question": None, "waiting_for": None, **more}
    changes = {
        row.id: {
            **stopped,
            **pauses.at_stop(row),
            "state": "running" if row.state == "waiting" else row.state,
        }
        for row in rows
        if row.state != "finished" and not row.stop
    }
    runs.change_each(connection, changes)
    stopping = RunStopping(key="stopping", message=f"stopping: {reason}").event()
    runs.append_new(connection, {run: [stopping] for run in changes})


def finish(connection: Connection, result: RunResult) -> RunResult:
    """Record the outcome, free or quarantine the rig, and queue the webhooks. A repeat changes nothing."""
    lock_rigs(connection)
    row = runs.find(connection, result.run, lock=True)
    if row.state == "finished":
        return RunResult(run=row.id, outcome=row.outcome, reason=row.reason, cleanup=row.cleanup)
    result = withhold_pass(result, row.stop)  # The workflow may not have heard of the stop yet.
    if result.outcome != "incomplete" and _may_have_tested_another_image(connection, row):
        result = updated(result, outcome="incomplete", reason=_IMAGE_UNPROVED)
    if not row.job and (left := moves.last(connection, row)):
        result = updated(result, reason=f"{result.reason.rstrip('.')}. Before that it {left.message}")
    if row.rig and (pause := pauses.cut_short(row)):
        result = updated(result, cleanup=_after_pause(result.cleanup, pause))
    [row] = _end_each(connection, [result])
    if row.rig:
        rigs.end_lease(connection, row, result.cleanup)
    if row.suite:
        finish_suite(connection, row.suite)
    return result


def _after_pause(cleanup: Cleanup, pause: Pause) -> Cleanup:
    why = f"it was stopped while {pause.by} had it paused, so someone may still be working on the rig"
    detail = f"{cleanup.detail}; and {why}" if cleanup.detail else why
    return updated(cleanup, quarantined=True, detail=detail)


def _may_have_tested_another_image(connection: Connection, row: RunRow) -> bool:
    """The first release knows no images, so a run that passed through it may have been given none."""
    return bool(row.image and not row.rejudges and not runs.event(connection, row.id, IMAGE_KEY))


def refuse(connection: Connection, reasons: Mapping[str, str]) -> None:
    """End these runs as `incomplete`. This transaction has inserted them, so none has had a rig."""
    cleanup = Cleanup(state="not_needed")
    results = [
        RunResult(run=run, outcome="incomplete", reason=reason, cleanup=cleanup)
        for run, reason in reasons.items()
    ]
    for suite in {row.suite for row in _end_each(connection, results) if row.suite}:
        finish_suite(connection, suite)


def _end_each(connection: Connection, results: Sequence[RunResult]) -> list[RunRow]:
    """Record the outcomes of live runs and queue their webhooks, in a few statements. Returns their rows."""
    changes, events = {}, {}
    for result in results:
        reason = clip(result.reason, 4000)
        changes[result.run] = {
            "state": "finished",
            "outcome": result.outcome,
            "reason": reason,
            "cleanup": result.cleanup.model_dump(mode="json"),
            "finished_at": now(),
            **dict.fromkeys(["progress", "waiting_for", "question", "deadline", "pause"]),
        }
        events[result.run] = [RunFinished(key="finished", message=f"{result.outcome}: {reason}").event()]
    runs.change_each(connection, changes)
    runs.append_new(connection, events)
    rows = runs.find_all(connection, changes)
    webhook_outbox.announce_runs(connection, "run.finished", rows)
    return rows


def finish_suite(connection: Connection, suite: str) -> None:
    """If no run is left, record the outcome and queue the webhooks.

    Call `lock_rigs` first, unless this transaction has made the suite.
    """
    if concluded := suites.conclude(connection, suite):
        row, finished = concluded
        webhook_outbox.announce_suite(connection, finished, row.callback_url)
