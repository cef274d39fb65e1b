"""Lists of runs and rigs, as tables or JSON lines."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal

from faultwright.errors import FaultwrightError, NotFound
from faultwright.protocol.service import RunService, SuiteService
from faultwright.records.lab import Hold, Rig
from faultwright.records.requests import RunFilter
from faultwright.records.run import RunSummary, titles
from faultwright.records.suite import SuiteSummary
from faultwright.records.suite_requests import SuiteFilter
from faultwright.reports.contents import current_step, in_words, status
from faultwright.syntax.fields import parse_duration
from faultwright.system.clock import now
from faultwright.wording import clip
from faultwright_cli.options import from_flags
from faultwright_cli.output import terminal


def run_filter(times: dict[str, str | None], **conditions: Any) -> RunFilter:
    moments = {field: _moment(f"--{field.replace('_', '-')}", text) for field, text in times.items()}
    return from_flags(RunFilter, **moments, **conditions)


def _moment(flag: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        try:
            return now() - timedelta(seconds=parse_duration(text))
        except ValueError:
            raise FaultwrightError(
                f"{flag}: {text!r} is neither an ISO time nor an age such as 12h"
            ) from None


def list_runs(service: RunService, wanted: RunFilter, limit: int, *, as_json: bool) -> None:
    found: list[RunSummary] = []
    cursor: str | None = None
    while len(found) < limit and (cursor or not found):
        page = service.runs(
            wanted.model_copy(update={"cursor": cursor, "limit": min(limit - len(found), 500)})
        )
        found, cursor = found + page.runs, page.next
        if not page.runs:
            break
    if as_json:
        for run in found:
            terminal.out(run.model_dump_json(ensure_ascii=True))
    elif found:
        terminal.table(
            [("RUN", "CREATED", "STATUS", "RIG", "NAME", ""), *map(_run_row, found, titles(found, name=60))]
        )
    else:
        terminal.err("No runs.")
    if cursor:
        terminal.err("There are more. Raise --limit to see them.")


def _run_row(run: RunSummary, title: str) -> tuple[str, ...]:
    created = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
    state = "paused" if run.paused and run.paused.held else status(run)
    return run.id, created, state, run.rig or "-", title, clip(current_step(run), 90)


def list_suites(
    service: SuiteService,
    wanted: SuiteFilter,
    limit: int,
    *,
    reruns: bool,
    form: Literal["table", "json", "ids"],
) -> None:
    every = _suites(service, wanted.model_copy(update={"limit": min(limit + 1, 500)}))
    found = [*islice((suite for suite in every if reruns or not suite.reruns), limit + 1)]
    shown = found[:limit]
    if form == "ids":
        if not shown:
            raise FaultwrightError("no suite matches")
        terminal.out(*(suite.id for suite in shown))
        return
    if form == "json":
        terminal.out(*(suite.model_dump_json(ensure_ascii=True) for suite in shown))
    elif shown:
        terminal.table([("SUITE", "CREATED", "STATUS", "NAME", "RUNS", ""), *map(_suite_row, shown)])
    else:
        terminal.err("No suites.")
    if found[limit:]:
        terminal.err("There are more. Raise --limit to see them.")


def _suites(service: SuiteService, wanted: SuiteFilter) -> Iterator[SuiteSummary]:
    while True:
        try:
            page = service.suites(wanted)
        except NotFound:
            raise NotFound("this service is of a release that has no suites. `runs` lists its runs") from None
        yield from page.suites
        if not page.next:
            return
        wanted = wanted.model_copy(update={"cursor": page.next})


def _suite_row(suite: SuiteSummary) -> tuple[str, ...]:
    created = f"{suite.created_at.astimezone():%Y-%m-%d %H:%M}"
    note = f"rerun of {suite.reruns} (earlier: {suite.earlier_outcome})" if suite.reruns else ""
    return suite.id, created, suite.outcome or suite.state, clip(suite.name, 60), in_words(suite.counts), note


def list_rigs(rigs: list[Rig], *, as_json: bool) -> None:
    if as_json:
        for rig in rigs:
            terminal.out(rig.model_dump_json(ensure_ascii=True))
    elif rigs:
        terminal.table([("RIG", "HOST", "STATE", "TIERS", "TAGS", "QUEUE", ""), *map(_rig_row, rigs)])
    else:
        terminal.err("No rigs. A lab host registers those of its inventory: faultwright worker --lab FILE")


def _rig_row(rig: Rig) -> tuple[str, ...]:
    waiting = ", ".join(hold.by for hold in rig.waiting_holds)
    notes = [
        "its host is offline" if rig.host_online is False and rig.state != "offline" else None,
        "its host is drained" if rig.drained else None,
        rig.run and f"run {rig.run}",
        _held(rig.hold) if rig.hold else None,
        waiting and f"waiting to hold it: {clip(waiting, 80)}",
        rig.quarantine,
        *(f"it {reason}" for reason in rig.elsewhere),
        f"last image {rig.image.build or rig.image.sha256[:12]}" if rig.image else None,
    ]
    tiers, tags = ",".join(rig.tiers), ",".join(rig.tags) or "-"
    return rig.name, rig.host, rig.state, tiers, tags, str(len(rig.queue)), "; ".join(filter(None, notes))


def _held(hold: Hold) -> str:
    if not hold.granted:
        return f"about to be held by {hold.by}"
    until = "its runs have ended" if hold.ended_at else f"{hold.expires.astimezone():%Y-%m-%d %H:%M}"
    return f"held by {hold.by} until {until}"
