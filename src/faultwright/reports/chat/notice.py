"""What a chat message says, whichever service shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from faultwright.records.host_outage import HostOutage
from faultwright.records.run import RunSummary
from faultwright.records.suite import FinishedSuite, NotPassed
from faultwright.reports import endings, images
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import unwrapped, without_controls
from faultwright.wording import capitalised, clip, count, listing

Tone = Literal["good", "bad", "warning"]

MOST_ITEMS = 10
# A character takes up to 12 bytes. With these lengths, a notice with no items always fits into a message.
_NAME, _RIG, _REASON, _ITEM_REASON, _BUILD = 100, 60, 400, 160, 40
_TONES: dict[str | None, Tone] = {"passed": "good", "failed": "bad"}
_SIGNS: dict[Tone, str] = {"good": "\u2705", "bad": "\u274c", "warning": "\u26a0\ufe0f"}
_ENDINGS = {"passed": "passed", "failed": "failed", "incomplete": "is incomplete"}
_RESTORE_FAILED = "The restore failed, so a fault may still be in place."


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Each text is one line, and is not empty. All but `heading` and `link_text` may hold users' text."""

    tone: Tone
    heading: str
    subject: str
    lines: Sequence[str] = ()
    items: Sequence[tuple[str, str]] = ()
    """A title and a reason for each of a suite's runs that did not pass, or of a lost host's runs."""
    footer: Sequence[str] = ()
    link: str | None
    link_text: str = "Open the report"

    @property
    def sign(self) -> str:
        return _SIGNS[self.tone]


def notice_of(message: Mapping[str, Any], most_items: int) -> Notice:
    data = message["data"]
    match message["type"]:
        case "run.finished":
            return _run_finished(RunSummary(**data))
        case "run.waiting":
            return _run_waiting(RunSummary(**data))
        case "suite.finished":
            return _suite_finished(FinishedSuite(**data), most_items)
        case "host.offline":
            return _host_offline(HostOutage(**data), most_items)
        case "host.online":
            return _host_online(HostOutage(**data))
        case _:
            return _rig_quarantined(data)


def _run_finished(run: RunSummary) -> Notice:
    lines = [_line(run.reason, _REASON)] if run.outcome != "passed" else []
    lines += _capitalised(images.of_run(run, _short))
    if score := run.scorecard:
        others = {name: getattr(score, name) for name in ("noticed", "missed", "declined", "incomplete")}
        alarms = [count(score.false_alarms, "false alarm")] if score.false_alarms else []
        lines.append(", ".join([f"{score.caught} of {score.cases} caught", *_tally(others), *alarms]))
    lines += _capitalised(endings.allowed_misses(run))
    if run.cleanup and run.cleanup.state == "failed":
        lines.append(images.left_unfit(run) or _RESTORE_FAILED)
    if step := endings.next_step(run):
        lines.append(f"Next: {step.in_words()}")
    return Notice(
        tone=_TONES.get(run.outcome, "warning"),
        heading=f"Run {_ENDINGS[run.outcome or 'incomplete']}",
        subject=_on_rig(run.title, run.rig),
        lines=lines,
        footer=[_reference("Run", run.id, run.links.page)],
        link=run.links.page,
    )


def _run_waiting(run: RunSummary) -> Notice:
    assert run.question
    deadline = run.question.deadline
    until = f" by {deadline:%Y-%m-%d %H:%M} UTC" if deadline else ""
    command = f"faultwright decide {run.id} {'|'.join(run.question.answers)}"
    return Notice(
        tone="warning",
        heading="Run waits for a person",
        subject=_on_rig(run.title, run.rig),
        lines=[
            *_capitalised(images.of_run(run, _short)),
            _line(run.question.in_words(), _REASON),
            f"Answer{until} in the console, or with: {command}",
        ],
        footer=[_reference("Run", run.id, run.links.page)],
        link=run.links.page,
    )


