"""What `run` and `rejudge` do."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.protocol.service import stored_bundle
from faultwright.records.requests import RunOptions
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.selection import Selection
from faultwright_cli import compose
from faultwright_cli.actions import local_command, submit
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import Refused
from faultwright_cli.options import Plugins, from_flags
from faultwright_cli.output import logs, terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation
from faultwright_cli.stacks.local import LocalStack
from faultwright_cli.temporal.binary import find_temporal


def run_options(labels: list[str], **options: Any) -> RunOptions:
    pairs = [label.partition("=") for label in labels]
    if (wrong := next(("".join(pair) for pair in pairs if not (pair[0] and pair[1])), None)) is not None:
        raise FaultwrightError(f"--label {wrong!r} must look like KEY=VALUE")
    keys = [key for key, _, _ in pairs]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise FaultwrightError(f"--label {twice!r} is given twice. Keep one")
    return from_flags(RunOptions, labels={key: value for key, _, value in pairs}, **options)


def chosen_server(settings: Settings, server: str | None, lab: Path | None, *, detach: bool) -> str | None:
    """The service that the runs go to, if any. The flags of the other kind of run are refused."""
    server = server or settings.server
    if server and lab:
        raise FaultwrightError(f"--lab is for a local run. On {server}, the lab hosts have the inventories")
    if detach and not server:
        raise FaultwrightError("--detach needs --server: a local run lives in this process")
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

    def start(self, server: str | None, lab: Path | None, jobs: int | None, *, detach: bool) -> int:
        if server:
            return self.run_on_service(server, detach=detach)
        return self.run_locally(lab, jobs or os.cpu_count() or 1)

    def run_locally(self, lab: Path | None, jobs: int) -> int:
        catalog, results = self.plugins.catalog(), self.results
        scenarios = submit.read(self.files, catalog, self.selection, remote=False)
        if not any(isinstance(each, Bundle) for each in scenarios):
            service = compose.make_runs(self.settings, compose.open_storage(self.settings), catalog)
            for each in scenarios:
                assert isinstance(each, Refused)
                results.add(service, service.refuse(each.name, each.reason, self.options))
            results.write_reports()
            return results.close()
        invocation = Invocation(
            plugins=self.plugins.specs(),
            installed=self.plugins.installed,
            lab=lab and lab.absolute(),
            folder=_working_folder(),
            jobs=jobs,
        )
        logs.start(self.settings, daemon=False)
        binary = find_temporal(self.settings.temporal_bin)
        with interrupts.deferred(), CommandFolder.new(self.settings) as folder:
            with results.reporting(), LocalStack(self.settings, folder, invocation, catalog, binary) as stack:
                own_rigs = [name for host in stack.hosts.hosts() for name in host.rigs]
                each_rig = submit.on_each_rig(stack.rigs, self.options, self.each_rig, own_rigs)
                planned = local_command.plan(stack.runs, invocation, scenarios, each_rig, self.options)
                local_command.finish(stack, folder, planned, results)
            return local_command.close(results, [folder])

    def run_on_service(self, server: str, *, detach: bool) -> int:
        catalog, results = self.plugins.catalog(), self.results
        scenarios = submit.read(self.files, catalog, self.selection, remote=True)
        client = compose.make_client(self.settings, server)
        follower = Follower(client, cancels=True)
        served = [name for host in client.hosts() for name in host.rigs] if self.each_rig else []
        each_rig = submit.on_each_rig(client, self.options, self.each_rig, served)
        with interrupts.deferred():
            with results.reporting():
                runs, refused, unexpected = submit.submit(client, follower, scenarios, each_rig)
                with follower.cancelling_on_error(runs, results.update):
                    results.expect(runs)
                    for each in refused:
                        results.add(client, each.document())
                    if unexpected:
                        raise unexpected
                if detached := detach and not follower.interrupted:
                    for run in runs:
                        terminal.out(run.model_dump_json(ensure_ascii=True) if results.as_json else run.id)
                else:
                    for run in runs:
                        link = f"  {run.links.temporal_ui}" if run.links.temporal_ui else ""
                        terminal.err(f"run {run.id}: {run.title}{link}")
                    results.follow(client, follower, runs, "wait")
            if not results.cut_short and detached:
                return 2 if refused else 0
            return results.close()


def _working_folder() -> Path:
    """If it has been deleted, its old name serves: no relative path can be found in either case."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD", "/"))


def rejudge_run(
    plugins: Plugins,
    run: str,
    scenario: Path | None,
    server: str | None,
    options: RunOptions,
    results: Results,
) -> int:
    settings, service = Settings.load(), compose.open_runs(server)
    found = service.run(run)
    options = options.model_copy(update={"rejudge": found.id})
    stored = stored_bundle(service, found)
    selection = Selection(inherited=stored.variables)
    command = RunCommand(settings, plugins, [scenario or stored], options, None, results, selection)
    return command.start(server or settings.server, None, 1, detach=False)
