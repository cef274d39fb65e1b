"""Says what a run ran on. Only the way in which a fact changes shows whether it is a version."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from faultwright.grading.images import short_name, tested_digest, tested_image
from faultwright.history.measures import Measured
from faultwright.records.history import Change, PastRun


@dataclass(frozen=True)
class Versions:
    ignored: frozenset[str] = frozenset()
    """Facts that are no version, such as an uptime or the id of a boot."""
    unsure: frozenset[str] = frozenset()
    """Facts that no two runs share. A build of each night looks like that, and so does a clock."""

    @classmethod
    def of(cls, runs: Iterable[Measured]) -> Self:
        """Give it other runs of the same suites too: a version is the same for all of them on one rig."""
        readers: dict[str, list[Measured]] = {}
        for run in sorted({each.position: each for each in runs}.values(), key=lambda each: each.position):
            for fact in run.measures.facts:
                readers.setdefault(fact, []).append(run)
        ignored = {
            fact
            for fact, own in readers.items()
            if _changes_within_runs(fact, own) or _changes_within_suites(fact, own)
        }
        unsure = {fact for fact, own in readers.items() if len(own) > 2 and _never_repeats(fact, own)}
        return cls(frozenset(ignored), frozenset(unsure - ignored))

    def describe(self, series: Sequence[Measured]) -> list[PastRun]:
        """A fact that only some of the runs have is unknown for the others."""
        facts = {fact: None for run in series for fact in run.measures.facts if fact not in self.ignored}
        return [
            PastRun(
                **dict(run.summary),
                rerun=run.rerun,
                versions={**{fact: _value(run, fact) for fact in facts}, **run.measures.tools},
                revision=run.measures.revision,
                file=run.measures.file,
                times=run.measures.times,
            )
            for run in series
        ]


def _value(run: Measured, fact: str) -> str | None:
    return " then ".join(dict.fromkeys(run.measures.facts.get(fact, ()))) or None


def _never_repeats(fact: str, runs: Sequence[Measured]) -> bool:
    return len({run.measures.facts[fact][0] for run in runs}) == len(runs)


def _changes_within_runs(fact: str, runs: Sequence[Measured]) -> bool:
    """A version changes in a run that updates it, but then such runs start from the same one."""
    reread = [run for run in runs if len(run.measures.facts[fact]) > 1]
    changed = sum(len(set(run.measures.facts[fact])) > 1 for run in reread)
    return changed > len(reread) / 2 and _never_repeats(fact, reread)


def _changes_within_suites(fact: str, runs: Sequence[Measured]) -> bool:
    together: dict[tuple[str, str, str | None], list[str]] = {}
    for run in runs:
        if (suite := run.summary.suite) and (rig := run.summary.rig):
            alike = together.setdefault((suite, rig, tested_digest(run.summary)), [])
            alike.append(run.measures.facts[fact][0])
    changed = [one != other for values in together.values() for one, other in pairwise(values)]
    return sum(changed) > max(1, len(changed) / 2)


def changes(before: PastRun, after: PastRun) -> list[Change]:
    old, new = _circumstances(before), _circumstances(after)
    others = [
        Change(what=what, before=old.get(what), after=new.get(what))
        for what in {**old, **new}
        if old.get(what) != new.get(what)
    ]
    if tested_digest(before) == tested_digest(after):
        return others
    return [Change(what="image", before=_image(before), after=_image(after)), *others]


def _image(run: PastRun) -> str | None:
    return short_name(image) if (image := tested_image(run)) else None


def _circumstances(run: PastRun) -> Mapping[str, str | None]:
    return {**run.versions, "scenario": run.revision, "rig": run.rig}


def unknown(run: PastRun) -> list[str]:
    """What the run cannot vouch for. Equipment that has no fact and no image may have changed unseen."""
    missing = [what for what, value in run.versions.items() if value is None]
    tools = ("referee ", "arm ", "vertical ", "baseline")
    if run.rig and not tested_image(run) and all(what.startswith(tools) for what in run.versions):
        missing.append("substrate")
    return missing if run.revision else [*missing, "scenario"]
