"""The whole sweep of our own alert rules on the `host` tier, beside the time of the programs it calls."""

import json
import os
import statistics
import time
from datetime import datetime
from unittest.mock import patch

from bench.measuring import Row, call
from faultwright.plugins.catalog import Catalog
from faultwright_host.prometheus.scraping import scraper
from support import scrapes
from support.host_sweep import OUR_RULES, scraped_host
from support.processes import COMMAND, Faultwright

_ROUNDS = 3


def alert_rules(folder):
    ours, floors = [], []
    for number in range(_ROUNDS):
        with Faultwright(folder / f"run-{number}") as faultwright:
            done = call(COMMAND, "grade", "prometheus", "--config", OUR_RULES, "--json", env=faultwright.env)
        run = json.loads(done.stdout)
        began, ended = (datetime.fromisoformat(run[key]) for key in ("started_at", "finished_at"))
        ours.append((ended - began).total_seconds())
        floors.append(_floor(faultwright.folder, run["scorecard"]["results"]))
    scraping, evaluating = map(statistics.median, zip(*floors, strict=True))
    card = run["scorecard"]
    yield Row(
        f"sweep of host-rules.yml, {os.cpu_count()} cores",
        statistics.median(ours),
        "exporter and promtool",
        scraping + evaluating,
        1.3,
        note=f"{card['caught']} of {card['cases']} caught; "
        f"{scraping:.3g} s of scrapes, {evaluating:.3g} s of promtool",
    )


def _floor(folder, cases):
    """The seconds inside the same scrapes and the same calls of promtool, made one after another."""
    spent, verbs, rules = {"scraping": 0, "evaluating": 0}, Catalog.load().verbs, OUR_RULES.read_text()

    def timed(name, work):
        def timing(*arguments):
            began = time.perf_counter()
            result = work(*arguments)
            spent[name] += time.perf_counter() - began
            return result

        return timing

    plain = scrapes.calling
    (work := folder / "floor").mkdir()
    with (
        patch.object(scraper, "fetch", timed("scraping", scraper.fetch)),
        patch.object(scrapes, "calling", lambda place: timed("evaluating", plain(place))),
        scraped_host(folder) as host,
    ):
        assert scrapes.evaluate(work, rules, host.capture()).exit_code == 0
        for case in cases:
            fault = verbs[case["fault"]].aimed_at(host.session.observe(case["entity"]))
            assert scrapes.evaluate(work, rules, *host.around(fault), only_new=True).exit_code == 1
    return spent["scraping"], spent["evaluating"]
