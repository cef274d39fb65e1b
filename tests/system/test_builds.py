"""Builds on stand-in sleds: docs/guides/builds.md as written, and two builds while workers are killed."""

import hashlib
import json
import random
import shutil
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from support.pages import blocks_of, follow, put_on_path
from support.processes import Faultwright, wait_for
from support.programs import require
from support.sled import Sled, install_commands

pytestmark = [pytest.mark.needs_server, pytest.mark.timeout(600), pytest.mark.xdist_group("builds")]

PAGE = {name: text for name, _, text in blocks_of("guides/builds.md") if name}
PULL = {"action": {"inject": "pull-fan"}, "expect": {"substrate": {"FAN1": "absent"}}}
PUT_BACK = {"action": {"undo": "last"}, "expect": {"substrate": {"FAN1": "reading"}}}


def scenario(*phases, rig=None, **keys):
    head = {"format": "faultwright/1", "substrate": "testbed", "rig": rig or {"tags": ["mtjade"]}}
    return json.dumps({**head, "phases": phases, **keys})


def build(file, version, size=1000):
    """Returns its digest."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data := f"{version}\n".encode() + random.Random(version).randbytes(size))
    return hashlib.sha256(data).hexdigest()


@contextmanager
def web_server(folder):
    """Python's own. `/bmc/moved/PATH` redirects to `/PATH`."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if not self.path.startswith("/bmc/moved/"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/bmc/moved"))
            return self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", asked=asked)
        finally:
            server.shutdown()


def test_the_builds_page_leads_from_an_image_to_a_verdict_on_its_commit(
    faultwright, receiver, tmp_path, monkeypatch
):
    require("curl")
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    put_on_path(faultwright, install_commands(tmp_path))
    faultwright.env["FORGE_TOKEN"] = "forge"
    digest, _ = build(Path("out/7.0.mtd"), "v7.0"), build(Path("out/7.1.mtd"), "v7.1-bad")
    shutil.copytree("out", tmp_path / "web/bmc")
    with (
        Sled(tmp_path, "sled-7") as one,
        Sled(tmp_path, "sled-8") as two,
        web_server(tmp_path / "web") as web,
    ):
        addresses = {
            "https://bmc-7.lab.example": one.url,
            "https://bmc-8.lab.example": two.url,
            "https://artifacts.lab.example": web.url,
            "https://forge.lab.example": receiver.url,
        }
        trial, _, good, bad, later = follow(faultwright, addresses, blocks_of("guides/builds.md"))
    print(trial, good, bad, later, sep="\n\n")
    assert digest[:12] in trial and "v7.0" in trial
    assert "2 passed" in good and "1 passed, 1 failed" in bad
    assert [each.message["state"] for each in receiver.received] == ["success", "failure"]
    assert "newly failing" in later.lower() and "7.0" in later and "v7.1-bad" in later
    assert "7.1" in Path("summary.md").read_text()
    assert "7.1" in {each.get("value") for each in ElementTree.parse("report.xml").iter("property")}
    assert [words[3] for words in one.actions() if words[0] == "flashed"].count("v7.0") == 1


class Rack:
    """A service, and a lab host for each of two sleds, with the inventory of docs/guides/builds.md."""

    def __init__(self, folder, stack):
        self.folder, self.faultwright = folder, stack.enter_context(Faultwright(folder))
        self.faultwright.env["PATH"] = f"{install_commands(folder)}:{self.faultwright.env['PATH']}"
        self.web = stack.enter_context(web_server(folder / "web"))
        self.sleds = {name: stack.enter_context(Sled(folder, name)) for name in ("sled-7", "sled-8")}
        self.service, self.workers = self.faultwright.up("--no-worker"), {}
        template = (
            PAGE["lab.toml"].partition("[rigs.")[0].replace("https://artifacts.lab.example", self.web.url)
        )
        for name, sled in self.sleds.items():
            rig = f'[rigs.{name}]\ntemplate = "sled"\ntarget = "{sled.url}"\n'
            (folder / f"{name}.toml").write_text(f'host = "host-of-{name}"\n{template}{rig}')
            self.start_worker(name)

    def start_worker(self, rig):
        home = {"FAULTWRIGHT_HOME": self.folder / f"host-of-{rig}"}
        self.workers[rig] = self.faultwright.worker(
            self.service, "--lab", self.folder / f"{rig}.toml", env=home
        )

    def restart_worker(self, rig):
        self.workers[rig].sigkill()
        self.start_worker(rig)

    def image(self, version, size=1000):
        digest = build(self.folder / f"web/bmc/{version}.mtd", version, size)
        return {"url": f"{self.web.url}/bmc/{version}.mtd", "sha256": digest, "build": version}

    def count(self, word, rig=None):
        sleds = [self.sleds[rig]] if rig else self.sleds.values()
        return sum(words[0] == word for sled in sleds for words in sled.actions())

    def command(self, *arguments):
        done = self.faultwright(*arguments, env={"FAULTWRIGHT_SERVER": self.service.url})
        assert done.returncode == 0, done.out + done.err
        return done.out + done.err


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    with ExitStack() as stack:
        yield Rack(tmp_path_factory.mktemp("rack"), stack)


