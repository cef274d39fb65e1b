"""Virtual time against the real thing: a live Prometheus, on the same exporter and the same rules."""

import json
import time
from contextlib import closing

import pytest
from ruamel.yaml import YAML

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Daemon
from faultwright_host.prometheus.capture import spelt
from faultwright_host.prometheus.scraping.description import Description
from faultwright_host.tier.session import HOST
from support import scrapes
from support.host_sweep import OUR_RULES, scraped_host
from support.postgres import reserve_port
from support.processes import wait_for
from support.programs import require
from support.prometheus import Prometheus

pytestmark = pytest.mark.needs_server

FAULTS = [
    ("trip", "CPU0 temp"),
    ("overheat", "CPU1 temp"),
    ("trip", "front fan"),
    ("remove", "rear fan"),
    ("trip", "12V rail"),
    ("uncorrectable_errors", "mc1"),
    ("take_down", "sda1"),
    ("take_down", "eth0"),
    ("exhaust", "memory"),
    ("oom_kill", "memory"),
    ("receive_errors", "eth1"),
    ("freeze", "3.3V rail"),
]
RECORDED = {"record": "errors:rate", "expr": "rate(node_network_receive_errs_total[4s])"}
MORE = [
    {"alert": "Dead", "expr": "node_hwmon_temp_crit_alarm_celsius == 1"},
    {"alert": "Errors", "expr": "errors:rate > 0"},
    {"alert": "Stuck", "expr": 'changes(node_hwmon_in_volts{sensor="in2"}[4s]) == 0'},
]
OWN_LABELS = ("__name__", "alertname", "alertstate", "job", "instance")


def short_rules():
    """Ours that need minutes of a rate or of stillness give way to some that need seconds."""
    ours = (rule for group in YAML(typ="safe").load(OUR_RULES)["groups"] for rule in group["rules"])
    kept = [each for each in ours if "rate(" not in each["expr"] and "changes(" not in each["expr"]]
    alerts = [{**each, "for": "500ms"} for each in (*kept, *MORE)]
    return json.dumps(
        {"groups": [{"name": "alerts", "rules": alerts}, {"name": "records", "rules": [RECORDED]}]}
    )


def live_config(folder, port):
    target = {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": "server"}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "250ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "node", "static_configs": [target]}],
    }
    (folder / "rules.yml").write_text(short_rules())
    (folder / "prometheus.yml").write_text(json.dumps(config))
    return folder / "prometheus.yml"


def test_a_live_prometheus_fires_the_same_alerts(tmp_path):
    require("promtool"), require("prometheus-node-exporter")
    verbs, (work, live) = Catalog.load().verbs, (tmp_path / "virtual", tmp_path / "live")
    work.mkdir(), live.mkdir()
    with scraped_host(tmp_path, scrape_interval=1) as host, closing(reserve_port()) as reserved:
        session, port = host.session, reserved.getsockname()[1]
        faults = [verbs[verb].aimed_at(session.observe(entity)) for verb, entity in FAULTS]
        answers = [
            scrapes.evaluate(work, short_rules(), *host.around(each), only_new=True, scrape_interval=1)
            for each in faults
        ]
        launch = Description(HOST.exporter).launch(session.endpoint(1), port, live)
        began = time.monotonic()
        with closing(Daemon(launch.arguments, live)), Prometheus(live_config(live, port)) as prometheus:

            def firing():
                session.tick(int(time.monotonic() - began), 1)
                return {
                    spelt(
                        each["alertname"], sorted(pair for pair in each.items() if pair[0] not in OWN_LABELS)
                    )
                    for each in prometheus.query('ALERTS{alertstate="firing"}')
                }

            enough = "count_over_time(node_hwmon_fan_rpm[1m]) > 2"
            wait_for(lambda: not firing() and prometheus.query(enough), "three scrapes, and no alert")
            expected = set()
            for fault, answer in zip(faults, answers, strict=True):
                new = {each.text.partition(" fired ")[0] for each in answer.report.findings}
                assert new and new.isdisjoint(expected), fault
                expected |= new
                fault.apply(session, fault.remember(session))
                wait_for(lambda: firing() == expected, f"exactly {expected} after {fault.describe()}")  # noqa: B023
