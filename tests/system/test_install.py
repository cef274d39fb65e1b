"""Installed outside the checkout, with no extra, `faultwright demo` passes."""

import shutil
import subprocess
import sys

import pytest

from support.processes import ROOT
from support.programs import require
from support.tools import tool

pytestmark = pytest.mark.needs_server


def call(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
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


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_passes(faultwright, tmp_path, source):
    uv, venv, locked = tool("uv"), tmp_path / "venv", tmp_path / "locked.txt"
    locked.write_text(call(uv, "export", "--frozen", "--no-hashes", "--no-emit-project", cwd=ROOT))
    call(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    install = ["pip", "install", "--compile-bytecode", "--python", venv, "--constraint", locked]
    call(uv, *install, source(tmp_path / "source"), cwd=tmp_path)

    said = call(venv / "bin/faultwright", "demo", cwd=tmp_path, env=faultwright.env)
    assert "run.finished, signature verified: passed" in said
    assert "own count: 1" in said
