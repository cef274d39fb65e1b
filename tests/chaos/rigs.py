"""A world whose rigs are reached in all the ways that real equipment is."""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from chaos.sled import Sled, SledDevice
from support.lab import Lab, World, command_line
from support.processes import Faultwright
from support.sshd import Sshd

HERE = Path(__file__).parent
BREADBOARDS = ("a", "bare", "closing", "ssh")


class WholeLab(Lab):
    """Rigs `closing` and `ssh` are rig `a` behind closing.py and behind `ssh`. Rig `sled` is a BMC."""

    def __init__(self, folder, sshd, sled):
        self.sshd, self.sled = sshd, sled
        super().__init__(folder, BREADBOARDS)
        (folder / "sled").mkdir()
        self.devices["sled"] = SledDevice(sled)
        with self.inventory.open("a") as inventory:
            inventory.write(
                f'[rigs.sled]\ntiers = ["testbed"]\ntarget = "{sled.url}"\n'
                'reset_time_moves = {"Managers/bmc" = ["GracefulRestart"]}\n'
            )

    def reaching(self, rig, arguments):
        if rig == "closing":
            return [sys.executable, "-I", "-S", str(HERE / "closing.py"), *arguments]
        return self.sshd.command(arguments, self.folder) if rig == "ssh" else arguments

    def let_blips_pass(self):
        """No later probe sees a `blip` that has worn off by then."""
        for rig in BREADBOARDS:
            self.devices[rig].glimpse()

    def is_remote(self, held):
        """Whether the trapped process is beyond the lab host's sight."""
        return held.point.startswith("holding-") or held.pid in (each.pid for each in self.sshd.far_ends())

    def is_idle(self):
        """Whether nothing more will come of what was sent to remote equipment."""
        return self.sshd.is_idle() and self.sled.is_idle()

    def local_processes(self):
        """All that this lab's workers have started, orphans too, and the worker."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("BREADBOARD_TRAPS") == str(self.traps):
                    found.append(process.pid)
        return found

    def commands(self):
        """Those of the local processes that work on a device."""
        return [pid for pid in self.local_processes() if b"device.py" in command_line(pid)]


def near_end(held):
    """The pid of the command that the worker ran for this trapped process. None if that has ended."""
    with suppress(psutil.Error):
        pid = int(psutil.Process(held.pid).environ().get("NEAR_END", held.pid))
        return pid if command_line(pid) and command_line(held.pid) else None
    return None


def supervisor_of(held):
    with suppress(psutil.Error):
        if (pid := near_end(held)) and b"supervisor.py" in command_line(parent := psutil.Process(pid).ppid()):
            return parent
    return None


@contextmanager
def whole_world(folder, plugins=()):
    with (
        Faultwright(folder) as faultwright,
        Sshd(folder / "sshd") as sshd,
        Sled(folder / "lab/traps") as sled,
    ):
        lab = WholeLab(folder / "lab", sshd, sled)
        try:
            yield World(faultwright, plugins, lab, shared=["faultwright_bmc", HERE / "sensor_eye.py"])
        finally:
            lab.disarm()
