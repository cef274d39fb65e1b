"""The alert rules of deploy/: in promtool's virtual time, and in a Prometheus that scrapes `serve`."""

import json
from contextlib import ExitStack

import httpx
import pytest

from faultwright.client import verify_webhook
from support import lab
from support.cluster import Api, Replica, Temporal
from support.postgres import Postgres
from support.processes import wait_for
from support.prometheus import SHIPPED, Prometheus, install, promtool, samples
from support.services import SECRET_KEY, bearer

HOST, QUEUE, RIG = 'faultwright_host="h"', 'faultwright_queue="rig a"', 'faultwright_rig="a"'
UP, TEMPORAL = "up{}", "faultwright_temporal_up{}"
HOST_UP, DRAINED = f"faultwright_host_up{{{HOST}}}", f"faultwright_host_drained{{{HOST}}}"
STUCK = f"faultwright_queue_stuck{{{QUEUE}}}"
QUESTION, PAUSE = (f'faultwright_waiting_oldest_seconds{{reason="{each}"}}' for each in ("question", "pause"))
QUARANTINED = f'faultwright_rig_state{{{RIG}, state="quarantined"}}'
HEALTHY = {UP: "1x30", TEMPORAL: "1x30", HOST_UP: "1x30", DRAINED: "0x30", STUCK: "0x30", QUESTION: "0x30"}
SOAK = {
    f"faultwright_queue_depth{{{QUEUE}}}": "40x30",
    f"faultwright_queue_oldest_seconds{{{QUEUE}}}": "9e4x30",
}
DEAD = {UP: "0x30"}


def both(changes):
    return [HEALTHY | changes] * 2


CASES = {
    "a long soak and a long pause": (both({**SOAK, PAUSE: "9000x30"}), {}),
    "a dead host": (both({HOST_UP: "0x30"}), {"HostDown": 1}),
    "a drained host": (both({HOST_UP: "0x30", DRAINED: "1x30"}), {}),
    "a worker's restart": (both({HOST_UP: "1 0 1x28", STUCK: "0 3 0x28"}), {}),
    "a replica with a wrong clock": ([HEALTHY, HEALTHY | {HOST_UP: "0x30", STUCK: "3x30"}], {}),
    "a stuck queue": (both({STUCK: "3x30"}), {"QueueStuck": 10}),
    "no Temporal": (both({TEMPORAL: "0x30"}), {"TemporalDown": 2}),
    "one replica without Temporal": ([HEALTHY, HEALTHY | {TEMPORAL: "0x30"}], {"ReplicaDown": 10}),
    "a dead replica and host": ([HEALTHY | {HOST_UP: "0x30"}, DEAD], {"ReplicaDown": 10, "HostDown": 1}),
    "a dead service": ([DEAD, DEAD], {"ServiceDown": 2}),
    "no target": ([], {"ServiceDown": 2}),
    "an open question": (both({QUESTION: "1+60x30"}), {"RunWaitsForPerson": 15}),
    "questions that are answered": (both({QUESTION: "1+60x9 1+60x9 1+60x10"}), {}),
    "a quarantine": (both({QUARANTINED: "1x30"}), {"RigQuarantined": 5}),
}
"""Each replica's series, one value a minute, and the minute in which each alert must begin to fire."""


def test_each_rule_fires_once_for_all_replicas_at_its_threshold_and_not_otherwise(tmp_path):
    def case(name, replicas, minutes):
        first = 'min_over_time(timestamp(ALERTS{alertstate="firing"})[31m:1m])'
        named = f'label_replace(ALERTS{{alertstate="firing"}}, "case", "{name}", "", "")'
        expected = {f'{{alertname="Faultwright{alert}"}}': minute for alert, minute in minutes.items()}
        # A second alert of one name would add to the sum and the count.
        checks = {
            f"sum by (alertname) ({first}) / 60": expected,
            f"count by (alertname) ({named})": dict.fromkeys(expected, 1),
        }
        return {
            "interval": "1m",
            "input_series": [
                {
                    "series": series.replace("{", f'{{job="faultwright", instance="{number}", '),
                    "values": values,
                }
                for number, replica in enumerate(replicas)
                for series, values in replica.items()
            ],
            "promql_expr_test": [
                {
                    "expr": expression,
                    "eval_time": "30m",
                    "exp_samples": [{"labels": labels, "value": value} for labels, value in wanted.items()],
                }
                for expression, wanted in checks.items()
            ],
        }

    tests = [case(name, *rest) for name, rest in CASES.items()]
    plan = {"rule_files": [str(SHIPPED / "alerts.yaml")], "evaluation_interval": "1m", "tests": tests}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "plan.json")
    tested = {alert for _, minutes in CASES.values() for alert in minutes}
    checked = promtool("check", "config", "--lint-fatal", install(tmp_path / "etc", 8765, "a-token"))
    assert f"{len(tested)} rules found" in checked


