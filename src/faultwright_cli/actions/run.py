"""What `run` and `rejudge` do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.service import stored_bundle
from faultwright.records.requests import RunOptions
from faultwright.records.suite import Member, RefusedMember
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.selection import Selection
from faultwright_cli import compose, connect
from faultwright_cli.actions import local_command, remote_command, submit
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import Grouping
from faultwright_cli.options import Plugins, from_flags
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks.command_folder import Invocation, new_owner
from faultwright_cli.stacks.local import LocalStack


def run_options(labels: list[str], **options: Any) -> RunOptions:
    pairs = [label.partition("=") for label in labels]
    if (wrong := next(("".join(pair) for pair in pairs if not (pair[0] and pair[1])), None)) is not None:
        raise FaultwrightError(f"--label {wrong!r} must look like KEY=VALUE")
    keys = [key for key, _, _ in pairs]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise FaultwrightError(f"--label {twice!r} is given twice. Keep one")
    return from_flags(RunOptions, labels={key: value for key, _, value in pairs}, **options)


def checked_key(key: str | None) -> str | None:
    """An idempotency key travels in a header."""
    if key is not None and not re.fullmatch(r"[!#-~]{1,200}", key):
        raise FaultwrightError("--idempotency-key takes 1 to 200 ASCII characters, with no space or quote")
    return key


def chosen_server(
    settings: Settings, server: str | None, lab: Path | None, *, detach: bool, callback_url: str | None = None
) -> str | None:
    """The service that the runs go to, if any. The flags of the other kind of run are refused."""
    server = server or settings.server
    if server and lab:
        raise FaultwrightError(f"--lab is for a local run. On {server}, the lab hosts have the inventories")
    if detach and not server:
        raise FaultwrightError("--detach needs --server: a local run lives in this process")
    if callback_url is not None and not callback_url.strip():
        raise FaultwrightError("--callback-url is empty. If it comes from a variable, check that that is set")
    if callback_url and not server:
        raise FaultwrightError(
            "--callback-url needs --server: only a service sends webhooks. A local run gives its result "
            "in its exit code, and with --json"
        )
    return server


@dataclass(frozen=True)
class RunCommand:
    settings: Settings
    plugins: Plugins
    files: Sequence[Path | Bundle]
    options: RunOptions
    each_rig: str | None
    results: Results
    selection: Selection = field(default_factory=Selection)
    grouping: Grouping = field(default_factory=Grouping)
    key: str | None = None
    """The idempotency key, for a service."""

    def start(self, server: str | None, lab: Path | None, jobs: int | None, *, detach: bool) -> int:
        if server:
            return self.run_on_service(server, detach=detach)
        return self.run_locally(lab, jobs)

    def run_locally(self, lab: Path | None, jobs: int | None) -> int:
        catalog, options = self.plugins.catalog(), self.options
        scenarios = submit.read(self.files, catalog, self.selection, remote=False)
        if not any(isinstance(each, Bundle) for each in scenarios):
            return self._record_refusals(catalog, submit.members(scenarios, [], options))

        def plan(stack: LocalStack, invocation: Invocation) -> Invocation:
            own_rigs = [name for host in stack.hosts.hosts() for name in host.rigs]
            each_rig = submit.on_each_rig(stack.rigs, options, self.each_rig, own_rigs)
            members = submit.members(scenarios, each_rig, options)
            return local_command.plan(stack.runs, invocation, members, self.grouping.suite(members, options))

        return local_command.start(self.settings, self.plugins, catalog, lab, jobs, plan, self.results)

    def _record_refusals(self, catalog: Catalog, members: Sequence[Member | RefusedMember]) -> int:
        """With nothing to run, no server is started."""
        storage, owner = compose.open_storage(self.settings), new_owner()
        service = compose.make_runs(self.settings, storage, catalog, local_owner=owner)
        if suite := self.grouping.suite(members, self.options):
            runs = [service.run(run.id) for run in compose.make_suites(service).submit_suite(suite).runs]
        else:
            refused = (each for each in members if isinstance(each, RefusedMember))
            runs = [service.refuse(each.name, each.reason, self.options) for each in refused]
        local_command.show_finished(service, runs, owner, self.results)
        self.results.write_reports()
        return self.results.close()

    def run_on_service(self, server: str, *, detach: bool) -> int:
        catalog, options, results = self.plugins.catalog(), self.options, self.results
        scenarios = submit.read(self.files, catalog, self.selection, remote=True)
        client, results.server = connect.make_client(self.settings, server), server
        served = [name for host in client.hosts() for name in host.rigs] if self.each_rig else []
        members = submit.members(
            scenarios, submit.on_each_rig(client, options, self.each_rig, served), options
        )
        with interrupts.deferred():
            with results.reporting():
                detached = False
                if suite := self.grouping.suite(members, options):
                    detached = remote_command.run_suite(client, suite, self.key, results, detach=detach)
                else:
                    detached = remote_command.run_each(client, members, self.key, results, detach=detach)
            return results.close(detached=detached)


def rejudge_run(
    plugins: Plugins,
    run: str,
    scenario: Path | None,
    server: str | None,
    options: RunOptions,
    results: Results,
) -> int:
    settings, service = Settings.load(), connect.open_runs(server)
    found = service.run(run)
    options = options.model_copy(update={"rejudge": found.id})
    stored = stored_bundle(service, found)
    selection = Selection(inherited=stored.variables)
    command = RunCommand(settings, plugins, [scenario or stored], options, None, results, selection)
    return command.start(server or settings.server, None, 1, detach=False)
