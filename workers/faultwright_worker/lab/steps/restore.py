"""The last step of every run: back to the safe state, or into quarantine."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.plugins.builtin.host_actions import Inject, Manual
from faultwright.plugins.substrate import Applied
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.records.events import Cleanup, Event
from faultwright.system import files
from faultwright.wording import clip, listing
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.run_context import JournalLost, RunContext
from faultwright_worker.lab.step_errors import Blocked
from faultwright_worker.lab.steps.blocked import check_protocol, come_back
from faultwright_worker.lab.steps.inject import is_back, unsettled


def restore(run: RunContext, call: StepRequest) -> StepResult:
    """It repeats until the run is recorded as closed, and from then on gives that result."""
    try:
        check_protocol(call)
        run.stopping.set()
        with run.mutex:
            cleanup = run.ending() or _restore(run, call.token, call.reached)
            _tell_unreported(run, call.token)
            cleanup = _close(run, cleanup)
            events = list(run.events)
    except Blocked as blocked:
        return come_back(run, call.step, blocked)
    return StepResult(events=events, cleanup=cleanup, upload=not run.station.shares_evidence)


def _restore(run: RunContext, token: str | None, reached: str | None) -> Cleanup:
    problems: list[str] = []
    try:
        if (ledger := run.find_ledger(token)) is None:
            return Cleanup(state="not_needed")
        if ledger.shortened or not (reached in (None, "gate", ledger.expected) or ledger.has(str(reached))):
            raise JournalLost("its end is missing")
    except JournalLost as lost:
        problems.append(str(lost))
    lost_journal = bool(problems)
    run.check_readable()
    try:
        if run.job.recording:
            return Cleanup(state="not_needed")
        if not run.equipment and run.plan.tier.self_contained:
            return Cleanup(state="restored")
        with run.claim.locked():
            if usurper := run.claim.usurper():
                detail = f"the equipment has passed to run {usurper.run or 'unknown'}"
                faulted = lost_journal or bool(run.ledger.standing())
                return Cleanup(state="failed", detail=detail, quarantined=faulted and bool(run.job.rig))
            _Restoration(run, problems).carry_out(lost_journal)
            run.claim.disown_children()
    except (Blocked, Unavailable):
        raise
    except Exception as error:
        problems.append(explain(error))
    if not problems:
        return Cleanup(state="restored")
    detail = clip(run.redact.text("; ".join(problems)), 1000)
    return Cleanup(state="failed", detail=detail, quarantined=bool(run.job.rig or _held(run)))


class _Restoration:
    """Every part is tried, whatever became of the parts before it."""

    def __init__(self, run: RunContext, problems: list[str]) -> None:
        self._run, self._problems = run, problems

    def carry_out(self, lost_journal: bool) -> None:
        run = self._run
        with self._noting():
            run.claim.mark("restoring")
        if lost_journal:
            self._restore_command()
            with self._noting(), closing(run.new_session({}, resumed=True)) as session:
                session.restore(())
            return
        with self._noting():
            run.ledger.write("restoring")
        standing: list[Intent] = []
        undone: set[str] = set()
        if run.ledger.intents:
            with self._noting():
                standing = run.ledger.standing()
                undone = {each.path for each in reversed(standing) if self._take_back(each)}
        self._restore_command()
        if run.ledger.intents or run.ledger.notes:
            with self._noting():
                faults = [
                    Applied(run.injector.fault(each), each.before) for each in standing if not each.guessed
                ]
                run.session.restore([each for each in faults if not isinstance(each.fault, Inject | Manual)])
                if not self._problems:
                    self._verify(standing, undone)

    def _take_back(self, intent: Intent) -> bool:
        """Whether the fault's own `undo` has dealt with it."""
        run, injector = self._run, self._run.injector
        fault = injector.fault(intent)
        if intent.taken_back or not injector.external(fault):
            return intent.taken_back
        if not intent.done:
            # An effect that is still on its way would land on the restored rig.
            injector.await_sign(intent, fault.settle(injector.subject(fault)), threading.Event())
        if not (isinstance(fault, Inject) and run.wiring.commands(fault.fault).undo):
            return False
        time.sleep(unsettled(run, intent))
        if not (run.wiring.lasts(fault.fault) and injector.probe(intent) is False):
            try:
                fault.undo(run.wiring, intent.before)
            except FaultwrightError:
                return False
        with suppress(OSError):
            run.ledger.write("taken_back", path=intent.path)
        return True

    def _restore_command(self) -> None:
        if command := self._run.limits.restore:
            with self._noting():
                self._run.wiring.repeatable("the restore command", command)

    def _verify(self, standing: list[Intent], undone: set[str]) -> None:
        run = self._run
        if not any(run.injector.external(run.injector.fault(each)) for each in run.ledger.intents.values()):
            return
        for intent in standing:
            fault = run.injector.fault(intent)
            if isinstance(fault, Inject):
                self._verify_command(intent, fault.fault, intent.path in undone)
            elif fault.interrupts and not (intent.done and intent.done.ready_after is not None):
                _within(
                    run.limits.ready_timeout if run.ledger.expected else 0,
                    partial(self._back, intent),
                )
        if not self._problems and not _within(run.limits.restore_within, lambda: not self._silent()):
            self._problems.append(f"not reading again after the restore: {listing(self._silent())}")

    def _verify_command(self, intent: Intent, name: str, undone: bool) -> None:
        run, commands = self._run, self._run.wiring.commands(name)
        restored = undone or bool(run.limits.restore)
        cause = "its undo failed" if commands.undo else "it has no `undo`"
        doubt = f"{name!r} may still be there: {cause}, and the rig has no `restore`"
        if not run.wiring.lasts(name):
            # A probe with a mark cannot say that the fault is gone, so only its undo can.
            if commands.undo and not (restored or commands.wears_off):
                self._problems.append(doubt)
            return
        # With neither `undo` nor `performs` it may be an event, which a probe goes on seeing for ever.
        if restored and (intent.shown or not (commands.undo or commands.performs)):
            return
        if not _within(commands.settle, lambda: not run.injector.probe(intent)):
            self._problems.append(f"the probe of {name!r} says that it is still there")
        elif not restored and run.injector.probe(intent) is None:
            self._problems.append(doubt)

    def _back(self, intent: Intent) -> bool:
        return intent.guessed or is_back(self._run, intent)

    def _silent(self) -> list[str]:
        try:
            entities = self._run.session.entities()
        except FaultwrightError as error:
            return [f"anything ({error})"]
        reading = {each.address or each.name for each in entities if each.presence == "reading"}
        names = {each.name for each in entities if each.presence == "reading"}
        return [
            name for key, name in self._run.ledger.reading.items() if key not in reading and name not in names
        ]

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._problems.append(explain(error))


