"""The phrases that both commands use."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from faultwright.records.history import Change
from faultwright.wording import clip, listing


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def in_full(name: str, variables: Mapping[str, str], rig: str | None) -> str:
    """With every variable, since another series may differ in just one of them."""
    values = ", ".join(f"{key}={clip(value, 60)}" for key, value in variables.items())
    return " ".join(filter(None, (clip(name, 200), values and f"[{values}]", rig and f"on {rig}")))


def changed(changes: Iterable[Change]) -> str:
    return listing(map(_change, changes))


def _change(change: Change) -> str:
    if change.what == "scenario" and change.before and change.after:
        return "the scenario or its files were edited"
    before, after = (clip(each or "unknown", 60) for each in (change.before, change.after))
    return f"{change.what} {before} -> {after}"
