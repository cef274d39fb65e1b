"""Puts each system back in the power state that it had before the run."""

import time
from collections.abc import Sequence
from contextlib import suppress

from faultwright.vertical import Applied, FaultFailed, Refusal
from faultwright_bmc.redfish.remote.actions import act
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import PasswordRefused, Unanswered
from faultwright_bmc.verbs.resets.attempt import POWER_TIMEOUT
from faultwright_bmc.verbs.resets.request import OFF, ON, Before, action_of, power_of
from faultwright_bmc.verbs.resets.session import Resets
from faultwright_bmc.verbs.resets.verbs import SystemReset

_HEADING_FOR = {"PoweringOn": "On", "PoweringOff": "Off"}


def put_power_back(session: Resets, faults: Sequence[Applied]) -> None:
    """Raises `Refusal` if a switch is still pending, since it would undo this. Every system is tried."""
    first: dict[str, str | None] = {}
    problems: dict[str, str] = {}
    for each in faults:
        if isinstance(each.fault, SystemReset) and each.before is not None:
            was = Before.model_validate(each.before)
            # A restart that fails half-way leaves the system off.
            if was.switches_to or was.power == "On":
                state = was.power or ("On" if was.switches_to == "Off" else None)
                first.setdefault(was.path, state and _HEADING_FOR.get(state, state))
            try:
                each.fault.attempt(session, each.before).conclude()
            except Refusal as pending:
                problems[was.path] = str(pending)
    for path, state in first.items():
        if state in ("On", "Off") and path not in problems:
            try:
                _switch(session.bmc, path, state)
            except (Refusal, FaultFailed) as failure:
                problems[path] = f"the power of {path} is not {state} again: {failure}"
    if problems:
        raise Refusal("; ".join(problems.values()))


def _switch(bmc: Client, path: str, state: str) -> None:
    deadline, asked, task = time.monotonic() + POWER_TIMEOUT, False, None
    while True:
        try:
            resource = bmc.require(path)
        except PasswordRefused:
            raise
        except Refusal as refusal:
            trouble = str(refusal)
        else:
            power = power_of(resource)
            if power == state or (asked and power is None):
                return
            trouble = f"it is {power}"
            if task:
                task.progress(bmc)
            if not asked and power not in _HEADING_FOR:
                action = action_of(bmc, resource, SystemReset.synonyms[0])
                kinds = (*(ON if state == "On" else OFF), "PushPowerButton")
                kind, asked = next((each for each in kinds if each in action.types), kinds[0]), True
                with suppress(Unanswered):
                    task = act(bmc, action.target, {"ResetType": kind})
                continue
        if time.monotonic() > deadline:
            raise Refusal(f"after {POWER_TIMEOUT}s, {trouble}")
        time.sleep(0.25)
