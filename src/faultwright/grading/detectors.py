"""Finds the referee's own detectors, such as alert rules, that no case of a sweep set off."""

from collections.abc import Iterable, Sequence
from typing import get_args

from faultwright.plugins.referee import Detector, DetectorState
from faultwright.records.events import SilentDetector

_MOST_EXAMPLES = 3
_RANKS = get_args(DetectorState)


def silent_detectors(
    healthy: Sequence[Detector], cases: Iterable[tuple[str, Sequence[Detector]]], arm: str | None
) -> list[SilentDetector]:
    """`cases` has each case's fault in words, with what its report says. Those that `moved` come first."""
    best = {(each.name, each.place): each for each in healthy}
    examples: dict[tuple[str, str], dict[str, str]] = {}
    for action, detectors in cases:
        for each in detectors:
            key = each.name, each.place
            best[key] = min(best.get(key, each), each, key=_rank)
            if each.state == "moved":
                examples.setdefault(key, {}).setdefault(each.detail, action)
    silent = []
    for key, each in sorted(best.items(), key=lambda item: _rank(item[1])):
        if each.state == "fired":
            continue
        moves = [f"{detail} ({action})" for detail, action in examples.get(key, {}).items()]
        detail = "; ".join(moves[:_MOST_EXAMPLES]) or each.detail
        detail += f"; and {len(moves) - _MOST_EXAMPLES} more" if len(moves) > _MOST_EXAMPLES else ""
        silent.append(
            SilentDetector(
                name=each.name,
                place=each.place,
                condition=each.condition,
                arm=arm,
                why=each.state,
                detail=detail,
                advice=each.advice,
            )
        )
    return silent


def _rank(detector: Detector) -> int:
    return _RANKS.index(detector.state)
