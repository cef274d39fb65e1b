"""For a vertical's own tests. It needs pytest, which Faultwright does not install."""

from faultwright.records.run import Run
from faultwright.testing.contract import TierContract
from faultwright.testing.scenarios import ScenarioRunner, run_scenario

__all__ = ["Run", "ScenarioRunner", "TierContract", "run_scenario"]
