"""Finds the `temporal` program, and installs it into the user's cache when the machine has none."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from platformdirs import user_cache_path

from faultwright.errors import FaultwrightError, explain

VERSION = "1.7.0"


def find_temporal(configured: Path | None) -> Path:
    """The configured program, else the one on PATH, else the cached one, which is installed once.

    It may block for a download, and reports that on standard error.
    """
    if configured is not None:
        return _checked(configured)
    if on_path := shutil.which("temporal"):
        return Path(on_path).absolute()
    cached = user_cache_path("faultwright") / f"temporal-{VERSION}-{os.uname().machine}" / "temporal"
    if not os.access(cached, os.X_OK):
        try:
            _install(cached)
        except OSError as error:
            raise FaultwrightError(
                f"the Temporal server could not be installed in {cached.parent}: {explain(error)}. "
                "Set XDG_CACHE_HOME to a writable folder with 700 MB free, "
                "or FAULTWRIGHT_TEMPORAL_BIN to a `temporal` program"
            ) from error
    return cached


def _checked(configured: Path) -> Path:
    path = os.path.expanduser(configured)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if found := shutil.which(Path(path).absolute()) or shutil.which(path):
        return Path(found).absolute()
    problem = "is not an executable file" if os.path.lexists(path) else "does not exist"
    raise FaultwrightError(
        f"FAULTWRIGHT_TEMPORAL_BIN: {path} {problem}. "
        "Set it to the `temporal` program, or unset it to have one installed"
    )


def _install(target: Path) -> None:
    """Install the program atomically, under a lock that the kernel frees if this process is killed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with (target.parent / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another process to install the Temporal server", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if os.access(target, os.X_OK):
            return
        from faultwright_cli.temporal.download import download

        scratch = target.parent / "partial"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            staged = download(VERSION, scratch)
            with staged.open("rb") as program:
                os.fsync(program.fileno())
            staged.chmod(0o755)
            staged.replace(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
