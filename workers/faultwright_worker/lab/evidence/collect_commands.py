"""Runs a rig's `collect` commands side by side, within bounds of time and room."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from faultwright.errors import explain
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_worker.lab.evidence.collected_files import CommandFolder
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.processes.run import Command, Spool, Unfinished, run_into, signalled
from faultwright_worker.lab.processes.supervisor import Copier
from faultwright_worker.lab.step_errors import Stopped

MOST_SCRATCH = 256 << 20
MOST_ENTRIES = 10_000
"""A command is killed once its folder holds more."""
LEAST_FREE = 128 << 20
"""The journal needs room on the same disk."""
_PAUSE = 0.1
_TIME_TO_KILL = 2


@dataclass
class _Running:
    folder: CommandFolder
    stop: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    problem: str | None = None
    copier: Copier | None = None

    def copy_to(self, spool: Spool, seconds: float, at_the_end: ExitStack) -> None:
        with suppress(OSError):
            paths = self.folder.stdout, self.folder.stderr
            outputs = [at_the_end.enter_context(path.open("w+b")).fileno() for path in paths]
            self.copier = Copier(spool.descriptor, spool.share, outputs, seconds)
            at_the_end.callback(self.copy, last=True)

    def copy(self, *, last: bool = False) -> None:
        if self.copier and (last or self.ended.is_set()):
            self.copier.end(self.problem or "exited 0")
            self.copier = None
        elif self.copier:
            self.copier.copy()

    def run(self, command: Command, child_cleanup: ChildCleanup) -> None:
        try:
            with self.folder.stdout.open("wb") as out, self.folder.stderr.open("wb") as err:
                status = run_into(command, out, err, child_cleanup, self.stop)
            if status:
                self.problem = f"exited {status}" if status > 0 else signalled(status)
        except Stopped:
            pass  # `cut_off` has said why.
        except Exception as error:
            self.problem = str(error) if isinstance(error, Unfinished) else f"failed: {explain(error)}"
        finally:
            self.ended.set()

    def cut_off(self, why: str) -> None:
        self.problem = self.problem or why
        self.stop.set()

    def check_room(self) -> None:
        entries = list(islice(self.folder.entries(), MOST_ENTRIES + 1))
        if len(entries) > MOST_ENTRIES:
            self.cut_off(f"was killed, because it made more than {MOST_ENTRIES:,} files")
        elif sum(status.st_blocks * 512 for _, status in entries) > MOST_SCRATCH:
            self.cut_off(f"was killed, because it wrote more than {MOST_SCRATCH >> 20} MiB")


def run_commands(
    rig: LabRig,
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    child_cleanup: ChildCleanup,
    stopping: threading.Event,
    spool_for: Callable[[str], AbstractContextManager[Spool | None]],
) -> dict[str, str | None]:
    """What went wrong with each, if anything. They die with the worker, so none can hold up a restore."""
    running = {name: _Running(CommandFolder(folder / name)) for name in rig.entry.collect}
    for each in running.values():
        each.folder.files.mkdir(parents=True)
    if _disk_is_full(folder):
        return dict.fromkeys(running, "was not run, because the lab host's disk is nearly full")
    with ExitStack() as at_the_end:
        for name, each in running.items():
            if spool := at_the_end.enter_context(spool_for(f"the collect command {name!r}")):
                each.copy_to(spool, seconds, at_the_end)
            arguments = _beside_inventory(rig.collect(name, each.folder.files), rig.folder)
            own = {"FAULTWRIGHT_OUT": str(each.folder.files), "PWD": str(each.folder.files)}
            command = Command(
                arguments, each.folder.files, {**environment, **own}, seconds, leaves_nothing=True
            )
            # A command under `sudo` may outlive our signals. Its thread is then left behind.
            threading.Thread(target=each.run, args=(command, child_cleanup), daemon=True).start()
        _await_all(running, folder, seconds, stopping)
    return {name: each.problem for name, each in running.items()}


def _await_all(
    running: Mapping[str, _Running], folder: Path, seconds: float, stopping: threading.Event
) -> None:
    give_up = time.monotonic() + seconds + _TIME_TO_KILL
    while (left := [each for each in running.values() if not each.ended.is_set()]) and (
        time.monotonic() < give_up
    ):
        for each in running.values():
            each.copy()
        for each in left:
            each.check_room()
            if _disk_is_full(folder):
                each.cut_off("was killed, because the lab host's disk is nearly full")
            if stopping.is_set():
                each.cut_off("was stopped with the run")
                give_up = min(give_up, time.monotonic() + _TIME_TO_KILL)
        left[0].ended.wait(_PAUSE)
    for each in left:
        each.cut_off("did not end in time, and could not be killed")


def _disk_is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < LEAST_FREE


def _beside_inventory(arguments: list[str], inventory: Path) -> list[str]:
    """The command runs in its own folder, and still finds a program or script in the inventory's."""
    found = list(arguments)
    if "/" in found[0]:
        found[0] = str(inventory / found[0])
    script = next((index for index, each in enumerate(found) if index and not each.startswith("-")), None)
    if script and os.path.isfile(inventory / found[script]):  # noqa: PTH113 - it may be too long for a path
        found[script] = str(inventory / found[script])
    return found