def _within(seconds: float, holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() >= deadline
        if (held := holds()) or late:
            return held
        time.sleep(0.25)


def _held(run: RunContext) -> bool:
    try:
        return run.claim.held()
    except FaultwrightError:
        return False  # Without a plan or a rig, no equipment was ever claimed.


def _close(run: RunContext, cleanup: Cleanup) -> Cleanup:
    """`closed` is written first: once the owner record is closed, another run may have the rig."""
    try:
        if not run.ending():
            files.write(run.folder / "closed", cleanup.model_dump_json().encode())
        if _held(run):
            run.claim.mark("quarantined" if cleanup.quarantined else "closed", cleanup.detail)
    except OSError as error:
        if _held(run) and not cleanup.quarantined:
            cleanup = Cleanup(
                state="failed", detail=f"the restore could not be recorded: {error}", quarantined=True
            )
    run.tidy()
    return cleanup


def _tell_unreported(run: RunContext, token: str | None) -> None:
    """A step that was cut short never gave its result to the workflow. The record needs it all the same."""
    with suppress(FaultwrightError, OSError):
        if (ledger := run.find_ledger(token)) is None:
            return
        if last := ledger.last_result():
            run.events[:0] = last.events
        for intent in ledger.standing():
            if ledger.expected and intent.path.startswith(ledger.expected) and intent.verb != Manual.verb:
                seen = intent.done or run.injector.describe(intent, state="in_doubt", how="unknown")
                kind = "injected" if intent.done else "in_doubt"
                message = seen.description if intent.done else f"`{seen.description}` was cut short"
                run.tell(
                    Event(key=intent.path, type=kind, message=message, phase=intent.phase, injection=seen)
                )
