"""The OpenBMC stand-in as a rig's device: it has traps around a reset, and the log that a `Device` has."""

import time

from support.device import trap
from support.openbmc import MANAGER, OpenBmc

MANAGER_STARTS_WITHIN = 3
"""Seconds. The rig declares that a manager's reset moves its reset time, so that must begin by then."""


class Sled(OpenBmc):
    """At `holding-request` it has a reset and has not acted yet. At `holding-reply` it has."""

    def __init__(self, traps):
        super().__init__()
        self._traps, self._in_hand = traps, []
        self.on_reset = lambda kind: trap(traps, "holding-reply")

    def answer(self, method, target, headers, body):
        if method != "POST":
            return super().answer(method, target, headers, body)
        self._in_hand.append(target)
        try:
            limit = {"seconds": MANAGER_STARTS_WITHIN / 2} if target.startswith(MANAGER) else {}
            trap(self._traps, "holding-request", **limit)
            return super().answer(method, target, headers, body)
        finally:
            self._in_hand.remove(target)

    def is_idle(self):
        return not self._in_hand

    def renew(self):
        """On, and up for a day. A restart is hard to tell from another that came just before it."""
        with self._lock:
            self._due.clear()
            self.power, self.down, self._chassis_on = "On", False, True
            self._booted = time.monotonic() - 86_400


class SledDevice:
    def __init__(self, sled):
        self._sled = sled

    def log(self):
        """A restore switches the system on with `On`, and may do so again. Scenarios say `ForceOn`."""
        return [
            ("-", "restore" if each.type == "On" else "inject", _name(each), "-")
            for each in list(self._sled.log)
        ]

    def faults(self, ahead=0):
        return {"a reset"} if not self._sled.at_rest() else {self._sled.power} - {"On"}

    def note(self, event):
        """A reboot of the lab host leaves the BMC alone."""
        if event == "restore":
            self._sled.renew()


def _name(reset):
    return f"{'manager' if reset.resource == MANAGER else 'system'}_reset {reset.type}"
