"""qa-orchestrator's source distribution, which is fetched and not kept in the project."""

import fcntl
import subprocess

import pytest

from support.tools import tool

_NAME = "qa_orchestrator-0.3.4"
_REQUIREMENT = """qa-orchestrator==0.3.4 \\
    --hash=sha256:c2f22e629d7211167bc77d10f368c81d9cc4196a594c72c255cef18a1243e4eb
"""


@pytest.fixture(scope="session")
def peer_sdist(pytestconfig, needs_server):
    """The unpacked folder. It is downloaded once, into pytest's cache."""
    cache = pytestconfig.cache.mkdir("peer")
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / _NAME).exists():
            (cache / "requirements.txt").write_text(_REQUIREMENT)
            download = [
                "download",
                "--quiet",
                "--no-deps",
                "--no-binary=qa-orchestrator",
                "-r",
                "requirements.txt",
            ]
            subprocess.run([tool("pip"), *download], cwd=cache, check=True, timeout=240)
            (cache / "partial").mkdir(exist_ok=True)
            subprocess.run(["tar", "-xf", f"{_NAME}.tar.gz", "-C", "partial"], cwd=cache, check=True)
            (cache / "partial" / _NAME).rename(cache / _NAME)
    return cache / _NAME
