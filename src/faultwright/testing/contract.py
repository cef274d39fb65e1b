"""Tests that a tier and its verbs behave as a lab host expects."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, ClassVar

import pytest

from faultwright.vertical import Applied, Context, Refusal, Session, Tier, Verb


class TierContract:
    """Subclass it under a name that starts with `Test`. Give it `tier`, `faults` and a `settings` fixture.

    Each test injects one of the faults into a real session, and restores it.
    """

    tier: ClassVar[Tier[Any]]
    faults: ClassVar[Sequence[Verb[Any]]]
    """Each fault must change the healthy substrate, and its `landed` must detect that."""
    configs: ClassVar[Sequence[Path]] = ()
    patience: ClassVar[float] = 60
    """Seconds that an `external` substrate may take to be healthy again."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "bench" in metafunc.fixturenames:
            _require(self.faults, "`faults` is empty, so nothing would be tested")
            single = [each for fault in self.faults for each in (fault.series() or [[fault]])[0]]
            metafunc.parametrize("bench", single, indirect=True, ids=lambda fault: fault.describe())

    @pytest.fixture
    def settings(self) -> Mapping[str, Any]:
        """The tier's `setup`, as a scenario would give it."""
        return {}

    @pytest.fixture
    def bench(
        self, request: pytest.FixtureRequest, settings: Mapping[str, Any], tmp_path: Path
    ) -> Iterator["Bench"]:
        folder = tmp_path / "session"
        folder.mkdir()
        with closing(Bench(self, settings, request.param, folder)) as bench:
            yield bench

    def test_a_fault_reads_back_only_once_it_is_applied(self, bench: "Bench") -> None:
        bench.inject()

    def test_an_undone_fault_is_gone_and_can_be_injected_again(self, bench: "Bench") -> None:
        applied = bench.inject()
        if self.tier.state == "process":
            bench.session.restore(())
        elif type(applied.fault).undo is not Verb.undo:
            applied.fault.undo(bench.session, applied.before)
        else:
            bench.session.restore([applied])
        bench.require_healthy("after the undo")
        bench.inject()

    def test_restoring_twice_leaves_it_healthy(self, bench: "Bench") -> None:
        applied = bench.inject()
        for which in ("first", "second"):
            bench.session.restore([applied])
            bench.require_healthy(f"after the {which} restore")

    def test_a_new_session_recovers_the_fault_after_a_crash(self, bench: "Bench") -> None:
        bench.inject()
        applied = bench.crash()
        fault = applied.fault
        if self.tier.state == "process":
            bench.require_healthy("in a new session of a `process` tier, where the replay would double it")
            if not fault.interrupts:
                fault.apply(bench.session, applied.before)
        if bench.lasts():
            bench.require_landed("after the crash")
        bench.session.restore([applied])
        bench.require_healthy("after the new session's restore")


class Bench:
    """A session and one fault, used in the order in which a lab host uses them."""

    def __init__(
        self, contract: TierContract, settings: Mapping[str, Any], fault: Verb[Any], folder: Path
    ) -> None:
        self._tier, self._fault = contract.tier, fault
        self._patience = contract.patience if self._tier.state == "external" else 0
        _require(self._tier.accepts(type(fault)), f"the {self._tier.name} tier does not accept {fault.verb}")
        self._setup = self._tier.setup.model_validate(settings)
        self._context = Context(folder, tuple(contract.configs))
        self._applied: list[Applied] = []
        self.session: Session[Any] = self._tier.session(self._setup, self._context)
        for name in fault.targets():
            self.session.observe(name)
        self._healthy = self._state()

    def inject(self) -> Applied:
        fault, session = self._fault, self.session
        fault.check(session)
        before = fault.remember(session)
        _journaled(before, "what `remember` returned")
        _require(self._state() == self._healthy, "`check` or `remember` changed the substrate")
        _require(not fault.landed(session, before), "`landed` is True before `apply`")
        self._applied = [Applied(fault, before)]
        fault.apply(session, before)
        self.require_landed("after `apply`")
        if fault.interrupts:
            _require(
                _within(self._patience, lambda: fault.recovered(session, before)), "it never `recovered`"
            )
        return self._applied[0]

    def crash(self) -> Applied:
        """Replace the session with a new one, which gets only what the journal would have kept."""
        old, fault = self._context, self._fault
        notes = _journaled(dict(old.notes), "the context's notes")
        written = _journaled(fault.model_dump(mode="json", by_alias=True, exclude_unset=True), "the verb")
        self._fault = type(fault).model_validate(written)
        self._applied = [Applied(self._fault, _journaled(self._applied[0].before, "`before`"))]
        self.session.close()
        self._context = Context(old.folder, old.configs, notes, resumed=True)
        self.session = self._tier.session(self._setup, self._context)
        for name in fault.targets():
            self.session.observe(name)
        return self._applied[0]

    def lasts(self) -> bool:
        return not self._fault.interrupts and self._fault.lasts(self.session)

    def require_landed(self, when: str) -> None:
        _require(_within(self._fault.settle(self.session), self._landed), f"`landed` is not True {when}")

    def require_healthy(self, when: str) -> None:
        gone = _within(self._patience, lambda: not (self.lasts() and self._landed()))
        _require(gone, f"the fault still shows {when}")
        if not _within(self._patience, lambda: self._state() == self._healthy):
            raise AssertionError(f"the entities differ {when}: {sorted(self._state() ^ self._healthy)}")

    def close(self) -> None:
        with closing(self.session):
            self.session.restore(self._applied)

    def _landed(self) -> bool:
        return self._fault.landed(self.session, self._applied[0].before) is True

    def _state(self) -> set[str]:
        """The entities, for comparison. Values are included only if nothing but a fault can change them."""
        exact = self._tier.self_contained
        return {
            f"{each.address or each.name} {each.presence}" + (f" {each.value!r}" if exact else "")
            for each in self.session.entities()
        }


def _journaled(value: Any, what: str) -> Any:
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"{what} cannot be journaled as JSON: {error}") from error


def _within(seconds: float, holds: Callable[[], bool]) -> bool:
    """Poll until `holds` is true. A `Refusal` before the deadline is ignored: equipment may be restarting."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(Refusal):
            if holds():
                return True
        time.sleep(0.05)
    return holds()


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)
