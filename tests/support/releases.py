"""Earlier releases of Faultwright, built from git history."""

import fcntl
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.processes import COMMAND, ROOT
from support.programs import require
from support.tools import tool

RELEASES = [
    "475ff1d",
]
"""The commit of each release that today's code must be able to take over from, oldest first."""

_SAY_ORIGIN = f"--plugin={Path(__file__).with_name('origin.py')}"


@dataclass(frozen=True)
class Build:
    """`program` is a value for `Faultwright.program`. `folders` hold the build's packages."""

    program: tuple[str, ...]
    folders: frozenset[Path]

    def check_runs_in(self, *processes):
        """Each process must have said that it takes its modules from this build, and from no other."""
        for process in processes:
            said = re.findall(r"^modules from (.*)", process.err, re.MULTILINE)
            assert set(map(Path, said)) == self.folders, process.err


CHECKOUT = Build(
    (COMMAND, _SAY_ORIGIN),
    frozenset(ROOT.resolve() / each for each in ("api", "migrations", "src", "workers")),
)


def install(commit, cache):
    """Build the commit's wheel and install it in the cache folder, once. Without the commit, the test skips.

    The release runs on this interpreter and its third-party packages, as before an upgrade in place.
    """
    git = [require("git"), "-C", ROOT]
    found = subprocess.run([*git, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True)
    if found.returncode:
        pytest.skip(f"release {commit} is not in this folder's git history. It needs a full `git clone`")
    folder = cache.resolve() / f"{commit}-{sys.implementation.cache_tag}"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(scratch := cache / "partial", ignore_errors=True)
            scratch.mkdir()
            source, built = scratch / f"faultwright-{commit}.tar.gz", scratch / "built"
            subprocess.run([*git, "archive", "--prefix=source/", "--output", source, commit], check=True)
            flags = ["--quiet", "--no-deps", "--compile-bytecode", "--python", sys.executable]
            subprocess.run(
                [tool("uv"), "pip", "install", *flags, "--target", built, source], check=True, timeout=240
            )
            built.rename(folder)
            shutil.rmtree(scratch)
    # Python looks on PYTHONPATH before it finds the checkout.
    program = ("env", f"PYTHONPATH={folder}", sys.executable, str(folder / "bin/faultwright"), _SAY_ORIGIN)
    return Build(program, frozenset([folder]))


def without_new_keys(now, before):
    """A later release may add keys to a document. It may not drop or change one."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: without_new_keys(value, before[key]) for key, value in now.items() if key in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(without_new_keys, now, before))
    return now
