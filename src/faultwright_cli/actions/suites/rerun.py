"""What `rerun` does."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.service import RunService
from faultwright.records.suite import is_suite_id
from faultwright.records.suite_requests import RerunRequest
from faultwright.records.wire import updated
from faultwright.wording import listing
from faultwright_cli import compose, connect
from faultwright_cli.actions import local_command, remote_command
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.resume import resume_runs
from faultwright_cli.actions.suites.stored import wait_for
from faultwright_cli.options import Plugins
from faultwright_cli.output import terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks.command_folder import Invocation, PlannedRerun
from faultwright_cli.stacks.local import LocalStack


@dataclass(frozen=True)
class RerunCommand:
    settings: Settings
    plugins: Plugins
    suite: str
    asked: RerunRequest
    key: str | None
    results: Results

    def _check_id(self, service: RunService) -> None:
        if not is_suite_id(self.suite):
            try:
                run = service.run(self.suite)
            except NotFound:
                raise NotFound(
                    f"there is no suite {self.suite!r}. `faultwright suites` lists the ids"
                ) from None
            way_out = (
                f"Its suite is {run.suite}" if run.suite else "It is in none, so `run` its scenario again"
            )
            raise FaultwrightError(f"{run.id} is a run, and `rerun` takes a suite. {way_out}")

    def on_service(self, server: str, *, detach: bool) -> int:
        client, results = connect.make_client(self.settings, server), self.results
        results.server = server
        self._check_id(client)
        with interrupts.deferred():
            with results.reporting():
                detached = False
                with remote_command.keyed(self.key) as key:
                    suite = client.rerun(self.suite, self.asked, key)
                if detached := remote_command.attend_suite(client, suite, results, detach=detach):
                    terminal.out(suite.model_dump_json(ensure_ascii=True) if results.as_json else suite.id)
            return results.close(detached=detached)

    def locally(self, lab: Path | None, jobs: int | None) -> int:
        storage = compose.open_storage(self.settings)
        service = compose.make_runs(self.settings, storage, Catalog.of())
        suites = compose.make_suites(service)
        self._check_id(service)
        if self.key and suites.submitted_with(self.key):
            # This makes nothing. It refuses the key if that was used for another request.
            made = suites.rerun(self.suite, self.asked, self.key).id
            if compose.is_interrupted(self.settings, suites.owner_of(made)):
                with interrupts.deferred():
                    return resume_runs(self.plugins, made, lab, self.results)
            return wait_for(service, suites, [made], self.results)
        first = suites.suite(self.suite)
        repeated = [run for run in first.runs if not (self.asked.failed and run.outcome == "passed")]
        rigs = dict.fromkeys(run.rig for run in repeated if run.rig)
        if rigs and first.outcome and not lab and suites.owner_of(first.id).startswith(compose.LOCAL):
            raise FaultwrightError(
                f"suite {first.id} ran on {listing(rigs, 3)}. Give its inventory with --lab"
            )

        def plan(_: LocalStack, invocation: Invocation) -> Invocation:
            key = self.key or secrets.token_hex(16)
            return updated(invocation, rerun=PlannedRerun(suite=first.id, request=self.asked, key=key))

        catalog = self.plugins.catalog()
        return local_command.start(self.settings, self.plugins, catalog, lab, jobs, plan, self.results)
