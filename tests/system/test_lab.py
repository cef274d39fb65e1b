"""A whole lab finishes its runs while each part is killed in turn. `make lab` runs it at full size."""

import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
import trustme
from standardwebhooks import Webhook

from faultwright.system.evidence import digest_of
from support import lab, toy
from support.cluster import Api, Replica, Temporal, caddy
from support.postgres import Postgres, reserve_port
from support.processes import ROOT, WEBHOOK_SECRET, wait_for

pytestmark = pytest.mark.needs_server

RUNS = int(os.environ.get("LAB_RUNS", 21))
CALM_RUNS = int(os.environ.get("LAB_CALM") or (RUNS // 2 if RUNS >= 400 else 0))
"""These follow the kills, because a process that is killed often cannot show that its memory grows."""
_WAVE = 50
PLUGINS = (*lab.OURS, f"--plugin={toy.PLUGIN}")


class Whole:
    """PostgreSQL, Temporal, two replicas behind the Caddyfile of deploy/, and three lab hosts with rigs."""

    def __init__(self, faultwright, stack):
        folder = faultwright.folder
        self.postgres = stack.enter_context(Postgres())
        temporal = stack.enter_context(Temporal(folder / "temporal"))
        database = self.postgres.new_database()
        self.replicas = [Replica(faultwright, database, temporal.address, *PLUGINS) for _ in range(2)]
        self.api = self._front(faultwright, stack)
        self.labs = [lab.Lab(folder / f"bench-{number}") for number in range(3)]
        self.workers = []
        for number, each in enumerate(self.labs):
            stack.callback(each.disarm)
            rigs = re.sub(r"\[rigs\.(\w+)", rf"[rigs.\1-{number}", each.inventory.read_text())
            each.inventory.write_text(rigs.partition("\n")[2])
            arguments = (f"host-{number}", "--lab", each.inventory)
            locks = folder / f"locks-{number}"
            self.workers.append(self.api.worker(faultwright, *arguments, plugins=PLUGINS, LOCK_DIR=locks))
        replicas, workers = ([each.ready() for each in group] for group in (self.replicas, self.workers))
        self.parts = [*workers, replicas[0], self.postgres, replicas[1], temporal]

    def _front(self, faultwright, stack):
        folder, authority = faultwright.folder, trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "api.pem")
        faultwright.env["SSL_CERT_FILE"] = str(folder / "ca.pem")
        port = stack.enter_context(reserve_port()).getsockname()[1]
        variables = {
            "API_URL": f"https://127.0.0.1:{port}",
            "API_BIND": "127.0.0.1",
            "API_CERT": folder / "api.pem",
            "API_KEY": folder / "api.pem",
            "API_REPLICAS": " ".join(each.url for each in self.replicas),
        }
        stack.enter_context(
            caddy(folder / "caddy", (ROOT / "deploy/Caddyfile").read_text(), port, **variables)
        )
        return Api(variables["API_URL"])

    def memory(self):
        """Of each replica and worker, in MiB."""
        groups = {"replica": self.replicas, "worker": self.workers}
        return {
            f"{kind} {number}": psutil.Process(each.process.pid).memory_info().rss / 2**20
            for kind, group in groups.items()
            for number, each in enumerate(group, 1)
        }

    def injected(self):
        """How often each run's faults reached a device, by the devices' own logs."""
        logs = (device.log() for each in self.labs for device in each.devices.values())
        return Counter((run, part) for log in logs for _, event, part, run in log if event == "inject")


@pytest.mark.timeout(400 + 10 * RUNS)
def test_no_run_is_lost_or_doubled_while_each_part_is_killed_in_turn(faultwright, receiver):
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        whole = Whole(faultwright, stack)
        api, began, expected, on_rigs = whole.api, time.monotonic(), {}, set()

        def submit_to_rig(rig, **options):
            scenario = lab.scenario(lab.fault("plain"), lab.UNDO, lab.fault("noisy"), rig=rig)
            run = api.submit(scenario, lab.FILES, callback_url=receiver.url, **options)
            expected[run] = "passed"
            on_rigs.add(run)

        def submit(number):
            if number % 5 == 0:
                submit_to_rig({"tags": ["pair"]})
                return
            blames, outcome = ("a", "failed") if number % 5 == 1 else ("b", "passed")
            expected[api.submit(toy.scenario(blames=blames), callback_url=receiver.url)] = outcome

        victims = whole.parts * max(1, (RUNS - CALM_RUNS) // 50)
        for turn, part in enumerate(victims):
            others = range(turn, RUNS - CALM_RUNS - len(victims), len(victims))
            # Each kill falls while a fault has landed and its command has not yet returned.
            number = whole.workers.index(part) if part in whole.workers else turn % 3
            whole.labs[number].arm("end-of-inject")
            list(pool.map(submit, others[::2]))
            submit_to_rig(f"a-{number}", priority=1)
            held = wait_for(whole.labs[number].held, "an injection", 240)
            meanwhile = pool.map(submit, others[1::2])
            part.sigkill()
            held.release()
            if part in whole.replicas:
                list(meanwhile)  # The other replica takes them.
            part.revive()
            list(meanwhile)

        ended, memory = {run: api.finished(run) for run in expected}, []
        for first in range(0, CALM_RUNS, _WAVE):
            list(pool.map(submit, range(first, min(first + _WAVE, CALM_RUNS))))
            ended |= {run: api.finished(run) for run in expected.keys() - ended.keys()}
            memory.append(whole.memory())
        seconds = time.monotonic() - began
        assert len(expected) == RUNS
        assert [
            (run, each["reason"]) for run, each in ended.items() if each["outcome"] != expected[run]
        ] == []
        assert sorted(_listed(api)) == sorted(expected)
        assert whole.injected() == {(run, part): 1 for run in on_rigs for part in ("plain", "noisy")}
        assert not any(device.faults() for each in whole.labs for device in each.devices.values())
        assert {rig["state"] for rig in api.get("rigs")["rigs"]} <= {"free", "offline"}

        for run, outcome in expected.items():
            receiver.first("run.finished", run)
            hooks = receiver.of("run.finished", run)
            assert len({(each.headers["webhook-id"], each.body) for each in hooks}) == 1
            assert hooks[0].message["data"]["outcome"] == outcome
        last = receiver.received[-1]
        Webhook(WEBHOOK_SECRET).verify(last.body, last.headers)
        assert len({each.headers["webhook-id"] for each in receiver.received}) == RUNS

        for run in list(expected)[:: max(1, RUNS // 20)]:
            for digest in ended[run]["evidence"].values():
                assert digest_of(api.ask("GET", f"runs/{run}/evidence/{digest}").content) == digest
        assert not any(replica.home.exists() for replica in whole.replicas)
        assert "deadlock" not in whole.postgres.log
        print(
            f"\n{RUNS} runs {dict(Counter(expected.values()))}, {len(on_rigs)} on rigs, "
            f"{len(victims)} kills, {whole.injected().total()} injections on devices, "
            f"{len(receiver.received)} webhook requests, {seconds:.0f} s"
        )
        if memory:
            _assert_flat(memory)


def _assert_flat(samples):
    """The first quarter is left out, since the processes are new and their caches empty."""
    settled = samples[len(samples) // 4 :]
    for name in samples[0]:
        print(f"{name}, in MiB after every {_WAVE} runs:", *(round(each[name]) for each in settled))
    assert [name for name in samples[0] if max(each[name] for each in settled) > 1.1 * settled[0][name]] == []


def _listed(api):
    page = {"next": "", "runs": []}
    while page["next"] is not None:
        page = api.get("runs", limit=15, **({"cursor": page["next"]} if page["next"] else {}))
        yield from (run["id"] for run in page["runs"])