def start_host(api, faultwright, name, rig):
    its_lab = lab.Lab(faultwright.folder / f"lab-of-{name}", rigs=[rig])
    its_lab.inventory.write_text(its_lab.inventory.read_text().replace("lab-1", name, 1))
    return api.worker(faultwright, name, "--lab", its_lab.inventory, plugins=lab.OURS)


@pytest.mark.needs_server
def test_prometheus_and_a_webhook_tell_of_a_killed_host_and_not_of_a_drained_one(
    faultwright, tmp_path, receiver
):
    def fired(alert, label="job"):
        found = wait_for(lambda: prometheus.firing(f"Faultwright{alert}"), alert, 200)
        return [each[label] for each in found]

    def scraped(name):
        reply = httpx.get(f"{replica.url}/metrics", headers=bearer(token), timeout=120, verify=False)
        return samples(reply.raise_for_status().text, f"faultwright_{name}")

    with ExitStack() as stack:
        postgres, temporal = map(stack.enter_context, (Postgres(), Temporal(tmp_path / "temporal")))
        temporal.sigkill()
        replica = Replica(
            faultwright, postgres.new_database(), temporal.address, *lab.OURS, SECRET_KEY=SECRET_KEY
        )
        api = Api(replica.url)
        token = api.ask("POST", "tokens", json={"name": "prometheus", "role": "viewer"}).json()["token"]
        hook = {"url": receiver.url, "events": ["host.offline", "host.online"]}
        secret = api.ask("POST", "webhooks", json=hook).json()["secret"]
        config = install(tmp_path / "prometheus", replica.port, token, hurry=True)
        prometheus = stack.enter_context(Prometheus(config))
        assert scraped("temporal_up") == {"": 0}
        temporal.revive()
        killed, drained = (
            start_host(api, faultwright, "lab-1", "a"),
            start_host(api, faultwright, "lab-2", "b"),
        )
        killed.ready(), drained.ready(), replica.ready()
        wait_for(lambda: scraped("temporal_up") == {"": 1}, "Temporal to be seen")

        api.ask("POST", "hosts/lab-2/drain")
        api.submit(lab.scenario(lab.HEALTHY, rig="b"), lab.FILES)
        drained.sigkill()
        asking = api.submit(lab.scenario(lab.MANUAL), lab.FILES)
        wait_for(lambda: scraped("waiting_runs")["question"], "the question")
        api.submit(lab.scenario(lab.HEALTHY), lab.FILES)
        killed.sigkill()

        assert fired("HostDown", "faultwright_host") == ["lab-1"]
        assert fired("QueueStuck", "faultwright_queue") == ["rig a"]
        wait_for(lambda: prometheus.query('faultwright_host_up{faultwright_host="lab-2"} == 0'), "lab-2")
        message = receiver.first("host.offline")
        outage = verify_webhook(message.body, message.headers, secret).outage
        assert (outage.host, [run.id for run in outage.stranded], outage.queued) == ("lab-1", [asking], 1)
        assert fired("HostDown", "faultwright_host") == ["lab-1"]

        killed.revive()
        receiver.first("host.online")
        wait_for(lambda: not prometheus.query("ALERTS"), "the alerts to end")
        assert [each.message["data"]["host"] for each in receiver.received] == ["lab-1"] * 2

        temporal.sigkill()
        assert fired("TemporalDown") == ["faultwright"]
        postgres.sigkill()
        assert fired("ServiceDown") == ["faultwright"]
