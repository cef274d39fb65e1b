"""Runs a command while a rig is held."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from faultwright.errors import Conflict, FaultwrightError, explain
from faultwright.protocol.rig_service import RigService
from faultwright.records.lab import HOLD_VARIABLE, Hold, Rig, hold_ids
from faultwright.wording import listing
from faultwright_cli.actions.held_command import HeldCommand
from faultwright_cli.output import terminal

_PAUSE = 0.25


def run_holding(rigs: RigService, server: str | None, rig: str, seconds: float, command: list[str]) -> int:
    """This process keeps renewing the hold, which lapses only if it dies or cannot reach the service."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _give_up)
    outer = hold_ids(os.environ.get(HOLD_VARIABLE))
    variables = {"FAULTWRIGHT_SERVER": server} if server else {}
    if (found := _find(rigs, rig)) and found.hold and found.hold.id in outer:
        return _run_under_outer_hold(rigs, found, found.hold, command, variables)
    hold = rigs.hold(rig, seconds, within=outer)
    try:
        told = set()
        while not hold.granted:
            if (obstacle := hold.waiting_for or f"the run that has rig {rig}") not in told:
                told.add(obstacle)
                terminal.err(f"Waiting for {obstacle}")
            time.sleep(_PAUSE)
            hold = rigs.hold(rig, seconds, hold.id)
        if (found := _find(rigs, rig)) and found.state == "quarantined":
            why = found.quarantine or f"it {found.elsewhere[0]}"
            terminal.err(f"Rig {rig} is quarantined ({why}). No run starts on it until it is released")
        started = HeldCommand(command, {**variables, HOLD_VARIABLE: ",".join([*outer, hold.id])})
    except BaseException:
        _end(rigs, rig, hold)
        raise
    # After an error from here on the command may still be running, so the hold is left to lapse.
    status = _outlast(started, rig, lambda: rigs.hold(rig, seconds, hold.id), min(seconds / 4, 30))
    _end(rigs, rig, hold)
    return status


def _run_under_outer_hold(
    rigs: RigService, rig: Rig, hold: Hold, command: list[str], variables: dict[str, str]
) -> int:
    """The outer `hold` renews and ends it. This one only waits its turn, and notices a loss."""

    def still_held() -> Rig | None:
        found = _find(rigs, rig.name)
        if found and not (found.hold and found.hold.id == hold.id):
            raise Conflict(f"the hold on rig {rig.name!r} has lapsed or was released")
        return found

    if rig.run:
        terminal.err(f"Waiting for the run that has rig {rig.name}")
    while (found := still_held()) and found.run:
        time.sleep(_PAUSE)
    return _outlast(HeldCommand(command, variables), rig.name, still_held, 30)


def _outlast(command: HeldCommand, rig: str, renew: Callable[[], object], every: float) -> int:
    """Renew until the command's last process has ended, and once more then. Returns the exit code."""
    lost = told = ended = False
    trouble = None
    began = renewed = time.monotonic()
    while not ended:
        time.sleep(min((time.monotonic() - began) / 4, _PAUSE))
        ended = command.has_ended()
        if command.exit_code is not None and not (ended or told) and (left := _names(command.left_behind())):
            told = True
            terminal.err(f"Rig {rig} stays held until these processes of the command have ended: {left}")
        if not lost and (ended or time.monotonic() - renewed >= every):
            renewed = time.monotonic()
            try:
                renew()
            except Conflict as error:
                lost = True
                terminal.err(f"faultwright: {error}")
            except Exception as error:
                # A gateway may answer anything while the service restarts.
                if trouble != (trouble := explain(error)):
                    terminal.err(f"The hold on rig {rig} was not renewed, and that is tried again: {trouble}")
    return 2 if lost or command.exit_code is None or command.exit_code < 0 else command.exit_code


def _end(rigs: RigService, rig: str, hold: Hold) -> None:
    try:
        rigs.end_hold(rig, hold.id)
    except FaultwrightError as error:
        raise FaultwrightError(
            f"{error}. The hold was not ended, and will lapse. To end it: faultwright rigs release {rig}"
        ) from error


def _find(rigs: RigService, name: str) -> Rig | None:
    return next((each for each in rigs.rigs() if each.name == name), None)


def _names(processes: set[psutil.Process]) -> str:
    names = []
    for process in sorted(processes, key=lambda each: each.pid):
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                names.append(f"{process.name()} ({process.pid})")
    return listing(names)


def _give_up(*_: object) -> None:
    raise FaultwrightError("stopped before the command had started")
