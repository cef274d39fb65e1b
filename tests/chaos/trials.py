"""Carries out one trial, and checks it. Injections are counted in the device's log and nowhere else."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

from chaos import disturbances
from chaos.plans import KINDS, Trial
from support.processes import wait_for

PATIENCE = 90
"""Seconds after its last strike at which an unfinished run counts as lost."""

_BEFORE_ACTING = ("in-inject", "in-undo", "in-restore", "holding-request")

VIOLATIONS = ("doubled", "lost runs", "rigs left faulted without quarantine", "verdict differences")


@dataclass
class Result:
    figures: Counter = field(default_factory=Counter)
    struck: list = field(default_factory=list)
    document: dict = field(default_factory=dict)
    injected: Counter = field(default_factory=Counter)

    @property
    def violations(self):
        return [name for name in VIOLATIONS if self.figures[name]]

    @property
    def verdict(self):
        phases = [
            (phase["outcome"], [(each["exit_code"], each["findings"]) for each in phase["judgements"]])
            for phase in self.document["phases"]
        ]
        return self.document["outcome"], phases, self.injected, self.document["cleanup"]


class Checker:
    def __init__(self):
        self._undisturbed = {}

    def check(self, world, trial):
        if trial.scenario not in self._undisturbed:
            calm = _carry_out(world, Trial(trial.scenario, (), "sled" if trial.rig == "sled" else "a"))
            expected = "failed" if trial.scenario == "disagreeing" else "passed"
            assert calm.document["outcome"] == expected and not calm.violations, calm
            self._undisturbed[trial.scenario] = calm.verdict
        result = _carry_out(world, trial)
        if not result.figures["lost runs"]:
            same = result.verdict == self._undisturbed[trial.scenario]
            result.figures["same verdict" if same else _difference(trial, result)] += 1
        return result


def _difference(trial, result):
    """Another verdict is right only where the journal or the fault did not survive."""
    befell = {strike.disturbance for strike in result.struck}
    outcome, cleanup = result.document["outcome"], result.document["cleanup"]
    expected = "failed" if trial.scenario == "disagreeing" else "passed"
    if disturbances.lost_journal in befell and cleanup["quarantined"] and outcome in ("incomplete", expected):
        return "quarantined after a lost journal"
    if disturbances.reboot in befell and outcome == "incomplete":
        return "incomplete after a reboot"
    reason = result.document["reason"]
    if outcome == "incomplete" and result.struck and "untrusted" in reason and "`inject blip`" in reason:
        return "incomplete after a fault wore off unseen"
    return "verdict differences"


def _carry_out(world, trial):
    lab, device, result = world.lab, world.lab.devices[trial.rig], Result()
    start, left, lingering = len(device.log()), list(trial.strikes), {}

    def logged(event):
        return Counter(part for _, each, part, _ in device.log()[start:] if each == event)

    def let_go(due):
        for each in [each for each in lingering if due(each)]:
            each.release()
            del lingering[each]

    lab.sled.renew()
    lab.let_blips_pass()
    for strike in left:
        if isinstance(strike.at, str):
            lab.arm(strike.at)
    run = world.submit(*trial.phases, **trial.keys)
    calm_since = looked = time.monotonic()
    while (calm := time.monotonic() - calm_since) < PATIENCE:
        let_go(lambda each: lingering[each] < time.monotonic())
        held = lab.held(besides=lingering)
        due = (
            s for s in left if (s.at == held.point if held else not isinstance(s.at, str) and s.at <= calm)
        )
        if strike := next(due, None):
            # A strike that is out of reach has its trap set again.
            if reached := not held or disturbances.can_reach(strike.disturbance, world, held):
                left.remove(strike)
                _strike(world, run, strike, held, result)
            if held:
                if any(each.at == held.point for each in left):
                    lab.arm(held.point)
                late = reached and held.point in _BEFORE_ACTING
                lingering[held] = time.monotonic() + (trial.linger if late else 0)
            calm_since = time.monotonic()
        elif time.monotonic() - looked > 0.15:
            looked, result.document = time.monotonic(), world.service.get(run)
            if result.document["state"] == "finished":
                break
            if question := result.document["question"]:
                # The person lets remote equipment finish, looks at the device, and tells the truth.
                # To wait for a command on the lab host is the run's own job.
                let_go(lab.is_remote)
                if lab.is_idle():
                    undoing, part = _asked_about(trial, question)
                    landed = logged("undo" if undoing else "inject")[part]
                    world.post(f"runs/{run}/decision", decision="landed" if landed else "not_landed")
                    result.figures["decisions"] += 1
        else:
            time.sleep(0.01)
    # A straggler may still inject. It may also clear a fault that the run had left.
    faulted = device.faults(ahead=1)
    lab.disarm()
    if result.document["state"] == "finished":
        wait_for(lambda: lab.is_idle() and not lab.commands(), "the last commands to end")
    result.injected, kind = logged("inject"), KINDS[trial.rig]
    result.figures.update({"runs": 1, "injections": result.injected.total()})
    result.figures.update({f"{kind}: runs": 1, f"{kind}: kills": result.figures["kills"]})
    result.figures["doubled"] = sum(times > 1 for times in result.injected.values())
    if result.document["state"] != "finished":
        result.figures["lost runs"] = 1
    elif (faulted or device.faults(ahead=1)) and world.rig(trial.rig)["state"] != "quarantined":
        result.figures["rigs left faulted without quarantine"] = 1
    world.tidy()
    return result


def _strike(world, run, strike, held, result):
    result.struck.append(strike)
    result.figures[f"by {strike.disturbance.__name__}"] += 1
    if strike.disturbance is not disturbances.pause:
        result.figures["kills"] += 1
        result.figures["kills between intent and done"] += _injecting(world.journal(run))
    world.lab.let_blips_pass()
    strike.disturbance(world, run, held)


def _asked_about(trial, question):
    *undoing, phase = (part for part in question["key"].split("/") if part.startswith("phase-"))
    [(verb, what)] = trial.phases[int(phase.removeprefix("phase-")) - 1]["action"].items()
    return bool(undoing), f"{verb} {what['type']}" if trial.rig == "sled" else what


def _injecting(journal):
    """Whether a fault's intent has no `done` yet. This tells where a kill fell, and checks nothing."""
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    for line in reversed(lines):
        try:
            record = json.loads(line[9:])
        except ValueError:
            continue
        if record["kind"] in ("intent", "done", "step", "restoring"):
            return record["kind"] == "intent" and not record.get("undoes")
    return False
