"""A rig for `testbed`: an OpenBMC with an event log, and fans on the demo's relays.

with Sled(tmp_path, "sled-7", critical_boots={2}) as sled:
    path = install_commands(tmp_path)      # the folder of `relayctl` and `bmc-dump`, for PATH
    ...                                    # the rig's `target` is `sled.url`
    assert sled.switchings(1) == ["off", "on"]
"""

import shlex
import sys

from faultwright_bmc.demo import relay
from support.bmc import collection, link
from support.event_logs import EventLog
from support.openbmc import MANAGER, SYSTEM, OpenBmc, Timings

FANS = (1, 2, 3)
CRITICAL_ID, CRITICAL_TEXT = "OpenBMC.0.5.BMCFirmwareResiliencyError", "The golden image failed its check."
QUICK = Timings(bmc_lingers=0.05, bmc_away=0.3)


class Sled(OpenBmc):
    """Its sensors are `INLET` and `FAN1` to `FAN3`. A fan whose relay is off is not listed.

    `events` outlives a reset of the manager, whose clock then restarts. The boots in `critical_boots`,
    counted from 1, log a Critical entry. `boots` counts those so far.
    """

    def __init__(self, folder, name="sled", *, critical_boots=(), timings=QUICK, **options):
        super().__init__(timings, host_sensors=(), **options)
        self.folder, self.name, self.critical_boots, self.boots = folder, name, critical_boots, 0
        self.readings = {"INLET": 24.0, **{f"FAN{fan}": 6400.0 for fan in FANS}}
        self.events = EventLog(f"{SYSTEM}/LogServices/EventLog", page_size=50)
        self.events.add("An old failure, from before any run.", "Critical", "OpenBMC.0.5.MemoryThermTrip")
        self.logs, self._logged = [self.events], dict.fromkeys(FANS, 0)
        for fan in FANS:
            self._relay(fan).write_text("")

    def switchings(self, fan):
        """Every `off` and `on` that the fan's relay has had."""
        return relay.switchings(self._relay(fan))

    def documents(self):
        with self._lock:
            self._notice_fans()
            documents = super().documents()
        for owner in (SYSTEM, MANAGER):
            documents[owner]["LogServices"] = link(services := f"{owner}/LogServices")
            documents[services] = collection([each.path for each in self.logs if each.path.startswith(owner)])
        return documents

    def found_at(self, path):
        with self._lock:
            return super().found_at(path) or next(filter(None, (each.get(path) for each in self.logs)), None)

    def _relay(self, fan):
        return self.folder / f"{self.name}-fan{fan}.relay"

    def _notice_fans(self):
        for fan in FANS:
            name, switchings = f"FAN{fan}", self.switchings(fan)
            for word in switchings[self._logged[fan] :]:
                if word == "off" and self.readings.pop(name, None):
                    self._log(f"{name} was pulled.", "OK", "OpenBMC.0.5.FanRemoved")
                elif word == "on" and name not in self.readings:
                    self.readings[name] = 6400.0
                    self._log(f"{name} was put back.", "OK", "OpenBMC.0.5.FanInserted")
            self._logged[fan] = len(switchings)

    def _log(self, *entry):
        self.events.add(*entry, at=self._clock() - self._booted if self.boots else None)

    def _reset_manager(self, kind):
        def come_back(_):
            self.boots += 1
            self._log("The BMC has started.", "OK", "OpenBMC.0.5.BMCBootReason")
            if self.boots in self.critical_boots:
                self._log(CRITICAL_TEXT, "Critical", CRITICAL_ID)

        super()._reset_manager(kind)
        self._due.insert(-1, (self._due[-1][0], come_back))


def install_commands(folder):
    """Writes `relayctl RIG FAN off|on|is-off` and `bmc-dump RIG` for these sleds. Returns their folder."""
    home, python = shlex.quote(str(folder)), shlex.join([sys.executable, "-I", "-S", relay.__file__])
    scripts = {
        "relayctl": f'exec {python} {home}/"$1-fan$2.relay" "$3"',
        "bmc-dump": f'echo "dump of $1"; tail -v -n 5 {home}/"$1"-fan*.relay',
    }
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return folder / "bin"
