"""Turns a run's job into what this host needs to run it: its rig, and its plan."""

import shutil
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from faultwright.errors import UnknownName, Unproved
from faultwright.protocol.workflow import Job
from faultwright.scenario.planning.plan import Plan, compile_plan
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.secret_variables import secret_variables, values_of
from faultwright_worker.lab.processes.redaction import Redactor


class RunInputs:
    """Each part is worked out at its first use, so a rig can be restored even if the plan cannot be read."""

    def __init__(self, host: LabHost, job: Job, folder: Path, redact: Redactor) -> None:
        """The scenario's files are unpacked into `folder`. `redact` is told of the secrets that it names."""
        self._host, self._job, self._folder, self._redact = host, job, folder, redact

    @cached_property
    def rig(self) -> LabRig | None:
        name, inventory = self._job.rig, self._host.inventory
        if name and name not in inventory.rigs:
            unknown = UnknownName("rig", name, inventory.rigs, "in this host's inventory")
            # A worker that was started with no inventory at all has only forgotten it, and the run can wait.
            raise Unproved(str(unknown)) if inventory.host or inventory.rigs else unknown
        return inventory.rigs[name] if name else None

    @cached_property
    def plan(self) -> Plan:
        host, bundle = self._host, self._host.evidence_cache.bundle(self._job.manifest)
        shutil.rmtree(self._folder, ignore_errors=True)
        bundle.unpack(self._folder)
        plan = compile_plan(
            bundle.document(),
            host.catalog,
            partial(bundle.locate, self._folder),
            trusted=host.local,
            rig=self.rig.settings if self.rig else None,
            base=host.base,
            rig_base=self.rig.folder if self.rig else None,
        )
        self._redact.add(values_of(secret_variables(plan.setup)))
        if chosen := self._job.on_mismatch:
            return replace(plan, scenario=plan.scenario.model_copy(update={"on_mismatch": chosen}))
        return plan
