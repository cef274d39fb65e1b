"""Carries out a phase on a live substrate: its action, its captures, and what it expects of the substrate."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from pydantic import JsonValue

from faultwright.errors import FaultwrightError, Refusal, Unproved
from faultwright.grading.substrate import describe_entity, grade_lost, grade_ready_within, grade_substrate
from faultwright.plugins.evaluator import Evaluator, ScrapeRequest, StandingFault
from faultwright.plugins.event_log import KeepsLog, LogReading
from faultwright.plugins.substrate import Entity, Session, Ticks
from faultwright.records.event_types import FIRST_FACTS_KEY, FactsRead
from faultwright.records.events import Capture, Decision, Injection, OtherCapture, Stimulus, Unconfirmed
from faultwright.records.wire import updated
from faultwright.scenario.dry_run import inspect
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.undoing import FaultKey
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.inventory import LabRig, rig_settings
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.host.secret_variables import secret_variables
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Intent, Sample
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.referee.commands import RefereeCalls
from faultwright_worker.lab.referee.scrapers import Scrapers
from faultwright_worker.lab.sources.base import NotBack, SubstrateGrade
from faultwright_worker.lab.sources.collected_log import mark_start
from faultwright_worker.lab.sources.read_back import ReadBack
from faultwright_worker.lab.sources.recovery import RecoveryWatch
from faultwright_worker.lab.step_order import StepOrder

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LiveSource:
    order: StepOrder
    connect: Callable[[], Injector]
    """Opens the session at its first call."""
    rig: LabRig | None = None
    runner: RigCommandRunner | None = None
    watched: Sequence[str]
    """The entities whose readings are kept with each capture, for plots."""
    recovery: RecoveryWatch
    scrapers: Scrapers
    redact: Redactor
    emit: Emit

    @property
    def session(self) -> Session[Any]:
        return self.connect().binder.session

    def open(self) -> None:
        plan = self.order.plan
        if self.rig and self.runner:
            for name in sorted(set(secret_variables(self.rig.entry)).difference(os.environ)):
                _log.warning("rig %r names the variable %s, which is not set", self.rig.name, name)
            self.runner.check_health(self.rig)
        try:
            injector = self.connect()
        except Refusal as refusal:
            raise plan.document.error(("substrate",), str(refusal)) from refusal
        if self.rig or not plan.tier.self_contained:
            if not self.session.enumerable:
                self._observe_expected_names()
            reading = inspect(plan, self.session, injector.binder.check)
            injector.journal.write(records.Inspected(reading=reading))
        # A simulated tier may write its log only once that is read, which would change what a referee finds.
        collects = self.rig and self.rig.entry.collect and not plan.tier.self_contained
        if collects and isinstance(self.session, KeepsLog):
            mark_start(self.session, injector.journal)
        self.report_facts(FIRST_FACTS_KEY, None)

    def act(self, phase: PlannedPhase, decision: Decision | None) -> float:
        injector, number, acted = self.connect(), phase.listed_number, list[Intent]()
        if phase.undoes:
            faults = [each for key in phase.undoes for each in self._intents_of(key)]
            injector.undo(self.order.action_path(phase), number, faults, decision)
            acted += injector.journal.of_phase(number)
        for key, fault in phase.faults.items():
            acted.append(injector.inject(self.order.fault_path(phase, key.position), number, fault, decision))
        return max(map(injector.prober.capture_delay, acted), default=0)

    def await_recovery(self, phase: PlannedPhase) -> Injection | NotBack:
        within = phase.expect.ready_within if phase.expect else None
        timeout = rig_settings(self.rig).ready_timeout
        return self.recovery.wait(self.connect(), self._action_intent(phase), within, timeout)

    def prepare_capture(self, phase: PlannedPhase, position: int, decision: Decision | None) -> None:
        if phase.series is None:
            return
        injector = self.connect()
        for number, fault in enumerate(phase.series[position - 1], 1):
            path = self.order.series_path(phase, position, number)
            intent = injector.inject(path, phase.listed_number, fault, decision)
            injector.clock.sleep(injector.prober.capture_delay(intent))

    def capture(self, phase: PlannedPhase, position: int, referees: Sequence[RefereeCalls]) -> Capture:
        injector, number = self.connect(), phase.captures_before + position
        check = self._read_back(phase, position)
        last = position == phase.captures
        judged = last or bool(phase.expect and any(phase.expect.of_referees()))
        before = check.before_capture(position) if judged else []
        at = injector.clock.now()
        taken = {each.arm.capture_key: self._capture_by(each, number, check) for each in referees}
        partial = all(each.partial for each in taken.values())
        first = taken.pop(referees[0].arm.capture_key)
        return Capture(
            number=number,
            digest=first.digest,
            at=at,
            partial=first.partial,
            fetched=first.fetched,
            indirectly=first.indirectly,
            others=taken,
            paused=self._paused_since_action(phase),
            readings={} if partial else self._readings(),
            # What an outage hides from the referee, it may hide from a probe too.
            unconfirmed=check.after_capture(before) if judged and (last or not partial) else None,
        )

    def stimulus(self, phase: PlannedPhase, samples: Sequence[Sample], last: Capture) -> Stimulus | None:
        return self._read_back(phase, phase.captures).stimulus(samples, last)

    def confirm_faults(self, phase: PlannedPhase) -> tuple[Stimulus | None, list[Unconfirmed]]:
        return self._read_back(phase, phase.captures).without_capture()

    def observe(self, name: str, expected: EntityExpectation) -> Entity:
        return self.session.observe_with_health(name) if expected.health else self.session.observe(name)

    def read_log(self, cursor: JsonValue) -> LogReading:
        assert isinstance(self.session, KeepsLog), "the plan refuses a tier that keeps none"
        return self.session.read_log(cursor)

    def injected_at(self, phase: int) -> datetime | None:
        return min((each.record.at for each in self.connect().journal.of_phase(phase)), default=None)

    def lost_entities(self, phase: PlannedPhase) -> Sequence[str]:
        landed = self._action_intent(phase).done if phase.awaits_recovery else None
        return landed.lost if landed else ()

    def grade_substrate(self, phase: PlannedPhase) -> SubstrateGrade:
        lost, expect = self.lost_entities(phase), phase.expect
        expected, within = (expect.substrate or {}, expect.ready_within) if expect else ({}, None)
        entities: dict[str, Entity] = {}
        for name in expected:
            # After a loss the phase has failed already, so an entity that cannot be observed ends nothing.
            with suppress(*([Refusal] if lost else [])):
                entities[name] = self.observe(name, expected[name])
        mismatches = [
            updated(each, observed=self.redact.text(each.observed))
            for each in grade_substrate(expected, entities)
        ]
        if lost:
            mismatches = [*grade_lost(lost, within), *mismatches]
        elif within is not None:
            landed = self._action_intent(phase).done
            assert landed and landed.ready_after is not None, "`await_recovery` raises if it is unknown"
            mismatches += grade_ready_within(within, landed.ready_after, back=True)
        observed = {
            name: self.redact.text(describe_entity(expected[name], each)) for name, each in entities.items()
        }
        return SubstrateGrade(bool(lost or (expect and expect.live_only())), observed, mismatches)

    def not_evaluated(self, phase: PlannedPhase) -> list[str]:
        return []

    def report_facts(self, key: str, phase: int | None) -> None:
        if facts := {name: self.redact.text(value)[:200] for name, value in self.session.facts().items()}:
            message = ", ".join(f"{name} {value}" for name, value in facts.items())
            self.emit(FactsRead(key=key, message=message, phase=phase, facts=facts))

    def _paused_since_action(self, phase: PlannedPhase) -> bool:
        """A series is one action, which begins with its first fault."""
        journal = self.connect().journal
        first = journal.intents.get(self.order.series_path(phase, 1, 1))
        return first.pauses != journal.pauses if first else journal.paused_since_action

    def _capture_by(self, referee: RefereeCalls, number: int, check: ReadBack) -> OtherCapture:
        session, arm = self.session, referee.arm
        try:
            digest, partial = self._take(referee, number)
        except Unproved:
            session.check_access(True)
            raise
        session.check_access(partial)
        fetched, indirectly = check.fetched(commands_too=arm.selective or arm.referee.needs is not None)
        return OtherCapture(digest=digest, partial=partial, fetched=fetched, indirectly=indirectly)

    def _take(self, referee: RefereeCalls, number: int) -> tuple[str, bool]:
        session, arm, needs = self.session, referee.arm, referee.arm.referee.needs
        if isinstance(arm.referee, Evaluator):
            scraper = self.scrapers.of(arm, self.order.plan, self.rig)
            return referee.scrape(scraper, self._scrape_request(number)), False
        endpoint = session.endpoint(number) if needs is None else session.endpoint_for(number, needs)
        return referee.check(endpoint, self._nameable) if arm.one_shot else referee.capture(endpoint)

    def _scrape_request(self, number: int) -> ScrapeRequest:
        injector, session = self.connect(), self.session

        def standing(intent: Intent) -> StandingFault:
            assert intent.done
            verb = injector.prober.fault(intent).verb
            quiet = bool(verb and verb.shows_by_comparison)
            return StandingFault(intent.path, intent.done.description, tuple(intent.done.targets), quiet)

        return ScrapeRequest(
            endpoint=partial(session.endpoint_for, number),
            entities=self._nameable,
            faults=[standing(each) for each in injector.journal.in_force()],
            simulated=self.order.plan.tier.self_contained,
            tick=session.tick if isinstance(session, Ticks) else lambda step, seconds: None,
            sleep=injector.clock.sleep,
        )

    def _nameable(self) -> list[Entity]:
        """A monitor may miss an entity that a fault has removed, and that the session no longer lists."""
        listed = self.session.nameable()
        known = {name for each in listed for name in (each.name, each.address, *each.aliases)}
        standing = self.connect().journal.in_force()
        faulted = dict.fromkeys(name for each in standing if each.done for name in each.done.targets)
        return [*listed, *(Entity(name, "absent") for name in faulted if name not in known)]

    def _action_intent(self, phase: PlannedPhase) -> Intent:
        """That of its last action."""
        return self.connect().journal.intents[self.order.fault_path(phase, len(phase.actions) - 1)]

    def _intents_of(self, fault: FaultKey) -> list[Intent]:
        """Newest first. Only a series has more than one."""
        journal, phase = self.connect().journal, self.order.plan.phase(fault.phase)
        if phase.series is None:
            return [journal.intents[self.order.fault_path(phase, fault.position)]]
        return list(reversed(journal.of_phase(fault.phase)))

    def _read_back(self, phase: PlannedPhase, position: int) -> ReadBack:
        cause, causes = self.order.plan.cause_of(phase), self._causes(phase, position)
        listed = bool(cause and len(cause.faults) > 1)
        return ReadBack(self.connect().prober, self.session, phase, causes, listed=listed)

    def _causes(self, phase: PlannedPhase, position: int) -> list[Intent]:
        """The faults that the phase's capture at this position is about."""
        if (cause := self.order.plan.cause_of(phase)) is None:
            return []
        if cause.series is None:
            intents = self.connect().journal.intents
            return [intents[self.order.fault_path(cause, key.position)] for key in cause.faults]
        # Where a series injects fewer faults than at its start, earlier ones make up the number.
        latest = cause.series[(position if cause is phase else cause.captures) - 1]
        own = reversed(self.connect().journal.of_phase(cause.number))
        return list(islice(own, max(len(latest), len(cause.series[0]), 1)))[::-1]

    def _observe_expected_names(self) -> None:
        """A session that cannot list its entities learns of them by being asked for each."""
        expected = (phase.expect.subjects() for phase in self.order.plan.phases if phase.expect)
        for name in sorted({name for subjects in expected for _, name in subjects}):
            with suppress(FaultwrightError):
                self.session.observe(name)

    def _readings(self) -> dict[str, float | None]:
        try:
            return {name: plottable(self.session.observe(name).value) for name in self.watched}
        except FaultwrightError:
            return {}  # They are only for plots.


def plottable(value: object) -> float | None:
    return value if isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value) else None
