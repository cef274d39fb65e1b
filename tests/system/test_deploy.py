"""The files of deploy/, each read by its own tool.

None of this needs a container engine or systemd running.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import psycopg
import pytest

from faultwright.config.settings import Settings
from faultwright.plugins.catalog import Catalog
from faultwright_cli import compose as cli_compose
from support import conda
from support.postgres import Postgres, binaries
from support.processes import COMMAND, ROOT
from support.programs import require

DEPLOY = ROOT / "deploy"
SECRETS = re.findall(r"^(\w+)=$", (DEPLOY / "env.example").read_text(), re.MULTILINE)
VALUES = {name: f"{number:064x}" for number, name in enumerate(SECRETS, 1)}


def run(*arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=200, **options)


def compose(folder, values):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    program = conda.installed("docker-compose") / "docker-compose"
    files = ("--file", DEPLOY / "compose.yaml", "--env-file", folder / ".env")
    return run(program, *files, "--profile=worker", "config", "--format=json", env={"HOME": str(folder)})


@pytest.mark.needs_server
def test_compose_pins_its_images_stays_on_loopback_and_gives_valid_settings(tmp_path):
    done = compose(tmp_path, VALUES)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"postgres", "temporal", "temporal-ui", "collector", "service", "worker"}
    for service in services.values():
        assert "build" in service or re.search(r":\d+\.\d+", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all(os.access(v["source"], os.R_OK) for v in service.get("volumes", ()) if v["type"] == "bind")
    for name in ("service", "worker"):
        ours = {key: value for key, value in services[name]["environment"].items() if "FAULTWRIGHT_" in key}
        Settings(**{key.removeprefix("FAULTWRIGHT_").lower(): value for key, value in ours.items()})
    assert not [value for value in VALUES.values() if value in json.dumps(services["worker"])]


@pytest.mark.needs_server
def test_compose_gives_viewers_a_temporal_ui_that_only_reads(tmp_path):
    services = json.loads(compose(tmp_path, VALUES).stdout)["services"]
    assert services["temporal-ui"]["environment"]["TEMPORAL_DISABLE_WRITE_ACTIONS"] == "true"
    assert services["service"]["environment"]["FAULTWRIGHT_TEMPORAL_UI_READ_ONLY"] == "true"


@pytest.mark.parametrize("name", SECRETS)
@pytest.mark.needs_server
def test_compose_has_no_default_for_a_secret(tmp_path, name):
    done = compose(tmp_path, VALUES | {name: ""})
    assert (done.returncode != 0, name in done.stderr) == (True, True)


@pytest.mark.needs_server
def test_the_database_that_compose_makes_can_be_migrated_and_is_closed_to_temporal(faultwright):
    with Postgres() as server:
        script = ("--set=ON_ERROR_STOP=1", "--file", DEPLOY / "databases.sql")
        made = run(binaries() / "psql", *script, server.url("postgres"), env=VALUES)
        assert made.returncode == 0, made.stderr
        ours, theirs = (
            f"postgresql://{user}:{VALUES[f'{user.upper()}_DB_PASSWORD']}@127.0.0.1:{server.port}/faultwright"
            for user in ("faultwright", "temporal")
        )
        assert "is at revision" in faultwright("migrate", env={"FAULTWRIGHT_DATABASE_URL": ours}).out
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(theirs)


@pytest.mark.parametrize(("unit", "exposure"), [("faultwright-serve@", 20), ("faultwright-worker", 30)])
def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path, unit, exposure):
    text = (DEPLOY / f"systemd/{unit}.service").read_text()
    copy = tmp_path / f"{unit.replace('@', '@8765')}.service"
    copy.write_text(text.replace("/opt/faultwright/bin/faultwright", COMMAND))
    verified = run(require("systemd-analyze"), "verify", copy)
    assert (verified.returncode, copy.name in verified.stderr) == (0, False), verified.stderr
    rated = run(require("systemd-analyze"), "security", "--offline=yes", f"--threshold={exposure}", copy)
    assert rated.returncode == 0, rated.stdout + rated.stderr


def test_the_worker_s_unit_spares_fault_commands_and_shares_the_lock_folder():
    unit = (DEPLOY / "systemd/faultwright-worker.service").read_text().splitlines()
    locks = Settings.model_fields["lock_dir"].default
    assert {"KillMode=process", "PrivateTmp=no", f"ReadWritePaths={locks}"} <= set(unit)
    assert f"d {locks} 0777" in (DEPLOY / "systemd/faultwright.tmpfiles").read_text()


def test_the_sample_inventory_loads():
    from faultwright_bmc import vertical

    inventory = cli_compose.load_inventory(DEPLOY / "lab.toml", Catalog.of(vertical))
    assert (inventory.host, list(inventory.rigs)) == ("lab-1", ["sled-7"])


@pytest.mark.needs_server
def test_the_image_s_installation_works_from_the_files_that_docker_is_given(tmp_path):
    source, dockerfile = tmp_path / "source", (DEPLOY / "Dockerfile").read_text()
    source.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    uv = ROOT / f".tools/uv-{re.search(r'uv==([0-9.]+)', dockerfile)[1]}/bin/uv"
    arguments = shlex.split(re.search(r"^RUN uv (.+)", dockerfile, re.MULTILINE)[1])
    env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "image"), "UV_PYTHON": sys.executable}
    done = run(uv, *arguments, "--no-compile-bytecode", cwd=source, env=env)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(source)
    migrated = run(tmp_path / "image/bin/faultwright", "migrate", env={"HOME": str(tmp_path)})
    assert migrated.returncode == 0, migrated.stderr
    assert not (tmp_path / "image/bin/pytest").exists()
