"""Compares what two runs were submitted with."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from faultwright.protocol.stored import Manifest
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Phase, Scenario
from faultwright.wording import clip, listing

_HOW_IT_IS_RUN = {
    "name",
    "rig",
    "timeout",
    "queue_timeout",
    "decision_timeout",
    "on_unanswered",
    "on_mismatch",
    "gate",
    "guard",
}


@dataclass(frozen=True)
class Submitted:
    manifest: Manifest
    scenario: Scenario
    """With its includes and variables, so it does not matter in which file or by what name a key was set."""
    sources: Collection[str]
    """The files that `scenario` was read from."""
    variables: Mapping[str, str]

    def same_scenario(self, other: "Submitted") -> bool:
        """Whether both do and expect the same. The contents of their other files may differ."""
        return self._substance == other._substance

    def differences(self, earlier: "Submitted") -> Iterator[str]:
        """How the earlier run was unlike this one. No value of a setup is quoted, since it may be secret."""
        ours, theirs = self.scenario, earlier.scenario
        if not self.same_scenario(earlier):
            other = [name for name, was in earlier.variables.items() if self.variables.get(name, was) != was]
            yield f"its variables differed: {listing(other, 5)}" if other else "it ran another scenario"
        if ours.substrate != theirs.substrate:
            yield f"its tier was {clip(theirs.substrate, 80)}"
        elif ours.setup != theirs.setup:
            yield "it had another setup"
        if _referees(ours) != _referees(theirs):
            yield "it had another referee, mode or options"
        files, before = self._files(), earlier._files()
        changed = {name for name, _ in files.items() ^ before.items()} or _configs(ours) ^ _configs(theirs)
        if changed:
            yield f"its config or other files differed: {listing((clip(n, 80) for n in sorted(changed)), 5)}"

    @cached_property
    def _substance(self) -> dict[str, Any]:
        return _substance(self.scenario)

    def _files(self) -> dict[str, str]:
        """The digests of the files beside the scenario, by the names that the scenario has for them."""
        folder = "/" + posixpath.dirname(self.manifest.scenario)
        return {
            posixpath.relpath("/" + name, folder): digest
            for name, digest in self.manifest.files.items()
            if name not in self.sources
        }


def sources_of(bundle: Bundle) -> set[str]:
    """What the bundle calls the scenario and its includes."""
    return {str(bundle.locate(Path(), layer.name)) for layer in bundle.template.layers}


def _substance(scenario: Scenario) -> dict[str, Any]:
    rest = scenario.model_dump(exclude={*_HOW_IT_IS_RUN, "phases", "arms"})
    # The path of a build often changes from night to night.
    arms = [arm.model_dump(exclude={"executable"}) for arm in scenario.arms or ()]
    return {**rest, "arms": arms, "phases": [*map(_without_notes, scenario.phases)]}


def _without_notes(phase: Phase) -> dict[str, Any]:
    own = phase.model_dump(exclude={"note", "phases"})
    return {**own, "phases": [*map(_without_notes, phase.phases or ())]}


def _referees(scenario: Scenario) -> object:
    arms = [(arm.referee, arm.mode, arm.options) for arm in scenario.arms or ()]
    return scenario.referee, scenario.mode, arms


def _configs(scenario: Scenario) -> set[str]:
    return {*scenario.config, *(name for arm in scenario.arms or () for name in arm.config or ())}
