"""Installed outside the checkout, with no extra, `faultwright demo` passes."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from support.processes import ROOT
from support.programs import require
from support.tools import tool

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group(__name__)]


def call(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(tool("uv"), "build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, less what git ignores."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    shutil.copy(ROOT / ".gitignore", folder)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message=all"]):
        call(require("git"), *settings, *step, cwd=folder)
    return f"git+{folder.as_uri()}"


def test_the_demo_passes(faultwright, tmp_path, wheel):
    uv, venv, locked = tool("uv"), tmp_path / "venv", tmp_path / "locked.txt"
    locked.write_text(call(uv, "export", "--frozen", "--no-hashes", "--no-emit-project", cwd=ROOT))
    call(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    call(uv, "pip", "install", "--python", venv, "--constraint", locked, wheel, cwd=tmp_path)

    # The demo starts Python several times. With bytecode allowed, each module is compiled only once.
    env = faultwright.env | {"PYTHONDONTWRITEBYTECODE": ""}
    said = call(venv / "bin/faultwright", "demo", cwd=tmp_path, env=env)
    assert "run.finished, signature verified: passed" in said
    assert "own count: 1" in said


def test_a_git_url_installs_the_same_files_and_requirements_as_the_wheel(tmp_path, wheel):
    source, target = git_url(tmp_path / "source"), tmp_path / "target"
    call(tool("uv"), "pip", "install", "--no-deps", "--python", sys.executable, "--target", target, source)
    with zipfile.ZipFile(wheel) as archive:
        # The installer writes its own RECORD.
        files = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/RECORD")}
    assert "faultwright_cli/main.py" in files
    assert [name for name, data in files.items() if (target / name).read_bytes() != data] == []
