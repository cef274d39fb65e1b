"""Turns a run's job into what this host needs to run it: its rig, and its plan."""

import shutil
from functools import cached_property, partial
from pathlib import Path

from faultwright.errors import UnknownName
from faultwright.protocol.workflow import Job
from faultwright.scenario.planning.plan import Plan, compile_plan
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig, secrets_in
from faultwright_worker.lab.processes.redaction import Redactor


class RunInputs:
    """Each part is worked out at its first use, so a rig can be restored even if the plan cannot be read."""

    def __init__(self, host: LabHost, job: Job, folder: Path, redact: Redactor) -> None:
        """The scenario's files are unpacked into `folder`. `redact` is told of the secrets that it names."""
        self._host, self._job, self._folder, self._redact = host, job, folder, redact

    @cached_property
    def rig(self) -> LabRig | None:
        name, rigs = self._job.rig, self._host.inventory.rigs
        if name and name not in rigs:
            raise UnknownName("rig", name, rigs, "in this host's inventory")
        return rigs[name] if name else None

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
        self._redact.add(secrets_in(dict(plan.setup)))
        return plan
