"""The phrases that both commands use."""

from collections.abc import Iterable
from datetime import datetime

from faultwright.records.history import Change
from faultwright.wording import clip, listing


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def changed(changes: Iterable[Change]) -> str:
    return listing(map(_change, changes))


def _change(change: Change) -> str:
    if change.what == "scenario" and change.before and change.after:
        return "the scenario or its files were edited"
    before, after = (clip(each or "unknown", 60) for each in (change.before, change.after))
    return f"{change.what} {before} -> {after}"
