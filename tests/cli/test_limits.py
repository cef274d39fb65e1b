"""Every command that reads a scenario's files refuses the same ones, before it reads them."""

import json
import os

import pytest

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk

BOARD = json.dumps({"Exposes": [{"Name": "INLET", "Type": "TMP75"}]})
ANCHORED = """
name = "anchored"
executable = "true"
anchors = "anchors.yaml"
capture.arguments = ["{address}", "{out}"]
judge.all.arguments = ["{capture}"]
report = {findings = "found", subject = "name", text = "why"}
"""


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "board.json").write_text(BOARD)
    (folder / "full").mkdir()
    for number in range(4999):
        os.link(folder / "board.json", folder / f"full/{number}.json")
    (folder / "mockup/Chassis").mkdir(parents=True)
    for name in ("huge.json", "mockup/Chassis/index.json"):
        sparse(folder / name, (32 << 20) + 1)
    sparse(folder / "largest.json", 32 << 20)
    os.mkfifo(folder / "pipe.json")
    return folder


def scenario(folder, **keys):
    head = {"format": "faultwright/1", "substrate": "mock", "referee": "bmc-sensor-audit", "mode": "coverage"}
    body = {
        "config": "board.json",
        "setup": {"entities": ["INLET"]},
        "phases": [{"expect": {"referee": {"exit": 0}}}],
    }
    (folder / "s.yaml").write_text(json.dumps({**head, **body, **keys}))
    return folder / "s.yaml"


@pytest.mark.parametrize("command", ["check", "lint", "run", "schedule add n --every 1h", "scaffold"])
def test_every_command_refuses_a_config_that_is_too_large(faultwright, folder, command):
    given = ["--config", "huge.json"] if command == "scaffold" else [scenario(folder, config="huge.json")]
    done = faultwright(*command.split(), *given, cwd=folder)
    assert done.returncode == (1 if command == "lint" else 2)
    assert "'huge.json' is larger than the limit of 32 MiB" in " ".join((done.out + done.err).split())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"config": ["full", "board.json"]}, "'board.json' brings more than the limit of 5,000 files"),
        ({"setup": {"mockup": "mockup"}}, "'mockup/Chassis/index.json' is larger than the limit of 32 MiB"),
        ({"gate": {"config": "huge.json", "fault": {"remove": "INLET"}}}, "'huge.json' is larger"),
        ({"referee": {"name": "bmc-sensor-audit", "options": {"declarations": "huge.json"}}}, "is larger"),
        ({"config": "pipe.json"}, "is not a regular file"),
        ({"config": "/dev/zero"}, "is not a regular file"),
    ],
)
def test_the_limits_hold_for_every_file_that_a_scenario_names(folder, keys, cause):
    with pytest.raises(FaultwrightError, match=rf"s\.yaml:1:\d+: .*{cause}"):
        OnDisk(scenario(folder, **keys)).plan(Catalog.load())


def test_the_limits_hold_for_the_files_of_a_referees_own_anchors(folder):
    (folder / "anchored.toml").write_text(ANCHORED)
    (folder / "anchors.yaml").write_text("{config: huge.json, fault: {remove: INLET}}")
    path = scenario(folder, referee="anchored", mode="all", gate=True)
    with pytest.raises(FaultwrightError, match=r"anchors\.yaml:1:\d+: 'huge.json' is larger"):
        OnDisk(path).plan(Catalog.load([str(folder / "anchored.toml")]))


@pytest.mark.parametrize(("config", "files"), [(["full", "full/1.json"], 4999), ("largest.json", 1)])
def test_files_at_a_limit_are_bundled(folder, config, files):
    source = OnDisk(scenario(folder, config=config))
    source.plan(Catalog.load())
    assert len(source.bundle().files) == files + 1


@pytest.mark.parametrize("tier", ["mock", "of-another-host"])
def test_files_that_no_request_could_hold_are_refused_for_a_service(folder, tier):
    path = scenario(folder, config=["largest.json", "board.json"], substrate=tier)
    with pytest.raises(FaultwrightError, match="limit of 32 MiB in all"):
        OnDisk(path).for_service(Catalog.load())


def test_files_that_a_local_run_could_not_hold_are_refused_unread(folder):
    (folder / "heavy").mkdir()
    for number in range(9):
        os.link(folder / "largest.json", folder / f"heavy/{number}.json")
    with pytest.raises(FaultwrightError, match="limit of 256 MiB in all"):
        OnDisk(scenario(folder, config="heavy")).plan(Catalog.load())
