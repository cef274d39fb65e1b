"""What `show`, `cancel` and `wait` do with a suite's id."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from faultwright.protocol.service import RunService, SuiteService
from faultwright.records.run import Run
from faultwright.records.suite import Suite, is_suite_id
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.output import suite_summary, terminal
from faultwright_cli.signals import interrupts

_MOST_CAUSES = 10


def show_suite(service: RunService, suites: SuiteService, suite: Suite, results: Results) -> None:
    """As it stands, with a line for each run."""
    reported = results.include(suites, suite)
    suite_summary.show(reported, results.report_of(suite), results.console, every_run=True)
    if results.as_json:
        terminal.out(suite.model_dump_json(ensure_ascii=True))
    if results.writes_files:
        for run in suite.runs:
            results.collect(service, service.run(run.id))
        results.write_reports()


def wait_for(service: RunService, suites: SuiteService, ids: Sequence[str], results: Results) -> int:
    """The exit code of these runs and suites, once they have finished."""
    found: dict[str, Run] = {}
    for each in ids:
        if is_suite_id(each):
            found |= {run.id: run for run in results.begin(suites, suites.suite(each)).runs()}
        else:
            run = service.run(each)
            found[run.id] = run
    for waiting_for, runs in islice(_by_cause(found.values()).items(), _MOST_CAUSES):
        more = f" and {len(runs) - 1} more are" if runs[1:] else " is"
        terminal.err(f"run {runs[0]}{more} waiting for {waiting_for}")
    with interrupts.deferred(), results.reporting():
        results.follow(service, Follower(service, cancels=False), [*found.values()], "wait")
    return results.close()


def _by_cause(runs: Iterable[Run]) -> dict[str, list[str]]:
    causes = defaultdict(list)
    for run in runs:
        if run.waiting_for:
            causes[run.waiting_for].append(run.id)
    return causes