def _suite_finished(suite: FinishedSuite, most_items: int) -> Notice:
    listed = suite.not_passed[:most_items]
    counts = {outcome: suite.counts.get(outcome, 0) for outcome in ("failed", "incomplete", "passed")}
    total = sum(counts.values())
    lines = [f"{count(total, 'run')}: {', '.join(_tally(counts))}"]
    lines += _capitalised(images.of_suite(suite, _short))
    if suite.cancelled_by:
        lines.append(f"Cancelled by {_line(suite.cancelled_by, _RIG)}.")
    if suite.earlier_outcome:
        lines.append(f"It repeats runs of suite {suite.reruns}. Earlier outcome: {suite.earlier_outcome}.")
    unlisted = total - counts["passed"] - len(listed)
    return Notice(
        tone=_TONES.get(suite.outcome, "warning"),
        heading=f"{'Rerun' if suite.reruns else 'Suite'} {_ENDINGS[suite.outcome or 'incomplete']}",
        subject=_line(suite.name, _NAME),
        lines=lines,
        items=[_item(run, with_build=not suite.image) for run in listed],
        footer=[
            *([f"{unlisted} more did not pass."] if unlisted > 0 else []),
            _reference("Suite", suite.id, suite.links.page),
        ],
        link=suite.links.page,
    )


def _item(run: NotPassed, *, with_build: bool) -> tuple[str, str]:
    reason = _line(run.reason, _ITEM_REASON)
    title = f"{run.outcome.capitalize()}: {_on_rig(run.title, run.rig)}"
    if with_build and run.build:
        title += f" with {_short(run.build)}"
    return title, f"{_RESTORE_FAILED} {reason}" if run.restore_failed else reason


def _rig_quarantined(data: Mapping[str, Any]) -> Notice:
    link, run = data.get("links", {}).get("page"), data["run"]
    host = f" of host {_line(data['host'], _RIG)}" if data["host"] else ""
    return Notice(
        tone="bad",
        heading="Rig is quarantined",
        subject=_line(data["rig"], _NAME) + host,
        lines=[_line(data["reason"], _REASON), "No run starts on it until an operator releases it."],
        footer=[_reference("Run", run, link)] if run else [],
        link=link,
        link_text="Open the report" if run else "Open the console",
    )


def _host_offline(outage: HostOutage, most_items: int) -> Notice:
    listed = outage.stranded[:most_items]
    unlisted = outage.running - len(listed)
    return Notice(
        tone="bad",
        heading="Host is offline",
        subject=_line(outage.host, _NAME),
        lines=[
            f"Last seen at {outage.last_seen:%Y-%m-%d %H:%M:%S} UTC.",
            *_rigs_of(outage),
            f"Waiting for it: {_runs_of(outage)}.",
        ],
        items=[(f"Stuck: {_on_rig(run.title, run.rig)}", f"Run {run.id}") for run in listed],
        footer=[
            *([f"{unlisted} more had started."] if unlisted > 0 else []),
            "Start its worker again. If it is down on purpose, drain it or remove it.",
        ],
        link=outage.links.page,
        link_text="Open the console",
    )


def _host_online(outage: HostOutage) -> Notice:
    assert outage.returned_at
    away = max(round((outage.returned_at - outage.last_seen).total_seconds()), 0)
    return Notice(
        tone="good",
        heading="Host is online again",
        subject=_line(outage.host, _NAME),
        lines=[f"It was silent for {show_duration(away)}.", *_rigs_of(outage), f"It has {_runs_of(outage)}."],
        link=outage.links.page,
        link_text="Open the console",
    )


def _rigs_of(outage: HostOutage) -> list[str]:
    return [f"Rigs: {_line(listing(outage.rigs), _REASON)}"] if outage.rigs else []


def _runs_of(outage: HostOutage) -> str:
    counts = {"started run": outage.running, "queued run": outage.queued}
    return " and ".join(count(number, noun) for noun, number in counts.items() if number) or "no run"


def _reference(kind: str, id: str, link: str | None) -> str:
    if link:
        return f"{kind} {id}"
    return f"See it with: faultwright show {id}. For a link here, set the service's FAULTWRIGHT_PUBLIC_URL."


def _tally(counts: Mapping[str, int]) -> list[str]:
    return [f"{number} {name}" for name, number in counts.items() if number]


def _on_rig(title: str, rig: str | None) -> str:
    return _line(title, _NAME) + (f" on rig {_line(rig, _RIG)}" if rig else "")


def _capitalised(words: str | None) -> list[str]:
    return [capitalised(words)] if words else []


def _short(text: str) -> str:
    return _line(text, _BUILD)


def _line(text: str | None, most: int) -> str:
    """Slack refuses a message that has an empty text."""
    return clip(without_controls(unwrapped(text or "")).strip(), most) or "-"
