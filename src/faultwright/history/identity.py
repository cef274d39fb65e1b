"""Sorts runs into series, each of which is one scenario across the nights."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

from faultwright.history.measures import Measured

Identity = tuple[str, tuple[tuple[str, str], ...], str | None, tuple[str, ...]]
_Free = Mapping[int, Sequence[Measured]]
"""By number, the series that no file of a suite has continued yet."""


def identity(name: str, variables: Mapping[str, str], rig: str | None, tags: Iterable[str]) -> Identity:
    """`rig` and `tags` are what the run asked for, so a run that takes any of several rigs keeps it."""
    return _composed(name), tuple(sorted(variables.items())), rig, tuple(sorted(set(tags)))


def identity_of(run: Measured) -> Identity:
    return identity(run.summary.name, run.summary.variables, run.rig, run.tags)


def into_series(runs: Iterable[Measured]) -> list[list[Measured]]:
    """Each is oldest first. A refused run is in every series that it may stand for, or else in its own."""
    ordered = sorted(runs, key=lambda run: run.position)
    alike = _across_edits(_grouped([run for run in ordered if not run.refused], identity_of))
    found = [series for own in alike for series in _by_file(own)]
    unplaced = []
    for run in (each for each in ordered if each.refused):
        places = [series for series in found if _stands_for(run, series)]
        for series in places:
            series.append(run)
        unplaced += [] if places else [run]
    in_order = [sorted(series, key=lambda run: run.position) for series in found]
    return [*in_order, *_grouped(unplaced, identity_of)]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _grouped(runs: Iterable[Measured], key: Callable[[Measured], Hashable]) -> list[list[Measured]]:
    groups: dict[Hashable, list[Measured]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return [*groups.values()]


def _across_edits(groups: list[list[Measured]]) -> list[list[Measured]]:
    """An edit that adds a variable, or takes one away, keeps the series if only one can be its other half."""
    by_names: dict[tuple[object, ...], dict[frozenset[str], list[list[Measured]]]] = {}
    for group in groups:
        name, variables, *rig = identity_of(group[0])
        by_names.setdefault((name, *rig), {}).setdefault(frozenset(dict(variables)), []).append(group)
    for own in by_names.values():
        for names in sorted(own, key=len, reverse=True):
            wider = [group for others in own if others > names for group in own[others]]
            for group in own[names] if wider else ():
                values = group[0].summary.variables.items()
                halves = [each for each in wider if each and values <= each[0].summary.variables.items()]
                if len(halves) == 1 and _suites(group).isdisjoint(_suites(halves[0])):
                    halves[0] += group
                    group.clear()
    return [sorted(group, key=lambda run: run.position) for group in groups if group]


def _suites(runs: Iterable[Measured]) -> set[str]:
    return {run.summary.suite for run in runs if run.summary.suite and not run.refused}


def _stands_for(refused: Measured, series: Sequence[Measured]) -> bool:
    """A file that could not be read has given neither its name nor its variables."""
    ours, first = refused.summary, series[0]
    file = PurePosixPath(first.measures.file or "").stem
    return (
        _composed(ours.name) in (_composed(first.summary.name), _composed(file))
        and ours.variables.items() <= first.summary.variables.items()
        and refused.rig in (None, first.rig)
        and ours.suite not in _suites(series)
    )


def _by_file(runs: Sequence[Measured]) -> list[list[Measured]]:
    """Runs of one identity are one series, unless a suite has two different files with that identity.

    Each file then continues the series that had its contents, else its path, else its place in the suite.
    """
    found: list[list[Measured]] = []
    by_contents: dict[str | None, int] = {}
    for suite in _grouped(runs, lambda run: run.summary.suite or run.summary.id):
        files, free = _grouped(suite, lambda run: run.measures.revision), dict(enumerate(found))
        for choose in (partial(_by_contents, by_contents), _by_path, _by_place):
            for file in filter(None, files):
                if (number := choose(file[0], free)) is not None:
                    by_contents[file[0].measures.revision] = number
                    free.pop(number).extend(file)
                    file.clear()
        for file in filter(None, files):
            by_contents[file[0].measures.revision] = len(found)
            found.append(file)
    return found


def _by_contents(known: Mapping[str | None, int], run: Measured, free: _Free) -> int | None:
    return number if (number := known.get(run.measures.revision)) in free else None


def _by_path(run: Measured, free: _Free) -> int | None:
    """The one whose path shares the longest end with the run's. Where a checkout lies makes no difference."""
    shared = {number: _shared_end(run, own[-1]) for number, own in free.items()}
    longest = max(shared.values(), default=0)
    best = [number for number, length in shared.items() if length == longest]
    return best[0] if longest and len(best) == 1 else None


def _shared_end(*runs: Measured) -> int:
    ours, theirs = ((run.measures.file or "").split("/")[::-1] for run in runs)
    return [*map(str.__eq__, ours, theirs), False].index(False)


def _by_place(run: Measured, free: _Free) -> int | None:
    return next(iter(free), None)
