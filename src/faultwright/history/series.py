"""Puts a scenario's history together."""

from collections import Counter
from collections.abc import Iterable, Sequence

from faultwright.history.identity import identity_of, into_series
from faultwright.history.measures import Measured
from faultwright.history.outcomes import explain
from faultwright.history.times import trends
from faultwright.history.versions import Versions
from faultwright.records.history import History, Series
from faultwright.records.wire import updated


def history_of(name: str, runs: Sequence[Measured], neighbours: Iterable[Measured], limit: int) -> History:
    """`neighbours` are runs of other scenarios, which only help to tell which facts are versions."""
    versions, whole = Versions.of([*runs, *neighbours]), into_series(runs)
    found = [own[-limit:] for own in whole]
    identities = Counter(identity_of(_newest(own)) for own in found)
    series = [_series(own, versions, namesake=identities[identity_of(_newest(own))] > 1) for own in found]
    ignored = {fact for run in runs for fact in run.measures.facts} & versions.ignored
    return History(name=name, series=series, ignored_facts=sorted(ignored), more=found != whole)


def troubled_first(history: History, skip: int, most: int) -> History:
    """With one page of its series. Those that are well come last."""

    def trouble(series: Series) -> tuple[bool, ...]:
        slower = any(trend.slowdown for trend in series.trends)
        unsteady = bool(series.flaky or series.suspect_rigs)
        return bool(series.failing), series.runs[-1].outcome != "passed", unsteady, slower

    ranked = sorted(history.series, key=trouble, reverse=True)[skip:]
    return updated(history, series=ranked[:most], later_series=len(ranked[most:]))


def _newest(series: Sequence[Measured]) -> Measured:
    return next((run for run in reversed(series) if not run.refused), series[-1])


def _series(own: Sequence[Measured], versions: Versions, *, namesake: bool) -> Series:
    runs, newest = versions.describe(own), _newest(own)
    explained = explain(runs, versions.unsure)
    return Series(
        name=newest.summary.name,
        variables=newest.summary.variables,
        rig=newest.rig,
        tags=sorted(newest.tags),
        file=newest.measures.file if namesake else None,
        runs=runs,
        failing=explained.failing,
        flaky=explained.flaky,
        suspect_rigs=explained.suspect_rigs,
        trends=trends(runs),
    )
