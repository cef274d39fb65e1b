"""A sweep's scorecard, for the console."""

from collections import defaultdict
from collections.abc import Iterator

from faultwright.records.events import Case, Score
from faultwright.records.run import Scorecard, tally
from faultwright.wording import clip, count, listing

_MAX_NAMES = 12


def scorecard_lines(card: Scorecard) -> Iterator[str]:
    rows: dict[str, list[Case]] = defaultdict(list)
    for case in card.results:
        rows[case.fault + (f" [{case.arm}]" if case.arm else "")].append(case)
    scores: dict[str, Score] = {name: tally(cases) for name, cases in rows.items()}
    if len(scores) != 1:
        scores["all"] = card
    width = max(map(len, [*scores, "scorecard"]))
    columns = [name.replace("_", " ") for name in Score.model_fields]
    yield "  ".join(["scorecard".ljust(width), *columns])
    for name, score in scores.items():
        numbers = (str(getattr(score, field)).rjust(len(field)) for field in Score.model_fields)
        yield "  ".join([name.ljust(width), *numbers])
    if card.cases < card.planned:
        yield f"{card.planned - card.cases} of {count(card.planned, 'case')} not run"
    for name, cases in rows.items():
        yield from _problem_lines(name, cases)
    left_out: dict[str, list[str]] = defaultdict(list)
    for skip in card.skipped:
        reason = clip(skip.reason.replace(repr(skip.entity), "it"), 100)
        left_out[f"of {skip.fault} ({reason})" if skip.fault else f"({reason})"].append(skip.entity)
    for reason, entities in list(left_out.items())[:_MAX_NAMES]:
        yield f"left out {reason}: {listing(entities, 6)}"


def _problem_lines(row: str, cases: list[Case]) -> Iterator[str]:
    groups: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        if case.result != "caught":
            groups["known miss" if case.known and case.result == "missed" else case.result].append(
                case.entity
            )
        if case.false_alarms:
            groups["false alarm"].append(f"{listing(case.false_alarms, 2)} (while on {case.entity})")
    for word, names in groups.items():
        yield f"{word}, {row}: {listing(names, _MAX_NAMES)}"
