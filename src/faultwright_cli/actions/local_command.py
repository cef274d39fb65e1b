"""The stages of a local `run` or `rerun` command. `resume` enters at whichever one the command had reached.

The whole list of runs is saved before the first is submitted, and their ids before the first starts.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, NotFound, Unavailable, explain
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.stored import StoredSuite
from faultwright.records.run import Run
from faultwright.records.suite import Member, NewSuite, RefusedMember, Suite
from faultwright.records.wire import updated
from faultwright.syntax.plain_text import as_unicode
from faultwright_cli import compose
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import unstored
from faultwright_cli.options import Plugins
from faultwright_cli.output import logs, terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation, PlannedRun, PlannedSuite
from faultwright_cli.stacks.local import LocalStack
from faultwright_cli.temporal.binary import find_temporal

if TYPE_CHECKING:
    from faultwright.service.runs import Runs
    from faultwright.service.suites import Suites


def start(
    settings: Settings,
    plugins: Plugins,
    catalog: Catalog,
    lab: Path | None,
    jobs: int | None,
    choose_runs: Callable[[LocalStack, Invocation], Invocation],
    results: Results,
) -> int:
    """Take a new command through every stage, and return its exit code."""
    invocation = Invocation(
        plugins=plugins.specs(),
        installed=plugins.installed,
        lab=lab and lab.absolute(),
        folder=_working_folder(),
        jobs=jobs or os.cpu_count() or 1,
    )
    logs.start(settings, daemon=False)
    binary = find_temporal(settings.temporal_bin)
    with interrupts.deferred(), CommandFolder.new(settings) as folder:
        with results.reporting(), LocalStack(settings, folder, invocation, catalog, binary) as stack:
            finish(stack, folder, choose_runs(stack, invocation), results)
        return close(results, [folder])


def _working_folder() -> Path:
    """If it has been deleted, its old name serves: no relative path can be found in either case."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD", "/"))


def plan(
    service: "Runs", invocation: Invocation, members: Sequence[Member | RefusedMember], suite: NewSuite | None
) -> Invocation:
    """Add the list of runs. The scenarios' files are stored, since they may be edited before a `resume`."""
    put = cache(service.store.put)
    return updated(
        invocation,
        planned=[PlannedRun.of(member, put) for member in members],
        suite=suite and PlannedSuite(name=suite.name, labels=suite.labels or {}),
    )


def submit(service: "Runs", folder: CommandFolder, invocation: Invocation) -> Invocation:
    """Give each planned run its id. What was submitted before a crash is found by its key."""
    # Idempotency keys are per user, and another user may be resuming.
    submitter = replace(service, caller=invocation.user or service.caller)
    folder.save(invocation := updated(invocation, database=service.uow.database.id, user=submitter.caller))
    if invocation.submitted:
        return invocation
    if invocation.suite or invocation.rerun:
        suite = _submit_suite_once(compose.make_suites(submitter), folder, invocation)
        if interrupts.received:
            compose.make_suites(service).cancel_suite(suite.id)  # Now, before any of its runs can start.
        planned = [PlannedRun(name=run.name, variables=run.variables, run=run.id) for run in suite.runs]
    else:
        planned = [
            updated(each, run=_submit_once(submitter, each, f"{folder.owner}/{position}"))
            for position, each in enumerate(invocation.planned)
        ]
    folder.save(invocation := updated(invocation, planned=planned))
    return invocation


def _submit_suite_once(suites: "Suites", folder: CommandFolder, invocation: Invocation) -> Suite:
    rerun, planned = invocation.rerun, invocation.suite
    key = rerun.key if rerun else folder.owner
    try:
        if rerun:
            return suites.rerun(rerun.suite, rerun.request, key)
        if earlier := suites.submitted_with(key):
            return suites.suite(earlier)
        assert planned
        stored = StoredSuite(**dict(planned), members=[*invocation.planned], keep_going=True)
        return suites.submit_suite(stored.restore(suites.runs.store.get), key)
    except FaultwrightError as error:
        if not isinstance(error, Unavailable):
            folder.forget()  # Nothing was stored, and `resume` would only be refused again.
        raise


def _submit_once(service: "Runs", planned: PlannedRun, key: str) -> str:
    if earlier := service.submitted_with(key):
        return earlier
    reason = planned.refusal or "interrupted before it was submitted"
    if planned.manifest and not interrupts.received:
        try:
            member = planned.restore(service.store.get)
            if isinstance(member, Member):
                return service.submit(member.bundle, member.options, key).id
            reason = member.reason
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
    reason = planned.refusal or "interrupted before it was started"
    if planned.run:
        try:
            return service.run(planned.run)
        except NotFound:
            reason = f"run {planned.run} is no longer in the database"
    return unstored(RefusedMember(planned.name, reason, variables=planned.variables))


def finish(stack: LocalStack, folder: CommandFolder, invocation: Invocation, results: Results) -> None:
    """Submit what is left, show the runs that have finished, and drive the others to their end."""
    service = stack.runs
    follower = Follower(service, cancels=True, suites=compose.make_suites(service))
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
    suites = compose.make_suites(service)
    for suite in dict.fromkeys(run.suite for run in runs if run.suite):
        results.begin(suites, suites.suite(suite))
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
