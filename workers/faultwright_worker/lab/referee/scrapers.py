"""The scrapers of a session's evaluators. Each is opened when first needed, and closed with the session."""

import logging
from pathlib import Path

from faultwright.errors import explain
from faultwright.plugins.evaluator import Evaluator, Scraper, ScrapeTarget
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.host.inventory import LabRig

_log = logging.getLogger(__name__)


class Scrapers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Scraper] = {}

    def of(self, arm: Arm, plan: Plan, rig: LabRig | None) -> Scraper:
        assert isinstance(arm.referee, Evaluator)
        if arm.capture_key not in self._open:
            target = ScrapeTarget(
                tier=plan.tier.name,
                exporter=(rig and rig.exporter) or plan.tier.exporter,
                faults_in_process=plan.tier.state == "process",
            )
            folder = self._folder / f"scraper-{len(self._open) + 1}"
            self._open[arm.capture_key] = arm.referee.scraper(target, arm.options, folder)
        return self._open[arm.capture_key]

    def close(self) -> None:
        while self._open:
            try:
                self._open.popitem()[1].close()
            except Exception as error:
                _log.warning("closing a scraper failed: %s", explain(error))
