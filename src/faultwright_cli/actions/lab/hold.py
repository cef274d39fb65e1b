"""Runs a command while a rig is held."""

import os
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from faultwright.errors import Conflict, FaultwrightError, explain
from faultwright.protocol.rig_service import RigService
from faultwright.records.lab import HOLD_VARIABLE, RIG_VARIABLE, Hold, Rig, hold_ids
from faultwright.wording import listing
from faultwright_cli.actions.lab.held_command import HeldCommand
from faultwright_cli.actions.lab.hold_wait import PAUSE, Claim, Patience, run_ahead
from faultwright_cli.output import terminal


def run_holding(
    rigs: RigService,
    server: str | None,
    command: list[str],
    *,
    rig: str | None,
    tags: Sequence[str],
    seconds: float,
    wait: float,
) -> int:
    """This process keeps renewing the hold, which lapses only if it dies or cannot reach the service."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _give_up)
    outer, patience = hold_ids(os.environ.get(HOLD_VARIABLE)), Patience(wait)
    variables = {"FAULTWRIGHT_SERVER": server} if server else {}
    for each in rigs.rigs():
        if tags and each.name == command[0] and not shutil.which(command[0]):
            raise FaultwrightError(f"give either the rig {each.name!r} or --tag, not both")
        asked_for = set(tags) <= set(each.tags) if tags else each.name == rig
        if asked_for and (hold := each.hold) and hold.id in outer and not hold.ended_at:
            return _run_under_outer_hold(rigs, each.name, hold, patience, command, variables)
    claim = Claim.make(rigs, seconds, rig, tags, outer)
    try:
        rig = claim.wait(patience)
        if tags:
            terminal.err(f"Holding rig {rig}")
        if (found := _find(rigs, rig)) and found.state == "quarantined":
            why = found.quarantine or f"it {found.elsewhere[0]}"
            terminal.err(f"Rig {rig} is quarantined ({why}). No run starts on it until it is released")
        variables |= {HOLD_VARIABLE: ",".join([*outer, claim.hold.id]), RIG_VARIABLE: rig}
        started = HeldCommand(command, variables)
    except BaseException:
        claim.end()
        raise
    # After an error from here on the command may still be running, so the hold is left to lapse.
    status = _outlast(started, rig, claim.renew, min(seconds / 4, 30))
    claim.end()
    with suppress(Exception):  # No trouble with this notice may change the command's exit code.
        if (found := _find(rigs, rig)) and found.hold and found.hold.id == claim.hold.id and found.hold_runs:
            terminal.err(f"Rig {rig} stays held until these runs have ended: {listing(found.hold_runs)}")
    return status


def _run_under_outer_hold(
    rigs: RigService, rig: str, hold: Hold, patience: Patience, command: list[str], variables: dict[str, str]
) -> int:
    """The outer `hold` renews and ends it. This one only waits its turn, and notices a loss."""

    def still_held() -> Rig | None:
        found = _find(rigs, rig)
        if found and not (found.hold and found.hold.id == hold.id):
            raise Conflict(f"the hold on rig {rig!r} has lapsed or was released")
        return found

    while (found := still_held()) and (obstacle := run_ahead(found)):
        patience.wait_for(obstacle)
    return _outlast(HeldCommand(command, {**variables, RIG_VARIABLE: rig}), rig, still_held, 30)


def _outlast(command: HeldCommand, rig: str, renew: Callable[[], object], every: float) -> int:
    """Renew until the command's last process has ended, and once more then. Returns the exit code."""
    lost = told = ended = False
    trouble = None
    began = renewed = time.monotonic()
    while not ended:
        time.sleep(min((time.monotonic() - began) / 4, PAUSE))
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
