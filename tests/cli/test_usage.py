"""The commands that run nothing, and mistakes in calling any."""

import os
import re

import pytest
from typer.main import get_command

from faultwright import __version__
from faultwright_cli.main import app
from faultwright_cli.options import Plugins
from support.processes import ROOT

SCENARIO = ROOT / "src/faultwright_bmc/scenarios/sensor-removed.yaml"
COMMANDS = get_command(app).commands


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["list"], ["check", SCENARIO]], ids=str)
def test_light_commands_import_no_heavy_library(faultwright, arguments):
    done = faultwright(*arguments, env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = set(re.findall(r"\| +(\w+)", done.err))
    assert done.returncode == 0
    assert "typer" in imported
    assert not imported & {"temporalio", "sqlalchemy", "fastapi", "httpx"}
    assert not faultwright.home.exists()


def test_help_imports_no_pydantic(faultwright):
    """A subcommand's help does import it, because Typer uses it to convert the options."""
    done = faultwright("--help", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert (done.returncode, "typer" in done.err) == (0, True)
    assert "pydantic" not in done.err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_parameter_has_help(name):
    assert COMMANDS[name].help
    assert [each.name for each in COMMANDS[name].params if not each.help] == []


def test_version(faultwright):
    assert faultwright("--version").out == f"faultwright {__version__}\n"


def test_list_shows_installed_verticals_unless_told_not_to(faultwright):
    assert {"memory", "mock", "remove", "bmc-sensor-audit"} <= set(faultwright("list").out.split())
    assert "mock" not in faultwright("--no-entry-points", "list").out.split()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage:"),
        (["rnu"], "No such command"),
        (["run"], "Missing argument"),
        (["run", "--jsno", SCENARIO], "--json"),
        (["run", "missing.yaml"], "missing.yaml"),
        (["run", "--label", "nightly", SCENARIO], "KEY=VALUE"),
        (["run", "--label=a=1", "--label=a=2", SCENARIO], "given twice"),
        (["run", "--detach", SCENARIO], "--detach needs --server"),
        (["run", "--junit", "file/report.xml", SCENARIO], "cannot be written"),
        (["run", "--server", "nowhere", SCENARIO], "not a server's URL"),
        (["check", "empty"], "holds no .yaml or .yml file"),
        (["--plugin", "missing.py", "list"], "'missing.py' could not be loaded"),
        (["show", "abcdef"], "there is no run 'abcdef'"),
        (["runs", "--since", "lately"], "neither an ISO time nor an age"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_exits_2_with_its_cause(faultwright, tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    done = faultwright.forked(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.out + done.err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HOME", "file/home"),
        ("HOME", "file"),
        ("REFEREE_TIMEOUT", "soon"),
        pytest.param("DATABASE_URL", "mysql:", marks=pytest.mark.needs_server),
    ],
)
def test_a_bad_setting_exits_2_and_names_its_variable(faultwright, tmp_path, name, value):
    (tmp_path / "file").touch()
    done = faultwright("run", SCENARIO, cwd=tmp_path, env={f"FAULTWRIGHT_{name}": value})
    assert done.returncode == 2
    assert f"FAULTWRIGHT_{name}" in done.err


def test_a_closed_pipe_leaves_the_exit_code_alone(faultwright):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = faultwright("check", SCENARIO, stdout=closed)
    assert (done.returncode, done.err) == (0, "")


@pytest.mark.parametrize(
    ("value", "specs"),
    [
        ("a.py:b.py", ["a.py", "b.py"]),
        ("a.py, unknown,", ["a.py", "unknown"]),
        ("a.py:json", ["a.py", "json"]),
        ("a.py:second:b.py", ["a.py:second", "b.py"]),
        ("my.package:second,b.py", ["my.package:second", "b.py"]),
    ],
)
def test_plugins_are_separated_by_commas_or_colons(monkeypatch, value, specs):
    monkeypatch.setenv("FAULTWRIGHT_PLUGINS", value)
    assert Plugins(("given.py",)).specs() == [*specs, "given.py"]
