"""The profile of `prometheus`. Every command loads it, so its methods import what they need."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultwright.vertical import Answer, Call, Case, Evaluator, Mode, Scraper, ScrapeTarget
from faultwright_host.prometheus.options import Options


@dataclass(frozen=True, kw_only=True)
class AlertRules(Evaluator[Options]):
    def subjects(self, configs: Sequence[str], options: Options) -> None:
        """Rules declare none. This refuses early what needs no promtool to find."""
        from faultwright_host.prometheus.rules.alerts import rule_set

        rule_set(configs)

    def scraper(self, target: ScrapeTarget, options: Options, folder: Path) -> Scraper:
        from faultwright_host.prometheus.scraping.exporters import exporter_for
        from faultwright_host.prometheus.scraping.scraper import ExporterScraper

        return ExporterScraper(exporter_for(target, options.exporter, folder), options)

    def check_configs(self, case: Case[Options], call: Call) -> None:
        from faultwright_host.prometheus.promtool.checking import check_rules
        from faultwright_host.prometheus.rules.alerts import rule_set

        check_rules(rule_set(case.configs).groups, case.folder, call)

    def evaluate(self, case: Case[Options], call: Call) -> Answer:
        from faultwright_host.prometheus.judgement import Judgement

        return Judgement(case).answer(call)


PROMETHEUS = AlertRules(
    name="prometheus",
    executable="promtool",
    install_hint="sudo apt-get install prometheus",
    modes={"rules": Mode(virtual_time=True, checked=True)},
    options=Options,
    version_arguments=["--version"],
    version_pattern=re.compile(r"promtool, version \S+"),
)
