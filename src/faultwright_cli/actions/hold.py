"""Runs a command while a rig is held."""

import os
import signal
import subprocess
import time
from contextlib import suppress

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.service import RigService
from faultwright_cli.output import terminal


def run_holding(rigs: RigService, server: str | None, rig: str, seconds: float, command: list[str]) -> int:
    """This process keeps renewing the hold, which expires only if it dies or cannot reach the service."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _give_up)
    hold = rigs.hold(rig, seconds)
    try:
        if not hold.granted:
            terminal.err(f"Waiting for the run that has rig {rig}")
        while not hold.granted:
            time.sleep(0.25)
            hold = rigs.hold(rig, seconds, hold.id)
        if why := next(each.quarantine for each in rigs.rigs() if each.name == rig):
            terminal.err(f"Rig {rig} is quarantined ({why}). No run starts on it until it is released")
        variables = {"FAULTWRIGHT_HOLD": hold.id, **({"FAULTWRIGHT_SERVER": server} if server else {})}
        try:
            process = subprocess.Popen(command, env={**os.environ, **variables})
        except OSError as error:
            raise FaultwrightError(f"{command[0]!r} cannot be run: {error.strerror}") from error
        # The rig stays held until the command has ended: it may be half-way through a flash.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGHUP, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        lost = False
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(seconds / 4, 30))
            try:
                if not lost:
                    rigs.hold(rig, seconds, hold.id)
            except Unavailable:
                continue
            except FaultwrightError as error:
                lost = True
                terminal.err(f"faultwright: {error}. Other runs may now start on it")
        return 2 if lost or process.returncode < 0 else process.returncode
    finally:
        rigs.end_hold(rig, hold.id)


def _give_up(*_: object) -> None:
    raise FaultwrightError("stopped before the command had started")
