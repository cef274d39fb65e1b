"""Turns the paths on a command line into runs, here or on a service."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from faultwright.errors import Denied, FaultwrightError, Unavailable, UnknownName, explain
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.service import RigService, RunService
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.scenario.bundle import Bundle, OnDisk
from faultwright.scenario.selection import Selection, select
from faultwright.scenario.template.combinations import describe, naming
from faultwright.syntax.plain_text import as_unicode
from faultwright.system.clock import now
from faultwright_cli.actions.follow import Follower


@dataclass(frozen=True)
class Refused:
    name: str
    reason: str

    @classmethod
    def of(cls, file: str | Path, error: Exception) -> Self:
        return cls(name_of_file(file), as_unicode(explain(error)))

    def document(self) -> Run:
        """An `incomplete` run document for this scenario. It has no id, since the service never stored it."""
        at = now()
        unproved = {"state": "finished", "outcome": "incomplete", "exit_code": 2, "reason": self.reason}
        return Run.model_validate(
            {"id": "", "name": self.name, "created_at": at, "finished_at": at, **unproved}
        )


def read(
    files: Sequence[Path | Bundle], catalog: Catalog, selection: Selection, *, remote: bool
) -> list[Bundle | Refused]:
    """One entry for each combination of each selected scenario, or one for a file that cannot be read.

    Raises `FaultwrightError` if the selection is empty, or has a variable that none of them has.
    """
    scenarios: list[Bundle | Refused] = [each for each in files if isinstance(each, Bundle)]
    paths = [each for each in files if isinstance(each, Path)]
    for selected in select(paths, selection) if paths else ():
        if selected.error:
            scenarios.append(Refused.of(selected.path, selected.error))
        scenarios += [_bundle(selected.path, each, catalog, remote=remote) for each in selected.combinations]
    return scenarios


def _bundle(path: Path, scenario: OnDisk, catalog: Catalog, *, remote: bool) -> Bundle | Refused:
    try:
        if remote:
            return scenario.for_service(catalog)
        with naming(scenario.variables):
            scenario.plan(catalog)
        return scenario.bundle()
    except FaultwrightError as error:
        refused, values = Refused.of(path, error), describe(scenario.variables)
        return replace(refused, name=f"{refused.name} [{values}]") if values else refused


def name_of_file(file: str | Path) -> str:
    """What a run is called until its scenario has been read."""
    return as_unicode(Path(file).stem)


def on_each_rig(
    service: RigService, options: RunOptions, tag: str | None, among: list[str]
) -> list[RunOptions]:
    """`among` has the rigs that the runs' own lab hosts offer. A state folder may know others too."""
    if tag is None:
        return [options]
    rigs = [rig for rig in service.rigs() if rig.name in among]
    if not (chosen := [rig.name for rig in rigs if tag in rig.tags]):
        raise UnknownName("tag", tag, (each for rig in rigs for each in rig.tags), "on any rig")
    return [options.model_copy(update={"rig": name}) for name in chosen]


def submit(
    service: RunService, follower: Follower, scenarios: list[Bundle | Refused], each: list[RunOptions]
) -> tuple[list[Run], list[Refused], Exception | None]:
    """An unexpected error ends the submissions. It is returned, so that the earlier runs can be cancelled."""
    runs: list[Run] = []
    unexpected = None
    refused = [scenario for scenario in scenarios if isinstance(scenario, Refused)]
    for bundle in scenarios:
        for options in each if isinstance(bundle, Bundle) else ():
            assert isinstance(bundle, Bundle)
            try:
                if follower.interrupted:
                    raise FaultwrightError("interrupted before it was submitted")
                if unexpected:
                    raise FaultwrightError("not submitted, because an earlier submission met an error")
                runs.append(service.submit(bundle, options))
            except FaultwrightError as error:
                if isinstance(error, Unavailable | Denied) and not runs:
                    raise
                refused.append(Refused.of(bundle.label, error))
            except Exception as error:
                unexpected = error
                refused.append(Refused.of(bundle.label, error))
    return runs, refused, unexpected
