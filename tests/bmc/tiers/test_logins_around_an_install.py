"""Whole runs with an image on a BMC that needs a password. Time is simulated."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import replace

import pytest

from faultwright.records.events import RunImage
from faultwright_bmc.redfish.remote.accounts import password
from support.bmc import PASSWORD, Bmc
from support.clocks import SimulatedClock
from support.walker import Walk, open_host

SCENARIO = {
    "format": "faultwright/1",
    "substrate": "testbed",
    "phases": [{"expect": {"substrate": {"INLET": "reading"}}}],
}


class LoginsOnly(Bmc):
    """From its first request after the flash, it takes another password for `boots_for` seconds."""

    def __init__(self, flashed, clock):
        super().__init__("login")
        self.flashed, self.clock, self.booted, self.boots_for, self.basic_tries = flashed, clock, None, 0, 0

    def answer(self, method, target, headers, body):
        self.basic_tries += "Authorization" in headers
        if self.flashed.exists():
            self.booted = self.clock.elapsed if self.booted is None else self.booted
            self.password = PASSWORD if self.clock.elapsed >= self.booted + self.boots_for else "none yet"
        return super().answer(method, target, headers, body)


@pytest.fixture
def bmc(tmp_path, monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    monkeypatch.setattr(password, "time", clock := SimulatedClock())
    with LoginsOnly(tmp_path / "flashed", clock) as serving:
        yield serving


@pytest.fixture
def run(bmc, tmp_path):
    (file := tmp_path / "image").write_bytes(b"7.0")
    image = RunImage(url=file.as_uri(), sha256=hashlib.sha256(b"7.0").hexdigest())
    provision = """[rigs.sled.provision]
        install = ["cp", "{image}", "flashed"]
        probe = ["sh", "-c", "test -e flashed", "{image}"]
        settle = "500ms"
    """
    with ExitStack() as stack:
        host = stack.enter_context(
            open_host(tmp_path, inventory=bmc.inventory(tmp_path, provision), installed=True)
        )
        host = replace(host, clock=bmc.clock)
        yield lambda: Walk.of(host, json.dumps(SCENARIO), {}, rig="sled", image=image).finish()


def test_a_bmc_that_refuses_the_password_as_it_boots_gets_its_second_try_later(bmc, run):
    bmc.boots_for = 5
    assert (run().outcome, bmc.refusals, bmc.basic_tries, bmc.logins) == ("passed", 1, 1, {})


def test_a_wrong_password_is_tried_twice_on_a_rig_that_holds_the_image(bmc, run):
    bmc.flashed.touch()
    bmc.boots_for = 10**6
    ended = run()
    assert (ended.outcome, ended.cleanup.quarantined, bmc.refusals) == ("incomplete", False, 2)


def test_the_new_image_may_take_a_password_that_the_old_one_refused(bmc, run):
    bmc.password = "the factory's"
    assert (run().outcome, bmc.refusals) == ("passed", 2)


def test_no_image_is_installed_by_a_host_that_lacks_the_password(bmc, run, monkeypatch):
    monkeypatch.delenv("SLED_PASSWORD")
    ended = run()
    assert "SLED_PASSWORD" in ended.reason and not (bmc.flashed.exists() or ended.cleanup.quarantined)
