"""Runs the `health` command of each idle rig that has `health_every`."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from faultwright.errors import FaultwrightError, explain
from faultwright.protocol.hosts import SickRig, Welcome
from faultwright.system import files
from faultwright.system.evidence import digest_of
from faultwright.wording import clip
from faultwright_worker.lab.host.equipment import Equipment
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.rig_commands import command_variables
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, Unfinished, last_words
from faultwright_worker.lab.processes.supervised import SupervisedCommands

_log = logging.getLogger(__name__)

SECOND_LOOK = 10
"""Seconds from a first failure to the check that confirms it, unless `health_every` is shorter."""
MOST_AT_ONCE = 16


class _NoResult(Exception):
    """The check says nothing of the rig's health: someone else has the rig, or the command was killed."""


@dataclass
class _IdleRig:
    """It is replaced when its stamp or its table changes, so a check in hand then counts for nothing."""

    rig: LabRig
    stamp: str | None
    """None while the service does not call it idle."""
    due: float
    failed_once: bool = False
    report: SickRig | None = None


class HealthChecks:
    def __init__(self) -> None:
        self._rigs: dict[str, _IdleRig] = {}
        self._threads: dict[str, threading.Thread] = {}

    @property
    def in_hand(self) -> list[str]:
        """The rigs that are being checked."""
        return [name for name, thread in self._threads.items() if thread.is_alive()]

    def sick(self) -> list[SickRig]:
        """Each is reported until the service gives its rig another stamp, as the quarantine does."""
        return [each.report for each in self._rigs.values() if each.report]

    def start_due(self, host: LabHost, welcome: Welcome) -> None:
        """Call it with each new `Welcome`, so that no check starts on old news."""
        now = host.clock.monotonic()
        self._rigs = {
            name: self._tracked(rig, welcome.idle.get(name), now)
            for name, rig in host.inventory.rigs.items()
            if rig.entry.health_every
        }
        busy = self.in_hand
        due = [
            each
            for name, each in self._rigs.items()
            if each.stamp and each.due <= now and not (each.report or name in busy)
        ]
        for each in sorted(due, key=lambda each: each.due)[: MOST_AT_ONCE - len(busy)]:
            thread = threading.Thread(target=_check, args=(host, each, welcome), name="health", daemon=True)
            self._threads[each.rig.name] = thread
            thread.start()

    def _tracked(self, rig: LabRig, stamp: str | None, now: float) -> _IdleRig:
        known = self._rigs.get(rig.name)
        if known is None or known.rig != rig:
            return _IdleRig(rig, stamp, now)
        return known if known.stamp == stamp else _IdleRig(rig, stamp, now + (rig.entry.health_every or 0))


def _check(host: LabHost, idle: _IdleRig, welcome: Welcome) -> None:
    rig, wait = idle.rig, idle.rig.entry.health_every or 0
    try:
        with _unused(host, rig, welcome) as locks:
            failure = _failure(host, rig, locks)
    except _NoResult:
        idle.failed_once, wait = False, min(wait, SECOND_LOOK)
    except (FaultwrightError, OSError) as error:
        _log.warning("The health of rig %r could not be checked: %s", rig.name, explain(error))
    else:
        if failure and idle.failed_once and idle.stamp:
            _log.warning("Rig %r has failed its health check again: %s", rig.name, failure)
            idle.report = SickRig(rig=rig.name, stamp=idle.stamp, reason=clip(failure, 2000))
        elif failure:
            _log.warning("Rig %r has failed a health check, and gets one more: %s", rig.name, failure)
            wait = min(wait, SECOND_LOOK)
        idle.failed_once = bool(failure)
    idle.due = host.clock.monotonic() + wait


@contextmanager
def _unused(host: LabHost, rig: LabRig, welcome: Welcome) -> Iterator[list[int]]:
    """Gives the descriptors of the rig's locks. Runs and holds of every database wait for those."""
    equipment = host.equipment(rig.equipment)

    def require_unused() -> None:
        if any(each.bars(host.clock.now()) or _is_owned(each, rig, welcome) for each in equipment):
            raise _NoResult

    require_unused()
    with ExitStack() as stack:
        locks = []
        for each in equipment:
            if (descriptor := each.try_lock()) is None:
                raise _NoResult
            stack.callback(each.unlock, descriptor)
            locks.append(descriptor)
        require_unused()
        yield locks
        require_unused()


def _is_owned(equipment: Equipment, rig: LabRig, welcome: Welcome) -> bool:
    owner = equipment.owner()
    if owner is None or owner.state == "closed":
        return False
    released = owner.epoch <= welcome.cleared.get(rig.name, 0)
    return not released or (owner.database != welcome.database and equipment.worker_lives(owner))


def _failure(host: LabHost, rig: LabRig, locks: Sequence[int]) -> str | None:
    redact = Redactor([*host.secrets, *host.inventory.secrets()])
    files.make_folder(folder := host.folder / "health")
    commands = SupervisedCommands(
        status_file=folder / digest_of(rig.name.encode())[:32],
        locks=lambda: locks,
        boot=host.boot_id or "",
        redact=redact,
        clock=host.clock,
    )
    variables = command_variables("idle", rig.name)
    try:
        output = commands.repeat(
            Command(rig.entry.health or (), rig.folder, variables, rig.entry.command_timeout)
        )
    except Killed:
        raise _NoResult from None
    except Unfinished as problem:
        said = last_words(problem.output) if problem.output and "It said" not in str(problem) else ""
        return redact.text(f"its health command {problem}{said}")
    return f"its health command exited {output.exit_code}{last_words(output)}" if output.exit_code else None
