"""What `schedule add` stores: one run, or a suite."""

from collections.abc import Sequence
from pathlib import Path

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, WithDetails
from faultwright.plugins.catalog import Catalog
from faultwright.records.requests import RunOptions, Submission
from faultwright.records.suite import Member, RefusedMember
from faultwright.records.suite_requests import SuiteRequest
from faultwright.scenario.selection import Selection
from faultwright_cli import compose, connect
from faultwright_cli.actions import submit
from faultwright_cli.actions.submit import Grouping
from faultwright_cli.options import scenario_files


def to_schedule(
    name: str, paths: list[Path], catalog: Catalog, selection: Selection, each_rig: Sequence[RunOptions]
) -> dict[str, Submission | SuiteRequest]:
    """The `run` or the `suite` of the request. Unlike `run`, it stops at a scenario that is refused."""
    scenarios = submit.read(scenario_files(paths), catalog, selection, remote=True)
    if reasons := [each.reason for each in scenarios if isinstance(each, RefusedMember)]:
        raise WithDetails(*reasons) if reasons[1:] else FaultwrightError(reasons[0])
    members = submit.members(scenarios, each_rig, each_rig[0])
    if suite := Grouping(name, Grouping.of(paths, None).even_one).suite(members, each_rig[0]):
        return {"suite": SuiteRequest.of(suite)}
    [only] = members
    assert isinstance(only, Member)
    return {"run": Submission.of(only.bundle, only.options)}


def on_each_rig_of_service(server: str | None, options: RunOptions, tag: str) -> list[RunOptions]:
    settings = Settings.load()
    if server := server or settings.server:
        hosts = connect.make_client(settings, server).hosts()
    else:
        from faultwright.service.runs import SERVICE

        hosts = compose.make_local_hosts(compose.open_storage(settings), SERVICE).hosts()
    served = [name for host in hosts for name in host.rigs]
    return submit.on_each_rig(connect.open_rigs(server), options, tag, served)
