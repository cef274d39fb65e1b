"""What `resume` does: it finishes interrupted `run` commands, and answers for all of their runs."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.records.suite import Suite, is_suite_id
from faultwright.records.wire import updated
from faultwright_cli import compose
from faultwright_cli.actions import local_command
from faultwright_cli.actions.results import Results
from faultwright_cli.options import Plugins
from faultwright_cli.output import logs, terminal
from faultwright_cli.stacks.command_folder import (
    CommandFolder,
    Invocation,
    owners_with_folders,
    saved_invocation,
)
from faultwright_cli.stacks.local import LocalStack
from faultwright_cli.temporal.binary import find_temporal

if TYPE_CHECKING:
    from faultwright.service.runs import Runs


def resume_runs(plugins: Plugins, run: str | None, lab: Path | None, results: Results) -> int:
    settings = Settings.load()
    storage = compose.open_storage(settings)
    service = compose.make_runs(settings, storage, Catalog.of())
    suites = compose.make_suites(service)
    if not run:
        owners = _interrupted(settings, service)
    elif (owner := (suites if is_suite_id(run) else service).owner_of(run)).startswith(compose.LOCAL):
        owners = [owner]
    else:
        kind, found = ("suite", suites.suite(run)) if is_suite_id(run) else ("run", service.run(run))
        if found.state != "finished":
            raise FaultwrightError(
                f"{kind} {found.id} belongs to the service, and goes on when that is started"
            )
        with results.reporting():
            for each in results.begin(suites, found).runs() if isinstance(found, Suite) else [found]:
                results.add(service, service.run(each.id))
        return results.close()
    logs.start(settings, daemon=False)

    def saved(owner: str) -> Invocation:
        invocation = saved_invocation(settings, owner)
        invocation = invocation or Invocation(plugins=plugins.specs(), installed=plugins.installed)
        return updated(invocation, lab=lab.absolute()) if lab else invocation

    # Every folder is kept until the reports are written, so that another crash forgets no command.
    with ExitStack() as locked:
        folders = []
        with results.reporting():
            for owner in owners:
                results.awaited[owner] = local_command.documents(service, owner, saved(owner))
            results.expect([])
            for owner in owners:
                try:
                    # Locked one at a time: a run would wait for ever for a rig of a command that looks alive.
                    folders.append(folder := locked.enter_context(CommandFolder(settings, owner)))
                    _resume(settings, storage, service, folder, saved(owner), results)
                except FaultwrightError as error:
                    terminal.error(error)
                    results.cut_short = True
                    locked.close()  # Or the next command's runs would wait for this one's rigs.
        return local_command.close(results, folders)


def _interrupted(settings: Settings, service: "Runs") -> list[str]:
    """The owners of this database whose command died before it had reported."""
    unfinished, owners = service.unfinished(), []
    for owner in dict.fromkeys([*owners_with_folders(settings), *unfinished]):
        if compose.is_interrupted(settings, owner):
            saved = saved_invocation(settings, owner)
            if (saved and saved.database == service.uow.database.id) or service.of_owner(owner):
                owners.append(owner)
    if not owners:
        raise FaultwrightError("no local run is interrupted, so there is nothing to resume")
    # Resume last the owners whose runs are all queued: they may need a rig that another owner has.
    return sorted(
        owners,
        key=lambda each: all(service.summary(run).state == "queued" for run in unfinished.get(each, ())),
    )


def _resume(
    settings: Settings,
    storage: compose.Storage,
    service: "Runs",
    folder: CommandFolder,
    invocation: Invocation,
    results: Results,
) -> None:
    owner = folder.owner
    if owner in service.unfinished() or not invocation.submitted:
        binary = find_temporal(settings.temporal_bin)
        with LocalStack(settings, folder, invocation, invocation.catalog(), binary) as stack:
            local_command.finish(stack, folder, invocation, results)
    else:
        local_command.show_finished(
            service, local_command.documents(service, owner, invocation), owner, results
        )
        compose.make_local_hosts(storage, owner).forget_all()
