"""Turns the paths on a command line into runs, here or on a service."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from faultwright.errors import FaultwrightError, UnknownName, explain
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.rig_service import RigService
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.suite import Member, NewSuite, RefusedMember
from faultwright.records.suite_requests import SuiteFilter
from faultwright.scenario.bundle import Bundle, OnDisk
from faultwright.scenario.selection import Selection, select
from faultwright.scenario.template.combinations import naming
from faultwright.syntax.plain_text import as_unicode, unwrapped, without_controls
from faultwright.system.clock import now
from faultwright.wording import clip
from faultwright_cli.options import from_flags
from faultwright_cli.output import terminal


def refusal(file: str | Path, error: Exception, variables: Mapping[str, str] | None = None) -> RefusedMember:
    """It is named after its file, since the scenario may not have been read."""
    return RefusedMember(as_unicode(Path(file).stem), as_unicode(explain(error)), variables=variables)


def unstored(refused: RefusedMember) -> Run:
    """An `incomplete` run document for a scenario that the service never stored. It has no id."""
    at = now()
    about = {"id": "", "name": refused.name, "variables": refused.variables or {}, "reason": refused.reason}
    unproved = {"state": "finished", "outcome": "incomplete", "exit_code": 2}
    return Run.model_validate({**about, **unproved, "created_at": at, "finished_at": at})


def read(
    files: Sequence[Path | Bundle], catalog: Catalog, selection: Selection, *, remote: bool
) -> list[Bundle | RefusedMember]:
    """One entry for each combination of each selected scenario, or one for a file that cannot be read.

    Raises `FaultwrightError` if the selection is empty, or has a variable that none of them has.
    """
    scenarios: list[Bundle | RefusedMember] = [each for each in files if isinstance(each, Bundle)]
    paths = [each for each in files if isinstance(each, Path)]
    for selected in select(paths, selection, terminal.err) if paths else ():
        if selected.error:
            scenarios.append(refusal(selected.path, selected.error))
        scenarios += [_bundle(selected.path, each, catalog, remote=remote) for each in selected.combinations]
    return scenarios


def _bundle(path: Path, scenario: OnDisk, catalog: Catalog, *, remote: bool) -> Bundle | RefusedMember:
    try:
        if remote:
            return scenario.for_service(catalog)
        with naming(scenario.variables):
            scenario.plan(catalog)
        return scenario.bundle()
    except FaultwrightError as error:
        return refusal(path, error, scenario.template.known(scenario.variables))


def on_each_rig(
    service: RigService, options: RunOptions, tag: str | None, among: list[str]
) -> list[RunOptions]:
    """`among` has the rigs that the runs' own lab hosts offer. A state folder may know others too."""
    if tag is None:
        return [options]
    rigs = [rig for rig in service.rigs() if rig.name in among]
    if not rigs:
        raise FaultwrightError("--each-rig: no lab host has a rig. Give the inventory with --lab")
    if not (chosen := [rig.name for rig in rigs if tag in rig.tags]):
        raise UnknownName("tag", tag, (each for rig in rigs for each in rig.tags), "on any rig")
    return [options.model_copy(update={"rig": name}) for name in chosen]


def members(
    scenarios: Sequence[Bundle | RefusedMember], each_rig: Sequence[RunOptions], options: RunOptions
) -> list[Member | RefusedMember]:
    """One for each run, and the refused scenarios last."""
    refused = [replace(each, options=options) for each in scenarios if isinstance(each, RefusedMember)]
    bundles = [each for each in scenarios if isinstance(each, Bundle)]
    return [*(Member(bundle, on_rig) for bundle in bundles for on_rig in each_rig), *refused]


def with_callback(members: Sequence[Member | RefusedMember], url: str | None) -> list[Member | RefusedMember]:
    return [
        replace(each, options=each.options.model_copy(update={"callback_url": url})) if each.options else each
        for each in members
    ]


@dataclass(frozen=True)
class Grouping:
    """Whether a command's runs are a suite, and its name."""

    name: str = "suite"
    even_one: bool = False

    @classmethod
    def of(cls, paths: Sequence[Path], name: str | None) -> Self:
        """A folder is a suite however few runs it gives, so that a script always finds one."""
        if name is not None:
            return cls(from_flags(SuiteFilter, name=name).name or cls.name, even_one=True)
        folders = any(map(os.path.isdir, paths))
        around = Path(os.path.commonpath([*map(os.path.abspath, paths)]))
        name = around.name if folders or len(set(paths)) > 1 else around.stem
        return cls(clip(without_controls(unwrapped(as_unicode(name))), 200) or cls.name, folders)

    def suite(self, members: Sequence[Member | RefusedMember], options: RunOptions) -> NewSuite | None:
        if len(members) == 1 and not self.even_one:
            return None
        return NewSuite(
            name=self.name,
            members=with_callback(members, None),
            callback_url=options.callback_url,
            labels=options.labels,
            keep_going=True,
        )
