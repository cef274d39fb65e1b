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

    An image's first line is its version. After `flash` the manager answers a moment longer, and then boots
    that version. One whose version ends in `-bad` logs a Critical entry at each boot.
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
        self.version, self._flashes = "2.14", 0
        self._action_log = folder / f"{name}.log"
        self._action_log.write_text("")

    def actions(self):
        """The words of each line: `flashing RUN`, `flashed RUN DIGEST VERSION` or `off RUN`."""
        return [line.split() for line in self._action_log.read_text().splitlines()]

    def switchings(self, fan):
        """Every `off` and `on` that the fan's relay has had."""
        return relay.switchings(self._relay(fan))

    def documents(self):
        with self._lock:
            self._notice_fans()
            self._notice_flashes()
            documents = super().documents()
        documents[MANAGER]["FirmwareVersion"] = self.version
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

    def _notice_flashes(self):
        flashed = [words[3] for words in self.actions() if words[0] == "flashed"]
        if len(flashed) > self._flashes:
            self._flashes = len(flashed)
            self._reset_manager("GracefulRestart")
            self._due.insert(-2, (self._due[-1][0], lambda _: setattr(self, "version", flashed[-1])))

    def _log(self, *entry):
        self.events.add(*entry, at=self._clock() - self._booted if self.boots else None)

    def _reset_manager(self, kind):
        def come_back(_):
            self.boots += 1
            self._log("The BMC has started.", "OK", "OpenBMC.0.5.BMCBootReason")
            if self.boots in self.critical_boots or self.version.endswith("-bad"):
                self._log(CRITICAL_TEXT, "Critical", CRITICAL_ID)

        super()._reset_manager(kind)
        self._due.insert(-1, (self._due[-1][0], come_back))


def install_commands(folder):
    """Writes these sleds' commands, and returns their folder.

    They are `relayctl RIG FAN off|on|is-off`, `bmc-dump RIG`, `flash RIG FILE` and `is-flashed RIG DIGEST`.
    A flash stands still half-way for as long as there is a file `RIG.stall`.
    """
    home, python = shlex.quote(str(folder)), shlex.join([sys.executable, "-I", "-S", relay.__file__])
    scripts = {
        "flash": f"""cd {home}; echo "flashing $FAULTWRIGHT_RUN" >> "$1.log"; echo "erasing $1"
            while [ -e "$1.stall" ]; do sleep 0.05; done
            echo "flashed $FAULTWRIGHT_RUN $(sha256sum < "$2" | cut -c -64) $(head -n 1 "$2")" >> "$1.log"
            echo written""",
        "is-flashed": f'grep ^flash {home}/"$1.log" | tail -n 1 | grep -q "$2"',
        "relayctl": f'[ "$3" = off ] && echo "off $FAULTWRIGHT_RUN" >> {home}/"$1.log"\n'
        f'exec {python} {home}/"$1-fan$2.relay" "$3"',
        "bmc-dump": f'echo "dump of $1"; tail -v -n 5 {home}/"$1"-fan*.relay',
    }
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return folder / "bin"
