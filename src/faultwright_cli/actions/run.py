"""What `run` and `resume` do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.service import stored_bundle
from faultwright.records.requests import RunOptions
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright_cli import compose
from faultwright_cli.actions import submit
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import Refused
from faultwright_cli.options import Plugins, from_flags
from faultwright_cli.output import logs, terminal
from faultwright_cli.stacks.local import Invocation, LocalStack, saved_invocation


def run_options(labels: list[str], **options: Any) -> RunOptions:
    pairs = [label.partition("=") for label in labels]
    if (wrong := next(("".join(pair) for pair in pairs if not (pair[0] and pair[1])), None)) is not None:
        raise FaultwrightError(f"--label {wrong!r} must look like KEY=VALUE")
    keys = [key for key, _, _ in pairs]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise FaultwrightError(f"--label {twice!r} is given twice. Keep one")
    return from_flags(RunOptions, labels={key: value for key, _, value in pairs}, **options)


@dataclass(frozen=True)
class RunCommand:
    settings: Settings
    plugins: Plugins
    files: Sequence[Path | Bundle]
    options: RunOptions
    each_rig: str | None
    results: Results

    def run_locally(self, lab: Path | None, jobs: int) -> int:
        catalog, results = self.plugins.catalog(), self.results
        scenarios = [submit.read(file, catalog, remote=False) for file in self.files]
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
            folder=Path.cwd(),
            jobs=jobs,
        )
        logs.start(self.settings, daemon=False)
        with LocalStack(self.settings, invocation, catalog) as stack:
            service, follower = stack.runs, Follower(stack.runs, cancels=True)
            stack.serve(follower.fail)
            own_rigs = [name for host in stack.hosts.hosts() for name in host.rigs]
            each_rig = submit.on_each_rig(stack.rigs, self.options, self.each_rig, own_rigs)
            with follower.handling_signals():
                runs, refused = submit.submit(service, follower, scenarios, each_rig)
                runs += [service.refuse(each.name, each.reason, self.options) for each in refused]
                results.follow(service, follower, runs, "resume")
        return results.close()

    def run_on_service(self, server: str, *, detach: bool) -> int:
        catalog, results = self.plugins.catalog(), self.results
        scenarios = [submit.read(file, catalog, remote=True) for file in self.files]
        client = compose.make_client(self.settings, server)
        follower = Follower(client, cancels=True)
        each_rig = submit.on_each_rig(client, self.options, self.each_rig)
        with follower.handling_signals():
            runs, refused = submit.submit(client, follower, scenarios, each_rig)
            results.expect(runs)
            for each in refused:
                results.add(client, each.document())
            if detach and not follower.interrupted:
                for run in runs:
                    terminal.out(run.model_dump_json(ensure_ascii=True) if results.as_json else run.id)
                results.write_reports()
                return 2 if refused else 0
            for run in runs:
                terminal.err(
                    f"run {run.id}: {run.name}"
                    + (f"  {run.links.temporal_ui}" if run.links.temporal_ui else "")
                )
            results.follow(client, follower, runs, "wait")
        return results.close()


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
    command = RunCommand(
        settings, plugins, [scenario or stored_bundle(service, found)], options, None, results
    )
    if server := server or settings.server:
        return command.run_on_service(server, detach=False)
    return command.run_locally(None, 1)


def resume_runs(plugins: Plugins, run: str | None, lab: Path | None, results: Results) -> int:
    settings = Settings.load()
    service = compose.make_runs(settings, compose.open_storage(settings), Catalog.of())
    owners = {owner: runs for owner, runs in service.unfinished().items() if owner.startswith(compose.LOCAL)}
    if run:
        found = service.run(run)
        if found.state == "finished":
            results.add(service, found)
            results.write_reports()
            return results.close()
        owners = {owner: runs for owner, runs in owners.items() if found.id in runs}
        if not owners:
            raise FaultwrightError(f"run {found.id} belongs to the service, and goes on when that is started")
    else:
        owners = {owner: runs for owner, runs in owners.items() if compose.is_interrupted(settings, owner)}
        if not owners:
            raise FaultwrightError("no local run is interrupted, so there is nothing to resume")
    logs.start(settings, daemon=False)
    # Resume last the owners whose runs are all queued: they may need a rig that another owner has.
    for owner in sorted(
        owners, key=lambda each: all(service.summary(run).state == "queued" for run in owners[each])
    ):
        invocation = saved_invocation(settings, owner) or Invocation(
            plugins=plugins.specs(), installed=plugins.installed
        )
        if lab:
            invocation = updated(invocation, lab=lab.absolute())
        with LocalStack(settings, invocation, invocation.catalog(), owner) as stack:
            follower = Follower(stack.runs, cancels=True)
            stack.serve(follower.fail)
            with follower.handling_signals():
                results.follow(
                    stack.runs, follower, [stack.runs.run(each) for each in owners[owner]], "resume"
                )
        if follower.interrupted:
            break
    return results.close()
