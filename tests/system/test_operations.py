"""The commands of docs/guides/lab.md and docs/reference/operations.md, as written but for ports and paths."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from faultwright.config.settings import Settings
from support import lab, toy
from support.cluster import Api, Temporal
from support.postgres import Postgres, binaries, reserve_port
from support.processes import ROOT, Process, wait_for

PAGE = (ROOT / "docs/reference/operations.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"```sh\n(.*?)```", re.DOTALL)
SETUP = BLOCK.findall((ROOT / "docs/guides/lab.md").read_text(encoding="utf-8"))
SCHEDULE, DUMP, LOAD, COPY, PUT_BACK = BLOCK.findall(PAGE)


class Shell:
    """One shell for all the commands, so that its variables and jobs last."""

    def __init__(self, folder, env, substitutions):
        self._folder, self._substitutions, self._count = folder, substitutions, 0
        options = {"stdin": subprocess.PIPE, "text": True, "cwd": ROOT, "env": env}
        self.process = Process(["bash", "-eu"], folder / "shell", **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def __call__(self, block):
        """Returns what was printed meanwhile."""
        places = "|".join(map(re.escape, self._substitutions))
        script, before = self._folder / "block.sh", len(self.process.out)
        script.write_text(re.sub(places, lambda found: str(self._substitutions[found[0]]), block))
        self._count += 1
        print(f". '{script}' </dev/null; echo '[{self._count} done]'", file=self.process.stdin, flush=True)
        self.process.until_it_says(rf"\[{self._count} done]")
        return self.process.out[before:].replace(f"[{self._count} done]", "").strip()


def test_the_table_has_every_setting_and_no_other():
    table = PAGE.partition("\n## Settings")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `FAULTWRIGHT_(\w+)`", table, re.MULTILINE)) == sorted(
        map(str.upper, Settings.model_fields)
    )


@pytest.mark.needs_server
def test_a_lab_is_set_up_backed_up_and_restored_as_the_page_says(faultwright, tmp_path):
    with ExitStack() as stack:
        postgres, temporal = map(stack.enter_context, (Postgres(), Temporal(tmp_path / "temporal")))
        port = stack.enter_context(reserve_port()).getsockname()[1]
        substitutions = {"5432": postgres.port, "127.0.0.1:7233": temporal.address, "8765": port}
        substitutions |= {
            f"/{each}/faultwright": tmp_path / each for each in ("etc", "var/lib", "var/backups")
        }
        path = [Path(sys.executable).parent, binaries(), temporal.binary.parent, os.environ["PATH"]]
        env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(tmp_path),
            "PGPASSWORD": postgres.password,
            "FAULTWRIGHT_LOCK_DIR": str(tmp_path / "locks"),
            "FAULTWRIGHT_PLUGINS": toy.PLUGIN,
        }
        shell = stack.enter_context(Shell(tmp_path, env, substitutions))
        for block in SETUP:
            shell(block)
            if " serve " in block:
                serve = block
                shell("service=$!")
                shell.process.until_it_says("Faultwright is ready")
            elif "faultwright worker" in block:
                shell.process.until_it_says("Host lab-1 is ready")
        api = Api(f"http://127.0.0.1:{port}", shell("echo $my_token"))
        [passed] = [api.finished(run["id"]) for run in api.get("runs")["runs"]]
        assert passed["outcome"] == "passed"

        live = api.submit(toy.scenario(trouble="capture:pause", folder=tmp_path))
        wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
        shell(DUMP)
        later = api.submit(toy.scenario())
        api.finished(later)
        shell("kill $service; wait $service")
        shell(LOAD)
        where = f"--address {temporal.address} -n faultwright"
        described = f"temporal workflow describe {where} -o json -w b-goes-{live}"
        wait_for(lambda: "TERMINATED" in shell(described), "the workflow to end")
        shell(serve)

        ended = api.finished(live)
        assert (ended["outcome"], ended["cleanup"]["state"]) == ("incomplete", "restored")
        assert [run["id"] for run in api.get("runs")["runs"]] == [live, passed["id"]]
        assert api.finished(passed["id"]) == passed
        for digest in passed["evidence"].values():
            api.ask("GET", f"runs/{passed['id']}/evidence/{digest}")
        assert api.finished(api.submit(toy.scenario()))["outcome"] == "passed"
        assert "30 2 * * *" in shell(SCHEDULE)


@pytest.mark.needs_server
def test_an_embedded_service_is_backed_up_and_restored_as_the_page_says(faultwright, tmp_path):
    bench, unset = (
        lab.Lab(tmp_path / "bench"),
        {"FAULTWRIGHT_ADMIN_TOKEN": "", "FAULTWRIGHT_WEBHOOK_SECRET": ""},
    )
    service = faultwright.up("--lab", bench.inventory, plugins=[lab.BREADBOARD], env=unset)
    api = Api(service.url, (faultwright.home / "admin-token").read_text().strip())
    places = {"~/.local/state/faultwright": faultwright.home, "/var/backups/faultwright": tmp_path / "backup"}
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with Shell(tmp_path, env, places) as shell:
        passed = api.finished(api.submit(lab.scenario(lab.fault("plain")), lab.FILES))
        bench.arm("in-capture")
        live = api.submit(lab.scenario(lab.fault("blind"), lab.UNDO, lab.fault("plain")), lab.FILES)
        held = bench.caught()
        shell(COPY)
        held.release()
        assert api.finished(live)["outcome"] == "passed"
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(120) == 0
        shell("rm -r ~/.local/state/faultwright/{evidence,admin-token}")
        shell(PUT_BACK)
    service.start()

    assert api.finished(live)["outcome"] == "incomplete"
    assert bench.devices["a"].count("inject", live) == 2
    passed["links"]["temporal_ui"] = None  # The backup has no workflow histories.
    wait_for(lambda: api.finished(passed["id"]) == passed, "the run as it was, without its dead link")
    for digest in passed["evidence"].values():
        api.ask("GET", f"runs/{passed['id']}/evidence/{digest}")
    assert api.finished(api.submit(lab.scenario(lab.fault("plain")), lab.FILES))["outcome"] == "passed"
