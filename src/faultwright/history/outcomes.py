"""Explains a series' failures: as a regression, as flakiness, or by a rig.

Only a pass and a failure count. An incomplete run neither starts nor ends anything.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from faultwright.grading.images import tested_digest
from faultwright.history.versions import changes, unknown
from faultwright.records.history import Flakiness, Onset, PastRun, SuspectRig

_MORE_THAN_CHANCE = 3
"""How many failures in a row mean something, in a scenario that has failed and recovered by itself."""


@dataclass(frozen=True)
class Explanation:
    failing: Onset | None
    flaky: Flakiness | None
    suspect_rigs: list[SuspectRig]


def explain(series: Sequence[PastRun], unsure: Collection[str] = ()) -> Explanation:
    """`series` is oldest first. `unsure` are the facts that may be no version."""
    runs = [run for run in series if run.outcome in ("passed", "failed")]
    suspects = _suspects(runs)
    if any(_recovered(group) for group, _ in _mixed(_without(runs, suspects), unsure)):
        least = _MORE_THAN_CHANCE
        suspects = {rig: failed for rig, failed in suspects.items() if len(failed) >= least}
    else:
        least = 1
    runs = _without(runs, suspects)
    return Explanation(
        _onset(runs, least),
        _flakiness(runs, unsure),
        [SuspectRig(rig=rig, failed=[run.id for run in failed]) for rig, failed in suspects.items()],
    )


def _failed(run: PastRun) -> bool:
    return run.outcome == "failed"


def _last_failures(runs: Sequence[PastRun]) -> list[PastRun]:
    return [*takewhile(_failed, reversed(runs))][::-1]


def _without(runs: Sequence[PastRun], suspects: dict[str, list[PastRun]]) -> list[PastRun]:
    blamed = {run.id for failed in suspects.values() for run in failed}
    return [run for run in runs if run.id not in blamed]


def _inputs(run: PastRun, leaving_out: Collection[str] = ()) -> Hashable:
    versions = frozenset(each for each in run.versions.items() if each[0] not in leaving_out)
    return run.revision, tested_digest(run), versions


def _onset(runs: Sequence[PastRun], least: int) -> Onset | None:
    """A rerun that passes does not hide the failure that it repeats, unless it tested another image."""
    failing = {None, *(tested_digest(run) for run in runs if _failed(run))}
    counted = [run for run in runs if _failed(run) or not run.rerun or tested_digest(run) not in failing]
    failed = _last_failures(counted)
    if not failed or (least > 1 and sum(not run.rerun for run in failed) < least):
        return None
    first, passed = failed[0], counted[: -len(failed)][-1:]
    return Onset(
        run=first.id,
        at=first.created_at,
        failures=len(failed),
        last_passed=passed[0].id if passed else None,
        changes=changes(passed[0], first) if passed else [],
    )


def _mixed(runs: Sequence[PastRun], unsure: Collection[str]) -> Iterator[tuple[list[PastRun], list[str]]]:
    """Each group of like runs with both outcomes, and what is not known to have been the same in it.

    With anything unknown, one change of outcome is more likely a change that nobody recorded.
    """
    doubted = sorted({fact for run in runs for fact in run.versions if fact in unsure})
    for leaving_out in [[], doubted] if doubted else [[]]:
        groups: dict[Hashable, list[PastRun]] = {}
        for run in runs:
            groups.setdefault((run.rig, _inputs(run, leaving_out)), []).append(run)
        for group in groups.values():
            doubts = [*leaving_out, *unknown(group[0])]
            turns = [new for old, new in pairwise(group) if old.outcome != new.outcome]
            if len(turns) > bool(doubts) or any(run.rerun for run in turns):
                yield group, doubts


def _recovered(group: Sequence[PastRun]) -> bool:
    return any(_failed(old) and not _failed(new) for old, new in pairwise(group))


def _flakiness(runs: Sequence[PastRun], unsure: Collection[str]) -> Flakiness | None:
    if not (mixed := [*_mixed(runs, unsure)]):
        return None
    certain = [(group, doubts) for group, doubts in mixed if not doubts]
    shown = {run.id for group, _ in certain or mixed for run in group}
    return Flakiness(
        passed=[run.id for run in runs if run.id in shown and not _failed(run)],
        failed=[run.id for run in runs if run.id in shown and _failed(run)],
        unknown=sorted({what for _, doubts in certain or mixed for what in doubts}),
    )


def _suspects(runs: Sequence[PastRun]) -> dict[str, list[PastRun]]:
    """By rig, the failures that are put down to it. Only a series that has had several rigs has any."""
    found: dict[str, list[PastRun]] = {}
    failures = [run for run in runs if _failed(run)]
    for rig in dict.fromkeys(run.rig for run in failures if run.rig):
        only_there = len(failures) > 1 and all(run.rig == rig for run in failures)
        failed = failures if only_there else _last_failures([run for run in runs if run.rig == rig])
        if failed and _passed_elsewhere(runs, failed):
            found[rig] = failed
    rest = _without(runs, found)
    if (failed := _last_failures(rest)) and failed[0].rig and _came_with_the_rig(rest, failed):
        found[failed[0].rig] = failed
    return found


def _passed_elsewhere(runs: Sequence[PastRun], failed: Sequence[PastRun]) -> bool:
    """Whether another rig passed between these failures, or later with the inputs of one of them."""
    ids, inputs = [run.id for run in runs], set(map(_inputs, failed))
    first, last = ids.index(failed[0].id), ids.index(failed[-1].id)
    return any(
        not _failed(run) and run.rig != failed[0].rig and (position < last or _inputs(run) in inputs)
        for position, run in enumerate(runs[first:], first)
    )


def _came_with_the_rig(runs: Sequence[PastRun], failed: Sequence[PastRun]) -> bool:
    """Whether the newest failures began with a move to one rig, and no new version explains them better."""
    rig, earlier = failed[0].rig, runs[: -len(failed)]
    if not earlier or earlier[-1].rig == rig or any(run.rig != rig for run in failed):
        return False
    proven = any(run.rig == rig and not _failed(run) for run in earlier)
    return not proven or _inputs(earlier[-1]) == _inputs(failed[0])
