"""A BMC on loopback whose resets behave as those of OpenBMC's bmcweb and phosphor-state-manager.

- The system's `LastResetTime` is when the chassis' power last changed, so a warm reset leaves it as it is.
- Its `PowerState` is the host's, and passes through `PoweringOff`, `Off` and `PoweringOn` in any restart.
- The manager answers its reset, serves for a moment longer, and then goes away and forgets its logins.
- The manager's `LastResetTime` is its clock minus its uptime, so it also moves when the clock is corrected.
"""

import json
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from support.bmc import HANG_UP, NAMES, ROOT, Bmc, collection, link

SYSTEM, MANAGER = f"{ROOT}/Systems/system", f"{ROOT}/Managers/bmc"
_ACTIONS = {
    f"{SYSTEM}/Actions/ComputerSystem.Reset": SYSTEM,
    f"{MANAGER}/Actions/Manager.Reset": MANAGER,
}
_TYPES = {
    SYSTEM: [
        "On",
        "ForceOn",
        "ForceOff",
        "GracefulShutdown",
        "ForceRestart",
        "GracefulRestart",
        "PowerCycle",
    ],
    MANAGER: ["GracefulRestart", "ForceRestart"],
}


@dataclass(frozen=True)
class Timings:
    """In seconds. With 0 for the three power states, a warm reset leaves no trace but the log."""

    os_shutdown: float = 0.3
    """How long the host stays `On` after a graceful request."""
    powering_off: float = 0.3
    off: float = 0.3
    powering_on: float = 0.3
    bmc_lingers: float = 0.3
    """How long the BMC still answers after it has accepted its own reset."""
    bmc_away: float = 2


class Reset(NamedTuple):
    resource: str
    type: str


class OpenBmc(Bmc):
    """`log` has every reset that was accepted. Time passes by `clock`, which a test may simulate.

    `on_reset(type)` runs once a reset is in the log. If it gives a status or `HANG_UP`, that is the reply,
    and the reset still happens. The sensors in `host_sensors` have a reading only while the host is `On`.
    """

    def __init__(self, timings=None, *, clock=time.monotonic, host_sensors=NAMES[1:], **options):
        super().__init__(**options)
        self.timings, self.host_sensors, self.log = timings or Timings(), host_sensors, []
        self.power = "On"
        self._clock, self._lock, self._due = clock, threading.RLock(), []
        self._epoch = time.time() - clock()
        self._booted = clock() - 86_400
        self._chassis_on, self._chassis_changed = True, self._date(clock() - 3600)

    def correct_clock(self, seconds):
        """Step the BMC's clock, as its first NTP reply does."""
        with self._lock:
            self._catch_up()
            self._epoch += seconds

    def at_rest(self):
        """Whether every reset that was accepted is over."""
        with self._lock:
            self._catch_up()
            return not self._due

    def documents(self):
        with self._lock:
            self._catch_up()
            documents = {path: each for path, each in super().documents().items() if "/Systems/" not in path}
            for each in documents.values():
                if each.get("Name") in self.host_sensors and self.power != "On":
                    each |= {"Reading": None, "Status": {"State": "UnavailableOffline"}}
            documents[f"{ROOT}/Systems"] = collection([SYSTEM])
            documents[SYSTEM] = {
                "PowerState": self.power,
                "LastResetTime": self._chassis_changed,
                "Links": {"ManagedBy": [link(MANAGER)]},
            }
            documents[MANAGER] = {
                "FirmwareVersion": "2.14",
                "PowerState": "On",
                "DateTime": self._date(self._clock()),
                "LastResetTime": self._date(self._booted),
            }
        for target, path in _ACTIONS.items():
            action = {"target": target, "@Redfish.ActionInfo": f"{path}/ResetActionInfo"}
            documents[path]["Actions"] = {f"#{target.rpartition('/')[2]}": action}
            allowed = {"Name": "ResetType", "AllowableValues": _TYPES[path]}
            documents[f"{path}/ResetActionInfo"] = {"Parameters": [allowed]}
        return documents

    def answer(self, method, target, headers, body):
        with self._lock:
            self._catch_up()
        if method != "POST" or target not in _ACTIONS or self.down or not self._admits(headers):
            return super().answer(method, target, headers, body)
        self.requests.append((method, target))
        if self.on_request(method, target) is HANG_UP:
            return HANG_UP
        reset = Reset(_ACTIONS[target], json.loads(body).get("ResetType"))
        if reset.type not in _TYPES[reset.resource]:
            unknown = _message("ActionParameterUnknown", f"Reset has no type {reset.type}.", "Warning")
            return 400, {"error": {"code": unknown["@Message.ExtendedInfo"][0]["MessageId"], **unknown}}, {}
        with self._lock:
            self.log.append(reset)
            self.resets.append(reset.type)
            (self._reset_manager if reset.resource == MANAGER else self._reset_system)(reset.type)
        if (status := self.on_reset(reset.type)) is HANG_UP:
            return HANG_UP
        return (status, b"", {}) if status else (200, _message("Success", "It was done.", "OK"), {})

    def _reset_manager(self, kind):
        def boot(at):
            self.down, self._booted = True, at
            self.logins.clear()

        leaves = self._clock() + self.timings.bmc_lingers
        self._due += [
            (leaves, boot),
            (leaves + self.timings.bmc_away, lambda _: setattr(self, "down", False)),
        ]

    def _reset_system(self, kind):
        """A request to switch on does not call off a shutdown that is under way."""
        timings, at, steps = self.timings, self._clock(), []
        if kind not in ("On", "ForceOn") and self.power != "Off":
            at += 0 if kind.startswith("Force") else timings.os_shutdown
            steps += [("PoweringOff", True, timings.powering_off), ("Off", "Restart" in kind, timings.off)]
        if kind not in ("ForceOff", "GracefulShutdown") and (steps or self.power == "Off"):
            steps += [("PoweringOn", True, timings.powering_on), ("On", True, 0)]
        for power, chassis_on, lasts in steps:
            self._due.append((at, lambda when, state=(power, chassis_on): self._enter(*state, when)))
            at += lasts

    def _enter(self, power, chassis_on, at):
        self.power = power
        if chassis_on != self._chassis_on:
            self._chassis_on, self._chassis_changed = chassis_on, self._date(at)

    def _catch_up(self):
        self._due.sort(key=lambda change: change[0])
        while self._due and self._due[0][0] <= self._clock():
            at, change = self._due.pop(0)
            change(at)

    def _date(self, at):
        return datetime.fromtimestamp(int(self._epoch + at), UTC).isoformat()


def _message(name, text, severity):
    message = {"MessageId": f"Base.1.19.{name}", "Message": text, "MessageSeverity": severity}
    return {"@Message.ExtendedInfo": [message]}