def test_each_run_of_two_builds_tests_its_own_and_installs_at_most_once_though_workers_are_killed(rack):
    images = [rack.image(version, 64 * 2**20) for version in ("6.0", "7.0")]
    runs = [{"scenario": scenario(PULL, PUT_BACK, name=name)} for name in "abc"]
    stalls = {rig: rack.folder / f"{rig}.stall" for rig in rack.sleds}
    flashes, pulls = {rig: rack.count("flashing", rig) for rig in rack.sleds}, rack.count("off")
    for stall in stalls.values():
        stall.touch()
    suites = [
        rack.service.http.post("/v1/suites", json={"name": "smoke", "runs": runs, "image": image}).json()[
            "id"
        ]
        for image in images
    ]
    for rig, stall in stalls.items():
        wait_for(lambda rig=rig: rack.count("flashing", rig) > flashes[rig], f"the flash of {rig}")
        rack.restart_worker(rig)
        stall.unlink()
    wait_for(lambda: rack.count("off") > pulls, "a fault")
    rack.restart_worker("sled-7")
    wait_for(lambda: any(sled.version == "7.0" or sled.down for sled in rack.sleds.values()), "a boot")
    rack.restart_worker("sled-8")

    suites = [rack.service.http.get(f"/v1/suites/{each}", params={"wait": 110}).json() for each in suites]
    assert [suite["counts"] for suite in suites] == [{"passed": 3}] * 2, suites
    tested, installs = [], Counter()
    for sled in rack.sleds.values():
        holds = None
        for word, run, *flashed in sled.actions():
            installs[run] += word == "flashing"
            holds = holds if word == "off" else next(iter(flashed), None)
            tested += [(run, holds)] * (word == "off")
    for suite, image in zip(suites, images, strict=True):
        for run in suite["runs"]:
            assert [holds for each, holds in tested if each == run["id"]] == [image["sha256"]]
            assert run["image"] == {
                **image,
                "installed": bool(installs[run["id"]]),
                "version": image["build"],
            }
            assert installs[run["id"]] <= 1


def test_an_image_that_cannot_be_trusted_ends_its_run_with_the_reason_and_no_install(rack):
    image, web, flashes = rack.image("8.0"), rack.web, rack.count("flashing")
    for folder in ("other", "bmc-old"):
        build(rack.folder / f"web/{folder}/8.0.mtd", "8.0")
    cases = [
        ({"sha256": "f" * 64}, f"SHA-256 {image['sha256']}"),
        ({"url": f"{web.url}/other/8.0.mtd"}, "outside the rig's `provision.sources`"),
        ({"url": f"{web.url}/bmc/moved/other/8.0.mtd"}, "redirect"),
        ({"url": f"{web.url}/bmc-old/8.0.mtd"}, "outside the rig's `provision.sources`"),
    ]
    runs = [rack.service.submit(scenario(PULL), image=image | wrong) for wrong, _ in cases]
    for run, (_, cause) in zip(map(rack.service.finished, runs), cases, strict=True):
        print(run["reason"])
        assert (run["exit_code"], run["image"]["installed"], run["cleanup"]["quarantined"]) == (
            2,
            None,
            False,
        )
        assert cause in run["reason"]
    assert rack.count("flashing") == flashes and all(path.startswith("/bmc/") for path in web.asked)


def test_a_paused_soak_outlives_its_drained_host_and_an_edited_inventory(rack):
    cycle = {"repeat": 3, "action": {"manager_reset": {}}, "wait": "1s", "expect": PULL["expect"]}
    sled, inventory = rack.sleds["sled-7"], rack.folder / "sled-7.toml"
    pulls, resets = rack.count("off"), len(sled.log)
    run = rack.service.submit(scenario(PULL, cycle, PUT_BACK, rig="sled-7"), image=rack.image("9.0"))
    wait_for(lambda: len(sled.log) > resets, "the soak")
    rack.service.http.post(f"/v1/runs/{run}/pause").raise_for_status()
    rack.command("pause", run, "--for", "1h")
    rack.command("hosts", "drain", "host-of-sled-7")
    queued = rack.service.submit(scenario(PULL, rig="sled-7"))
    steps = rack.service.get(run)["progress"]
    rack.workers["sled-7"].terminate()
    assert rack.workers["sled-7"].wait(60) == 0
    inventory.write_text(inventory.read_text() + 'tags = ["mtjade", "rewired"]\nready_timeout = "5m"\n')
    rack.start_worker("sled-7")
    paused = rack.service.get(run)
    assert paused["paused"] and (paused["state"], paused["progress"]) == ("running", steps)
    assert sled.switchings(1)[-1] == "off"

    rack.command("unpause", run)
    finished = rack.service.finished(run)
    assert (finished["outcome"], finished["cleanup"]["state"]) == ("passed", "restored"), finished["reason"]
    assert (rack.count("off"), len(sled.log)) == (pulls + 1, resets + 3)
    wait_for(lambda: "drained" in (rack.service.get(queued)["waiting_for"] or ""), "the queued run's reason")
    assert "erasing sled-7" in rack.command("logs", run)
    rack.command("hosts", "undrain", "host-of-sled-7")
    assert rack.service.finished(queued)["outcome"] == "passed"
