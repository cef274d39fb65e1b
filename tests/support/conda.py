"""Programs that tests need, installed once from conda-forge into the user's cache."""

import asyncio
import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from support.servers import check_marked


def program(name, package=None):
    """The one on PATH, else conda-forge's."""
    check_marked(name)
    return Path(shutil.which(name) or installed(package or name) / name)


def installed(package, cache=None):
    """The package's `bin` folder. Several processes may ask at once."""
    check_marked(f"a download of {package}")
    cache = (cache or user_cache_path("faultwright")) / "test-tools"
    prefix = cache / f"{package}-{os.uname().machine}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{prefix.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with ThreadPoolExecutor(1) as pool:  # The caller's thread may already run an event loop.
                pool.submit(asyncio.run, _install(package, prefix, cache)).result()
            (prefix / ".complete").touch()
    return prefix / "bin"


async def _install(package, prefix, cache):
    from rattler import Channel, ChannelConfig, Gateway, VirtualPackage, install, solve

    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = Channel("conda-forge", ChannelConfig(mirror.rstrip("/") + "/") if mirror else None)
    gateway = Gateway(cache_dir=cache / "index")
    records = await solve([channel], [package], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)
