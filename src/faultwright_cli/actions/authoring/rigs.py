"""Checks a scenario against a lab's inventory. It runs no command and reaches no equipment."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from faultwright.errors import FaultwrightError, Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import Fault, Inject
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Verb
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import check_faults
from faultwright.scenario.model import RigChoice
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import listing
from faultwright_worker.lab.host.inventory import Inventory, LabRig
from faultwright_worker.lab.host.rig_commands import RigCommands, check_undo


@dataclass(frozen=True)
class Lab:
    file: Path
    rigs: Mapping[str, LabRig]
    catalog: Catalog
    named: str | None
    """The rig of `--rig`, which goes before a scenario's own."""

    @classmethod
    def load(cls, file: Path, catalog: Catalog, named: str | None) -> Self:
        rigs = Inventory.load(file, catalog).rigs
        if named is not None and named not in rigs:
            raise FaultwrightError(f"--rig: {UnknownName('rig', named, rigs, f'in {file}')}")
        return cls(file, rigs, catalog, named)

    def rigs_for(self, plan: Plan) -> list[LabRig]:
        """The rigs that a run could be given. Empty if no rig is asked for."""
        if not (choice := RigChoice(name=self.named) if self.named else plan.scenario.rig):
            return []
        with plan.document.at(("rig",)):
            asked = self._asked_for(choice)
        if not (fitting := [rig for rig in asked if plan.tier.name in rig.entry.tiers]):
            problem = f"rig {asked[0].name!r} offers {listing(asked[0].entry.tiers)}, not {plan.tier.name}"
            raise plan.document.error(("substrate",), problem)
        return fitting

    def plan_on(self, rig: LabRig, scenario: OnDisk) -> Plan:
        return scenario.plan(self.catalog, rig.settings, rig.folder)

    def check(self, scenario: OnDisk, plan: Plan) -> list[str]:
        """The names of the rigs that can run it. Each rig that a run could be given must be one of them."""
        if rigs := self.rigs_for(plan):
            for rig in rigs:
                _check(rig, self.plan_on(rig, scenario))
            return [rig.name for rig in rigs]
        try:
            _check(None, plan)
        except ScenarioError:
            return self._any_rig(scenario, plan)
        return []

    def _asked_for(self, choice: RigChoice) -> list[LabRig]:
        if choice.name:
            if choice.name not in self.rigs:
                raise UnknownName("rig", choice.name, self.rigs, f"in {self.file}")
            return [self.rigs[choice.name]]
        known = {tag for rig in self.rigs.values() for tag in rig.entry.tags}
        if unknown := [tag for tag in choice.tags if tag not in known]:
            raise UnknownName("tag", unknown[0], known, f"in {self.file}")
        if not (tagged := [rig for rig in self.rigs.values() if set(choice.tags) <= set(rig.entry.tags)]):
            raise Refusal(f"no rig in {self.file} has all of the tags {listing(choice.tags)}")
        return tagged

    def _any_rig(self, scenario: OnDisk, plan: Plan) -> list[str]:
        """For a scenario that needs a rig and leaves the choice to `run --rig`: one that fits is enough."""
        able, errors = [], []
        for rig in (each for each in self.rigs.values() if plan.tier.name in each.entry.tiers):
            try:
                _check(rig, self.plan_on(rig, scenario))
                able.append(rig.name)
            except ScenarioError as error:
                errors.append(error)
        if able:
            return able
        if errors:
            raise max(errors, key=lambda error: error.line or 0)  # That of the rig which got furthest.
        problem = f"its faults need a rig, and none in {self.file} offers {plan.tier.name}"
        raise plan.document.error(("substrate",), problem)


def _check(rig: LabRig | None, plan: Plan) -> None:
    commands = RigCommands(rig)
    check_faults(plan, partial(_check_fault, plan, commands))
    performed = {type(each) for each in commands.performs.values()}
    for index, swept in enumerate(plan.faults):
        if not (plan.tier.accepts(swept.verb) or swept.verb in performed):
            raise plan.document.error(("sweep", "faults", index), commands.lacks(swept.verb.verb))


def _check_fault(plan: Plan, commands: RigCommands, fault: Fault, undone: bool) -> None:
    command = commands.needed_for(plan.tier, fault) if isinstance(fault, Verb) else fault
    if isinstance(command, Inject):
        found = commands.of(command)
        if undone:
            check_undo(found)
