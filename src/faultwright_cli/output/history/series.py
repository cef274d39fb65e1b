"""A scenario's history, as a table for each series with what it shows."""

from collections.abc import Iterator, Sequence

from faultwright.grading.images import short_name, tested_image
from faultwright.records.history import Change, History, PastRun, Series, Timing, Trend
from faultwright.records.wire import updated
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, count, listing
from faultwright_cli.output import terminal
from faultwright_cli.output.history.words import changed, in_full, when

_TIME_COLUMNS = 4


def lines(history: History) -> Iterator[str]:
    for number, series in enumerate(history.series):
        yield from [""] if number else []
        yield _title(series)
        yield from (f"  {line}" for line in terminal.aligned(_table(series)))
        yield from (f"  {line}" for line in _findings(series, more=history.more))
    if len(history.series) > 1:
        yield ""
        yield _tally(history.series)
    if history.ignored_facts:
        yield f"Left out, since they change with each run or restart: {listing(history.ignored_facts)}."
    if history.more:
        yield "There are older runs. Raise --limit, or narrow with --var and --rig."


def _title(series: Series) -> str:
    rig = f"a rig tagged {', '.join(series.tags)}" if series.tags else series.rig
    return in_full(series.name, series.variables, rig) + (f" ({series.file})" if series.file else "")


def _tally(found: Sequence[Series]) -> str:
    counts = {
        "failing": sum(bool(each.failing) for each in found),
        "flaky": sum(bool(each.flaky and not each.flaky.unknown) for each in found),
        "possibly flaky": sum(bool(each.flaky and each.flaky.unknown) for each in found),
        "with a suspect rig": sum(bool(each.suspect_rigs) for each in found),
        "slower": sum(any(trend.slowdown for trend in each.trends) for each in found),
        "incomplete in the newest run": sum(each.runs[-1].outcome == "incomplete" for each in found),
    }
    said = ", ".join(f"{number} {what}" for what, number in counts.items() if number)
    return f"{len(found)} series: {said or 'nothing stands out'}."


def _table(series: Series) -> list[Sequence[str]]:
    runs, timed = series.runs, series.trends[:_TIME_COLUMNS]
    columns: list[tuple[str, list[str]]] = [
        ("CREATED", [when(run.created_at) for run in runs]),
        ("RUN", [run.id for run in runs]),
        ("SUITE", [run.suite or "-" for run in runs]),
        ("OUTCOME", [run.outcome or "" for run in runs]),
        ("RIG", ["-" if series.rig else run.rig or "-" for run in runs]),
        ("IMAGE", [*map(_image, runs)]),
        ("VERSION", _image_versions(runs)),
        *_version_columns(runs),
        *((_heading(trend, series.trends), [_time(run, trend) for run in runs]) for trend in timed),
        ("CAUGHT", [_caught(run) for run in runs]),
        ("", [*map(_note, runs, _revisions_before(runs))]),
    ]
    return [*zip(*([heading, *cells] for heading, cells in columns if set(cells) != {"-"}), strict=True)]


def _image(run: PastRun) -> str:
    if image := tested_image(run):
        return short_name(updated(image, build=image.build and clip(image.build, 40)))
    return "not tested" if run.image else "-"


def _image_versions(runs: Sequence[PastRun]) -> list[str]:
    """They are left out if the column of a fact has them all."""
    versions = [image and image.version for image in map(tested_image, runs)]
    shown = all(not own or own in run.versions.values() for run, own in zip(runs, versions, strict=True))
    return ["-" if shown or not own else clip(own, 40) for own in versions]


def _version_columns(runs: Sequence[PastRun]) -> Iterator[tuple[str, list[str]]]:
    """A vertical is our own part of a run, so it is shown only if it has changed."""
    for name in dict.fromkeys(name for run in runs for name in run.versions):
        cells = [clip(run.versions[name] or "unknown", 40) if name in run.versions else "-" for run in runs]
        if not name.startswith("vertical ") or len({*cells} - {"-"}) > 1:
            yield name.removeprefix("referee ").upper(), cells


def _heading(trend: Trend, trends: Sequence[Trend]) -> str:
    alike = [each for each in trends if each.to == trend.to]
    word = trend.to.split()[-1].upper()
    return f"{word} {alike.index(trend) + 1}" if len(alike) > 1 else word


def _time(run: PastRun, trend: Timing) -> str:
    return next((show_duration(each.seconds) for each in run.times if each.title == trend.title), "-")


def _caught(run: PastRun) -> str:
    return f"{run.scorecard.caught} of {run.scorecard.cases}" if run.scorecard else "-"


def _revisions_before(runs: Sequence[PastRun]) -> Iterator[str | None]:
    last = None
    for run in runs:
        yield last
        last = run.revision or last


def _note(run: PastRun, revision_before: str | None) -> str:
    edited = revision_before and run.revision and run.revision != revision_before
    reason = None if run.outcome == "passed" else clip(run.reason or "", 70)
    return "; ".join(filter(None, ("rerun" if run.rerun else None, "edited" if edited else None, reason)))


def _findings(series: Series, *, more: bool) -> Iterator[str]:
    if onset := series.failing:
        unseen = "It may have begun before the runs that are shown." if more else "No run before it passed."
        then = _then(onset.changes) if onset.last_passed else unseen
        yield f"Failing since {when(onset.at)}, run {onset.run}: {count(onset.failures, 'failure')}. {then}"
    if flaky := series.flaky:
        both = f"it passed {count(len(flaky.passed), 'time')} and failed {count(len(flaky.failed), 'time')}"
        if flaky.unknown:
            yield f"Possibly flaky: {both}, but these may have differed: {listing(flaky.unknown)}."
        else:
            yield f"Flaky: {both} on the same versions."
    for suspect in series.suspect_rigs:
        failures = count(len(suspect.failed), "time")
        yield f"Suspect rig: it failed {failures} on {suspect.rig}, and passed on another rig."
    if not any(run.outcome in ("passed", "failed") for run in series.runs):
        yield "Nothing is known, since every run was incomplete."
    for trend in series.trends:
        heading = _heading(trend, series.trends)
        yield _trend(trend, f"{trend.title} ({heading})" if " " in heading else trend.title)


def _then(changes: Sequence[Change]) -> str:
    return f"Changed then: {changed(changes)}." if changes else "Nothing that is recorded changed then."


def _trend(trend: Trend, title: str) -> str:
    if slow := trend.slowdown:
        times = f"{show_duration(slow.before)} -> {show_duration(slow.after)}"
        return f"Slower since {when(slow.at)}, run {slow.run}: the {title}, {times}. {_then(slow.changes)}"
    if trend.samples == 1:
        return f"The {title}: {show_duration(trend.seconds)}, in 1 run."
    span = f"from {show_duration(trend.least)} to {show_duration(trend.most)}"
    return f"The {title}: {show_duration(trend.seconds)} as a median of {trend.samples} runs, {span}."
