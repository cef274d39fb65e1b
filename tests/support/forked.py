"""Runs a Python command's `main` in a new process that is forked from one which has already imported it.

Starting the interpreter is most of the cost of a short command. Use this for tables of such commands. A
test of what a command imports, or of a variable that Python reads at its start, needs a fresh process.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FAULTWRIGHT, SENSOR_AUDIT = "faultwright_cli.main", "bmc_sensor_audit.cli"
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        FAULTWRIGHT,
        SENSOR_AUDIT,
        "faultwright_cli.actions.run",
        "faultwright.service.suites",
        "faultwright_bmc",
        "faultwright_bridge",
        "faultwright_host",
    ]
)


@dataclass(frozen=True)
class Ended:
    returncode: int
    out: str
    err: str


def run(module, arguments, *, env, cwd=None, timeout=240):
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, "out"), Path(folder, "err")]
        given = (module, [*map(str, arguments)], dict(env), cwd or Path.cwd(), logs)
        process = _CONTEXT.Process(target=_main, args=given)
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"{module} did not end within {timeout} s"
        finally:
            process.kill()
        return Ended(process.exitcode, *(log.read_text() for log in logs))


def _main(module, arguments, env, cwd, logs):
    for descriptor, log in enumerate(logs, 1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = [module, *arguments]
    sys.exit(importlib.import_module(module).main())
