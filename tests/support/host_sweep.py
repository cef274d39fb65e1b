"""The `prometheus` referee on a session of the `host` tier, with no run around them."""

import time
from contextlib import closing, contextmanager

from faultwright.vertical import Context, ScrapeRequest, ScrapeTarget, StandingFault
from faultwright_host.prometheus.capture import Capture
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.referee import PROMETHEUS
from faultwright_host.tier.session import HOST
from support.processes import ROOT

OUR_RULES = ROOT / "examples/prometheus/host-rules.yml"


class ScrapedHost:
    def __init__(self, session, scraper):
        self.session, self._scraper = session, scraper

    def around(self, fault):
        """The captures before and after it. It is then undone."""
        before = self.capture()
        fault.apply(self.session, fault.remember(self.session))
        after = self.capture(StandingFault("1", fault.describe(), fault.targets(), fault.shows_by_comparison))
        self.session.restore(())
        return before, after

    def capture(self, *faults):
        request = ScrapeRequest(
            endpoint=lambda needs: self.session.endpoint_for(1, needs),
            entities=self.session.nameable,
            faults=faults,
            simulated=True,
            tick=self.session.tick,
            sleep=time.sleep,
        )
        return Capture.model_validate_json(self._scraper.capture(request))


@contextmanager
def scraped_host(folder, **options):
    target = ScrapeTarget(tier=HOST.name, exporter=HOST.exporter, faults_in_process=True)
    with (
        closing(HOST.session(HOST.setup(), Context(folder))) as session,
        closing(PROMETHEUS.scraper(target, Options(**options), folder / "exporter")) as scraper,
    ):
        yield ScrapedHost(session, scraper)
