"""The stages of a local `run` command. `resume` enters at whichever one the command had reached.

The whole list of runs is saved before the first is submitted, and their ids before the first starts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from faultwright.errors import NotFound, Unavailable, explain
from faultwright.protocol.stored import Manifest
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright.syntax.plain_text import as_unicode
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import Refused, name_of_file
from faultwright_cli.output import terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation, PlannedRun
from faultwright_cli.stacks.local import LocalStack

if TYPE_CHECKING:
    from faultwright.service.runs import Runs


def plan(
    service: "Runs",
    invocation: Invocation,
    scenarios: Sequence[Bundle | Refused],
    each_rig: Sequence[RunOptions],
    options: RunOptions,
) -> Invocation:
    """Add the list of runs. The scenarios' files are stored, since they may be edited before a `resume`."""
    planned, refused = [], []
    for scenario in scenarios:
        if isinstance(scenario, Refused):
            refused.append(PlannedRun(name=scenario.name, options=options, refusal=scenario.reason))
            continue
        for data in scenario.files.values():
            service.store.put(data)
        name, manifest = name_of_file(scenario.label), service.store.put(Manifest.of(scenario).encoded())
        planned += [PlannedRun(name=name, options=each, manifest=manifest) for each in each_rig]
    database = service.uow.database.id
    return updated(invocation, database=database, user=service.caller, planned=[*planned, *refused])


def submit(service: "Runs", folder: CommandFolder, invocation: Invocation) -> Invocation:
    """Give each planned run its id. One that was submitted before a crash is found by its key."""
    folder.save(invocation)
    if all(each.run for each in invocation.planned):
        return invocation
    # Idempotency keys are per user, and another user may be resuming.
    service = replace(service, caller=invocation.user or service.caller)
    planned = [
        updated(each, run=_submit_once(service, each, f"{folder.owner}/{position}"))
        for position, each in enumerate(invocation.planned)
    ]
    folder.save(invocation := updated(invocation, planned=planned))
    return invocation


def _submit_once(service: "Runs", planned: PlannedRun, key: str) -> str:
    if earlier := service.submitted_with(key):
        return earlier
    reason = planned.refusal or "interrupted before it was submitted"
    if planned.manifest and not interrupts.received:
        try:
            manifest = Manifest.model_validate_json(service.store.get(planned.manifest))
            return service.submit(manifest.bundle(service.store.get), planned.options, key).id
        except (Unavailable, OSError):
            raise
        except Exception as error:
            reason = as_unicode(explain(error))
    return service.refuse(planned.name, reason, planned.options, key).id


def documents(service: "Runs", owner: str, invocation: Invocation) -> list[Run]:
    """The command's runs as they stand. One that is not in the database counts as incomplete."""
    if not invocation.planned:
        return [service.run(each) for each in service.of_owner(owner)]
    return [_document(service, each) for each in invocation.planned]


def _document(service: "Runs", planned: PlannedRun) -> Run:
    if not planned.run:
        return Refused(planned.name, planned.refusal or "interrupted before it was started").document()
    try:
        return service.run(planned.run)
    except NotFound:
        return Refused(planned.name, f"run {planned.run} is no longer in the database").document()


def finish(stack: LocalStack, folder: CommandFolder, invocation: Invocation, results: Results) -> None:
    """Submit what is left, show the runs that have finished, and drive the others to their end."""
    service, follower = stack.runs, Follower(stack.runs, cancels=True)
    runs = documents(service, folder.owner, submit(service, folder, invocation))
    live = [run for run in runs if run.state != "finished"]
    if live:
        stack.serve(follower.fail)
    with follower.cancelling_on_error(live, results.update):
        show_finished(service, runs, folder.owner, results)
    results.follow(service, follower, live, "resume")


def show_finished(service: "Runs", runs: list[Run], owner: str, results: Results) -> None:
    for run in runs:
        results.update(run)
    results.awaited.pop(owner, None)
    for run in runs:
        if run.state == "finished":
            results.add(service, run)


def close(results: Results, folders: Sequence[CommandFolder]) -> int:
    """The exit code. Unless something is left to do or to report, the commands are over."""
    status = results.close()
    if not results.cut_short:
        for folder in folders:
            folder.remove()
    elif (
        results.runs and not results.awaited and all(run.state == "finished" for run in results.runs.values())
    ):
        terminal.err("The runs have finished. Report them again with: faultwright resume")
    return status
