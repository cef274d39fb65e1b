"""The runs that are explored. Each has two faults and an undo, or an image and one fault."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace

from explore.device import SETTLE, Habits
from explore.stand_ins import Board, Reset
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.planning.plan import compile_plan
from faultwright.vertical import Mode, Model, NoOptions, Referee, Tier, Vertical
from faultwright_worker.lab.host.inventory import LabRig, RigEntry

READY_WITHIN = 6


class NoSetup(Model):
    pass


class Eye(Referee):
    """Only its profile is used. `stand_ins.Referees` answers for it."""

    capture = judge = read = None


@cache
def catalog():
    tier = Tier("board", "A simulated device", NoSetup, Board, state="external")
    eye = Eye(
        name="eye", executable="eye", modes={"look": Mode()}, options=NoOptions, configs_are_paths=False
    )
    return Catalog.of(Vertical(name="simulation", version="1", tiers=[tier], verbs=[Reset], referees=[eye]))


def _sees(*names, not_names=()):
    findings = {"names": names} | ({"not_names": not_names} if not_names else {})
    return {"referee": {"exit": 1, "findings": findings} if names else {"exit": 0}}


@dataclass(frozen=True)
class Setup:
    habits: Habits
    claims_silence: bool = False
    """The scenario wrongly expects the referee to miss the faults. Losing one then gives a false green."""
    has_restore: bool = False
    listed: bool = False
    """Both faults are in the list of one phase, and one `undo: last` takes them back."""

    @property
    def injected_by(self):
        """The parts that each phase faults."""
        return ("ab", "", "") if self.listed else ("a", "b", "")

    def part_at(self, path):
        """The part of the fault that a path in the journal injects or undoes."""
        return "b" if path.endswith("fault-2" if self.listed else "phase-2/inject") else "a"

    @property
    def true_grades(self):
        """Of the three phases, with no trouble."""
        if down_for := self.habits.down_for:
            return "passed", "passed" if 1 + down_for <= READY_WITHIN else "failed", "passed"
        return ("failed" if self.claims_silence else "passed",) * 3

    @cached_property
    def inputs(self):
        head = {"format": "faultwright/1", "substrate": "board", "referee": "eye", "config": "none"}
        text = json.dumps({**head, "rig": "rig", "gate": False, "phases": self._phases()})
        plan = compile_plan(Bundle("s.yaml", {"s.yaml": text.encode()}, "s.yaml").document(), catalog(), Path)
        return SimpleNamespace(rig=self._rig(), plan=plan)

    def _phases(self):
        a, b = ({"inject": {"fault": part, "affects": [part]}} for part in "ab")
        if self.listed:
            both = _sees("a", not_names=["b"]) if self.claims_silence else _sees("a", "b")
            after = _sees("a") if self.claims_silence else _sees()
            steps = [([a, b], both), (None, both), ({"undo": "last"}, after)]
        elif self.habits.image:
            steps = [(a, _sees("a"))]
        elif self.habits.down_for:
            ready = {**_sees("a"), "ready_within": READY_WITHIN}
            steps = [(a, _sees("a")), ({"reset": {}}, ready), ({"undo": "a"}, _sees())]
        elif self.claims_silence:
            steps = [(a, _sees()), (b, _sees("a", not_names=["b"])), ({"undo": "b"}, _sees())]
        else:
            steps = [(a, _sees("a")), (b, _sees("a", "b")), ({"undo": "b"}, _sees("a", not_names=["b"]))]
        return [{"action": action, "expect": expect} for action, expect in steps]

    def _rig(self):
        roles = ("inject", "undo") if self.habits.probe == "none" else ("inject", "undo", "probe")
        faults = {part: {role: [role, part] for role in roles} | {"settle": SETTLE} for part in "ab"}
        faults["b"]["wears_off"] = bool(self.habits.heals_after)
        times = {"command_timeout": 30, "ready_timeout": 30, "restore_within": 1}
        restore = ["undo", "a", "b"] if self.has_restore else None
        provision = {role: [role, "image", "{image}"] for role in ("install", *roles[2:])}
        if self.habits.image:
            times |= {"provision": provision | {"timeout": 30, "settle": SETTLE}, "ready_timeout": 8}
        entry = RigEntry(tiers=["board"], faults=faults, restore=restore, **times)
        return LabRig("rig", entry, Path("/"), ("rig:rig",), {})


SETUPS = {
    "acts late": Setup(Habits(acts_after=1.5, shows_after=1.5)),
    "reports failure": Setup(
        Habits(reports_failure=True, shows_after=1.5), claims_silence=True, has_restore=True
    ),
    "heals itself": Setup(Habits(heals_after=6), claims_silence=True),
    "has no probe": Setup(Habits(probe="none", acts_after=1.5)),
    "takes two faults late": Setup(Habits(acts_after=1.5, shows_after=1.5), listed=True),
    "takes two faults and reports failure": Setup(
        Habits(reports_failure=True, shows_after=1.5), claims_silence=True, listed=True
    ),
    "takes two faults with no probe": Setup(Habits(probe="none", acts_after=1.5), listed=True),
    "resets slowly": Setup(Habits(down_for=8)),
    "resets with no trace": Setup(Habits(down_for=3, probe="unsure")),
    "needs the image": Setup(Habits(image="other", acts_after=0.5), has_restore=True),
    "needs the image and has no probe": Setup(Habits(image="other", probe="none")),
    "has the image": Setup(Habits(image="ours")),
}
