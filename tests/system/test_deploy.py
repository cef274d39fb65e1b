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
from pathlib import Path

import psycopg
import pytest

from faultwright.config.settings import Settings
from faultwright.plugins.catalog import Catalog
from faultwright_cli import compose as cli_compose
from support import conda
from support.cluster import Temporal
from support.postgres import Postgres, binaries
from support.processes import COMMAND, ROOT
from support.programs import require

DEPLOY = ROOT / "deploy"
SECRETS = re.findall(r"^(\w+)=$", (DEPLOY / "env.example").read_text(), re.MULTILINE)
VALUES = {name: f"{number:064x}" for number, name in enumerate(SECRETS, 1)}
JOBS = {"temporal-schema", "temporal-namespace"}


def run(*arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=200, **options)


def compose(folder, values):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    program = conda.installed("docker-compose") / "docker-compose"
    files = ("--file", DEPLOY / "compose.yaml", "--env-file", folder / ".env")
    return run(program, *files, "--profile=worker", "config", "--format=json", env={"HOME": str(folder)})


@pytest.fixture(scope="module")
def services(needs_server, tmp_path_factory):
    done = compose(tmp_path_factory.mktemp("compose"), VALUES)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def mounted(service, path):
    """The file of the checkout that the service's container has at `path`."""
    [volume] = service["volumes"]
    return Path(volume["source"]) / Path(path).relative_to(volume["target"])


def run_job(job, programs, **changed):
    """Run the job's command outside a container, with the folder `programs` first on PATH."""
    shell, script = job["command"]
    env = job["environment"] | {"PATH": f"{programs}{os.pathsep}{os.defpath}"} | changed
    return run(shell, mounted(job, script), env=env)


def test_compose_pins_its_images_stays_on_loopback_and_gives_valid_settings(services):
    assert set(services) == {"postgres", "temporal", "temporal-ui", "collector", "service", "worker", *JOBS}
    for service in services.values():
        assert "build" in service or re.search(r":\d+\.\d+", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all(os.access(v["source"], os.R_OK) for v in service.get("volumes", ()) if v["type"] == "bind")
    for name in ("service", "worker"):
        ours = {key: value for key, value in services[name]["environment"].items() if "FAULTWRIGHT_" in key}
        Settings(**{key.removeprefix("FAULTWRIGHT_").lower(): value for key, value in ours.items()})
    assert not [value for value in VALUES.values() if value in json.dumps(services["worker"])]


def test_compose_gives_viewers_a_temporal_ui_that_only_reads(services):
    assert services["temporal-ui"]["environment"]["TEMPORAL_DISABLE_WRITE_ACTIONS"] == "true"
    assert services["service"]["environment"]["FAULTWRIGHT_TEMPORAL_UI_READ_ONLY"] == "true"


def test_a_service_waits_for_each_job_so_that_up_wait_accepts_its_exit(services):
    assert {name for name, each in services.items() if each["restart"] == "no"} == JOBS
    for name, job in [("temporal", "temporal-schema"), ("service", "temporal-namespace")]:
        assert services[name]["depends_on"][job]["condition"] == "service_completed_successfully"
        assert "profiles" not in services[name]


def test_temporal_can_take_over_the_databases_of_the_released_compose_file(services):
    """That file ran Temporal 1.29 with 4 shards, and Temporal cannot skip a minor version."""
    server = services["temporal"]
    version = server["image"].removeprefix("temporalio/server:")
    assert (version.rpartition(".")[0], server["environment"]["NUM_HISTORY_SHARDS"]) == ("1.30", "4")
    assert {services[job]["image"] for job in JOBS} == {f"temporalio/admin-tools:{version}"}


def test_temporal_has_the_dynamic_configuration_file_that_it_needs_to_start(services):
    server = services["temporal"]
    assert mounted(server, server["environment"]["DYNAMIC_CONFIG_FILE_PATH"]).is_file()


def test_the_schema_job_migrates_both_databases_and_stops_at_a_failure(services, tmp_path):
    """Neither Debian nor conda-forge has temporal-sql-tool, so a stand-in prints what it is asked."""
    (tool := tmp_path / "temporal-sql-tool").write_text('#!/bin/sh\necho "$2 $3"; test "$3" != "$FAILING"\n')
    tool.chmod(0o755)
    databases = re.findall(r"DATABASE (\w+) OWNER temporal", (DEPLOY / "databases.sql").read_text())
    calls = [f"{name} {command}" for name in databases for command in ("setup-schema", "update-schema")]
    done = run_job(services["temporal-schema"], tmp_path)
    assert (done.returncode, done.stdout.splitlines()) == (0, calls)
    failed = run_job(services["temporal-schema"], tmp_path, FAILING="update-schema")
    assert (failed.returncode, failed.stdout.splitlines()) == (1, calls[:2])


def test_the_namespace_job_creates_the_service_s_namespace_and_then_leaves_it_alone(services, tmp_path):
    namespace = services["service"]["environment"]["FAULTWRIGHT_TEMPORAL_NAMESPACE"]
    with Temporal(tmp_path / "server") as temporal:
        (tmp_path / "temporal").symlink_to(temporal.binary)
        describe = ("operator", "namespace", "describe", "--address", temporal.address, "-n", namespace)
        seen = [run(temporal.binary, *describe)]
        for _ in range(2):
            job = services["temporal-namespace"]
            done = run_job(job, tmp_path, TEMPORAL_ADDRESS=temporal.address, HOME=str(tmp_path))
            assert done.returncode == 0, done.stderr
            seen.append(run(temporal.binary, *describe))
    assert [each.returncode for each in seen] == [1, 0, 0]
    assert (seen[2].stdout, done.stderr) == (seen[1].stdout, "")


def test_the_namespace_job_gives_up_if_temporal_never_answers(services, tmp_path):
    for name, target in [("temporal", "false"), ("sleep", "true")]:
        (tmp_path / name).symlink_to(shutil.which(target))
    done = run_job(services["temporal-namespace"], tmp_path)
    assert (done.returncode, "docker compose logs temporal" in done.stderr) == (1, True)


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
