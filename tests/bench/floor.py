"""The least time that a run could take serially: only the referee's calls, on a mock in this process."""

import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.measuring import call, seconds
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.referee import Case
from faultwright.plugins.substrate import Context
from faultwright.scenario.bundle import OnDisk

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
"""A script that asks `env` for Python gets ours, which has the referees' libraries."""


class Floor:
    def __init__(self, scenario, folder, program=None):
        self._plan, self._folder = OnDisk(scenario).plan(Catalog.load()), folder
        self._program = program or Path(sys.executable).with_name(self._plan.arm.referee.executable)
        folder.mkdir(exist_ok=True)

    def scenario(self):
        with self._session() as session:
            captures = []
            for phase in self._plan.phases:
                for position in range(phase.captures):
                    first = phase.actions if position == 0 else []
                    for fault in phase.series[position] if phase.series else first:
                        fault.apply(session, fault.remember(session))
                    captures.append(self._capture(session, len(captures) + 1))
                if phase.expect and phase.expect.referee:
                    self._judge(captures)

    def cases(self, every):
        """Run one in `every` of a sweep's cases, and return how many were run."""
        with self._session() as session:
            cases = [fault.aimed_at(entity) for entity in session.entities() for fault in self._plan.faults]
            for fault in cases[::every]:
                fault.apply(session, fault.remember(session))
                self._judge([self._capture(session, 2)])
                session.restore(())
        return len(cases[::every])

    def _session(self):
        return closing(self._plan.tier.session(self._plan.setup, Context(self._folder, self._plan.paths)))

    def checks(self, cases):
        """Run these cases of a monitor's scorecard. A monitor looks and judges in one call."""
        arm = self._plan.arm
        faults = {fault.name: fault for fault in self._plan.faults}
        with self._session() as session:
            for number, case in enumerate(cases, 1):
                fault = faults[case["fault"]].aimed_at(session.observe(case["address"] or case["entity"]))
                fault.apply(session, fault.remember(session))
                endpoint = session.endpoint_for(number, arm.referee.needs)
                arguments = arm.referee.check(endpoint, arm.options, arm.configs)
                yield seconds(partial(self._call, arguments, exits=(0, 1, 2, 3)))
                session.restore(())

    def _capture(self, session, number):
        out, referee = self._folder / f"capture_{number:03}.json", self._plan.arm.referee
        self._call(referee.capture(session.endpoint(number), out))
        self._call(referee.validate(out))
        return out

    def _judge(self, captures):
        arm = self._plan.arm
        for arguments in arm.referee.judge(
            Case(arm.mode, arm.options, arm.configs, tuple(captures), self._folder)
        ):
            self._call(arguments)

    def _call(self, arguments, exits=(0, 1)):
        call(self._program, *arguments, exits=exits, env={"PATH": PATH, "TMPDIR": str(self._folder)})
