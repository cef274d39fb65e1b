"""Chooses the runs that a history or a comparison needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from faultwright.errors import Conflict, NotFound
from faultwright.history.comparing import Side, compare
from faultwright.history.identity import Identity, identity
from faultwright.history.measures import Measured
from faultwright.history.series import history_of, troubled_first
from faultwright.records.events import Case
from faultwright.records.history import History, HistoryFilter, SuiteComparison
from faultwright.records.wire import updated
from faultwright.service.history.measuring import Measurer
from faultwright.service.suites import Suites
from faultwright.store import runs
from faultwright.store.history import finding
from faultwright.store.runs import RunRow
from faultwright.wording import clip, listing, suggest

MOST_SHOWN = 5_000
MOST_SEARCHED = 20_000
_LEAST_SEARCHED = 200
"""A day of runs with one value of a variable must not hide all the other series."""
_NEIGHBOURS = 8
_EARLIER, _LATER = 20, 3
"""How many of a scenario's runs a comparison looks at, before the second suite and after it."""


@dataclass(frozen=True)
class Histories:
    """A `HistoryService` on the database."""

    suites: Suites

    def history(self, wanted: HistoryFilter) -> History:
        variables = [each.split("=", 1) for each in wanted.var]
        with self.suites.runs.uow.read() as connection:
            rows = finding.newest_first(connection, wanted.name, wanted.rig)
            chosen, more = _newest(rows, wanted.limit, lambda row: _has(row, variables))
        if not chosen:
            raise NotFound(self._why_none(wanted, searched_all=not more))
        measurer = Measurer(self.suites.runs)
        found = measurer.measured([row.id for row in chosen])
        history = history_of(wanted.name, found, _neighbours(measurer, found), wanted.limit)
        history = updated(history, more=more or history.more)
        return troubled_first(history, wanted.skip, wanted.series) if wanted.series else history

    def _why_none(self, wanted: HistoryFilter, *, searched_all: bool) -> str:
        name = repr(clip(wanted.name, 200))
        with self.suites.runs.uow.read() as connection:
            rows = [*islice(finding.newest_first(connection, wanted.name), _LEAST_SEARCHED)]
            names = set() if rows else finding.recent_names(connection)
        if not rows:
            if wanted.name in names:
                return f"no run of {name} has finished"
            return f"no scenario named {name} has run. {suggest(wanted.name, names)}"
        values = {f"{key}={clip(value, 80)}" for row in rows for key, value in row.variables.items()}
        rigs = {row.rig for row in rows if row.rig}
        asked = [*wanted.var, *([f"the rig {wanted.rig}"] if wanted.rig else [])]
        none = "no finished run" if searched_all else f"none of the last {MOST_SEARCHED:,} runs"
        known = [f"Variables: {listing(sorted(values)) or 'none'}."] if wanted.var else []
        known += [f"Rigs: {listing(sorted(rigs)) or 'none'}."] if wanted.rig else []
        return f"{none} of {name} had {' and '.join(asked)}. {' '.join(known)}"

    def compare(self, before: str, after: str) -> SuiteComparison:
        """Raises `Conflict` unless both suites have finished."""
        measurer = Measurer(self.suites.runs)
        first, second = self._side(before, measurer), self._side(after, measurer)
        return compare(first, second, _Records(measurer, second.runs))

    def _side(self, suite: str, measurer: Measurer) -> Side:
        summary = self.suites.summary(suite)
        if summary.state != "finished":
            raise Conflict(f"suite {summary.id} has not finished. Wait for it, or cancel it")
        with self.suites.runs.uow.read() as connection:
            ids = [row.id for row in runs.of_suite(connection, summary.id)]
        return Side(summary, measurer.measured(ids))


def _has(row: RunRow, variables: Iterable[Sequence[str]]) -> bool:
    """A refused run may have been meant to have any that it lacks."""
    return all(row.variables.get(key, None if row.needs else value) == value for key, value in variables)


def _identity(row: RunRow) -> Identity:
    needs = row.needs or {}
    return identity(row.name, row.variables, needs.get("rig"), needs.get("tags", ()))


def _newest(
    rows: Iterable[RunRow], limit: int, wanted: Callable[[RunRow], bool]
) -> tuple[list[RunRow], bool]:
    """Each identity's runs in its newest `limit` suites, and whether any run is left out.

    A run with no suite counts as one. It reads until it has seen enough to fill each identity that it met.
    """
    chosen: list[RunRow] = []
    suites: dict[Identity, dict[str, int]] = {}
    total, more = 0, False
    for number, row in enumerate(rows):
        enough = suites and number >= _LEAST_SEARCHED and total > limit * len(suites)
        if enough or number == MOST_SEARCHED or len(chosen) == MOST_SHOWN:
            return chosen, True
        if wanted(row):
            own, suite = suites.setdefault(_identity(row), {}), row.suite or row.id
            total += suite not in own
            if own.setdefault(suite, len(own)) < limit:
                chosen.append(row)
            else:
                more = True
    return chosen, more


def _neighbours(measurer: Measurer, found: Sequence[Measured]) -> list[Measured]:
    """Some runs that shared a suite and a rig with the newest of these."""
    placed = [run for run in found if run.summary.suite and run.summary.rig and not run.rerun]
    if not (newest := max(placed, key=lambda run: run.position, default=None)):
        return []
    with measurer.runs.uow.read() as connection:
        ids = finding.beside(connection, str(newest.summary.suite), str(newest.summary.rig), _NEIGHBOURS)
    return measurer.measured(ids)


@dataclass(frozen=True)
class _Records:
    measurer: Measurer
    suite: Sequence[Measured]
    _near: dict[str, list[RunRow]] = field(default_factory=dict)

    def around(self, run: Measured) -> Sequence[Measured]:
        summary = run.summary
        if summary.name not in self._near:
            self._near[summary.name] = self._rows_near(summary.name)
        ids = [row.id for row in self._near[summary.name] if _may_continue(row, run)]
        mates = [each for each in self.suite if each.summary.rig == summary.rig][:_NEIGHBOURS]
        return [*self.measurer.measured(ids), *mates]

    def _rows_near(self, name: str) -> list[RunRow]:
        own = [run.position for run in self.suite if run.summary.name == name]
        with self.measurer.runs.uow.read() as connection:
            earlier, _ = _newest(finding.newest_first(connection, name, before=max(own) + 1), _EARLIER, bool)
            return [*earlier, *finding.oldest_after(connection, name, max(own), _LATER * len(own))]

    def cases(self, run: Measured) -> Sequence[Case]:
        scorecard = self.measurer.runs.run(run.summary.id).scorecard if run.measures.swept else None
        return scorecard.results if scorecard else ()


def _may_continue(row: RunRow, run: Measured) -> bool:
    """A quick look, which spares the other combinations of a matrix from being measured."""
    variables = run.summary.variables
    same_rig = row.repeats or run.rerun or (row.needs or {}).get("rig") == run.rig
    return bool(same_rig) and all(variables.get(key, value) == value for key, value in row.variables.items())
