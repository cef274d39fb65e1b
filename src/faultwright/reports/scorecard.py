"""What a scorecard says, and in which order. The terminal and the HTML report only lay it out."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

from faultwright.records.case_groups import CaseGroup, by_case, ending, group_cases
from faultwright.records.events import Case, NeverQuiet, Score, Skip
from faultwright.records.run import Scorecard, tally
from faultwright.records.wire import updated
from faultwright.reports.virtual_time import VirtualTime, virtual_time
from faultwright.wording import count, listing

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_CAUSES: dict[str | None, str] = {
    "never_fetched": "never fetched",
    "silent": "raised no alarm",
    "not_shown": "changed nothing that the referee is shown",
    "late": "detected too late",
    "exit_0": "named it, but exited 0",
    "not_judged": "not judged in this mode",
}
_MOST_NAMES = 12
_MOST_NOISE = 3
_SIGNS = {"~": "noticed", "o": "declined", "?": "incomplete", "!": "false alarm", "*": "the arms differ"}


@dataclass(frozen=True)
class Said:
    """What became of one case, in the arms that agree on it. `arms` is empty if all of them do."""

    arms: list[str]
    case: Case

    @property
    def detail(self) -> str:
        """Any false alarm, and the referee's words or, for a miss, why."""
        case = self.case
        words = case.detail or ("no new finding names it" if case.result == "missed" else "")
        alarms = f"{count(case.false_alarm_count, 'false alarm')}: {listing(case.false_alarms, 5)}. {words}"
        return alarms.strip() if case.false_alarms else words

    @property
    def words(self) -> str:
        """The same, made to name the entity."""
        entity, detail = self.case.entity, self.detail or self.case.result
        named = re.search(rf"(?<!\w){re.escape(entity)}(?!\w)", detail)
        return detail if named and not self.case.false_alarms else f"{entity}: {detail}"


@dataclass(frozen=True)
class Share:
    """One kind's part in a row, in words: how many of its cases, and which."""

    kind: str
    number: str
    which: str

    def in_words(self) -> str:
        return " ".join(filter(None, [self.kind, self.number, self.which]))


@dataclass(frozen=True)
class Row:
    """The kinds on which a fault ended alike. What was never fetched has one row, with no `fault`."""

    fault: str | None
    shares: list[Share]
    example: list[Said]


@dataclass(frozen=True)
class Section:
    """`tone` is a case's result, `differs` or `alarm`. `parts` has the rows under each subheading."""

    tone: str
    title: str
    cases: int
    parts: dict[str | None, list[Row]]


@dataclass(frozen=True)
class MatrixRow:
    """One kind's score for each fault. It has an `arm` only if the arms differ on that kind."""

    kind: str
    arm: str | None
    scores: dict[str, Score]
    differs: list[str]
    """The faults on which they do."""

    def signs(self, fault: str) -> str:
        score = self.scores[fault]
        shown = (score.noticed, score.declined, score.incomplete, score.false_alarms, fault in self.differs)
        return "".join(sign for sign, present in zip(_SIGNS, shown, strict=True) if present)

    def in_words(self, fault: str) -> str:
        score = self.scores.get(fault)
        return f"{score.caught}/{score.cases}{self.signs(fault)}" if score else "-"


@dataclass(frozen=True)
class LeftOut:
    """`faults` is empty if the entities got no fault at all."""

    reason: str
    faults: list[str]
    entities: list[str]


@dataclass(frozen=True)
class Overview:
    cases: int
    """Each counts once, however many arms judged it."""
    in_virtual_time: VirtualTime | None
    never_quiet: dict[str, list[str]]
    """For each arm that is: a sentence, and the first few things that it says with no fault."""
    arms_agree: bool
    """There are several, and they differ on no case."""
    sections: list[Section]
    faults: list[str]
    matrix: list[MatrixRow]
    all_missed: list[str]
    """The kinds that the matrix leaves out, because every arm missed each of their cases."""
    totals: dict[str | None, Score]
    left_out: list[LeftOut]

    @property
    def legend(self) -> dict[str, str]:
        used = {sign for row in self.matrix for fault in row.scores for sign in row.signs(fault)}
        return {sign: meaning for sign, meaning in _SIGNS.items() if sign in used}


def overview(card: Scorecard) -> Overview:
    found = group_cases(card.results)
    totals = {arm: tally(own) for arm, own in _grouped(card.results, lambda case: case.arm).items()}
    sections = [
        _section("differs", "The arms differ", found.differences, split=_endings),
        _section("missed", "Blind spots" + " of every arm" * (len(totals) > 1), found.blind_spots, _cause),
        _section("alarm", "False alarms", found.false_alarms),
        _section("incomplete", "Incomplete, so nothing was proved", found.incomplete),
        _section("noticed", "Only noticed, by an alarm that names nothing", found.noticed),
        _section("declined", "Declined by the referee", found.declined),
    ]
    kinds = _grouped(card.results, lambda case: case.kind)
    missed = [
        kind for kind, own in kinds.items() if kind and all(ending(each) == ("missed", False) for each in own)
    ]
    return Overview(
        cases=len(by_case(card.results)),
        in_virtual_time=virtual_time(card),
        never_quiet=dict(map(_noise, card.never_quiet)),
        arms_agree=len(totals) > 1 and not found.differences,
        sections=[section for section in sections if section.cases],
        faults=list(dict.fromkeys(case.fault for case in card.results)),
        matrix=list(_matrix(kinds, set(missed), found.differences)),
        all_missed=missed,
        totals=totals,
        left_out=_left_out(card.skipped),
    )


def said(arms: Sequence[Case]) -> list[Said]:
    """One case, with what several arms say alike said once."""
    alike = _grouped(arms, lambda case: (case.result, case.detail, *case.false_alarms)).values()
    return [Said([case.arm or "" for case in cases] if len(alike) > 1 else [], cases[0]) for cases in alike]


def counts(score: Score) -> str:
    """As in `3 caught, 1 missed, 2 false alarms`. It leaves out what is 0, but for `caught`."""
    results = {name: getattr(score, name) for name in ("noticed", "missed", "declined", "incomplete")}
    alarms = [count(score.false_alarms, "false alarm")] if score.false_alarms else []
    return ", ".join(
        [f"{score.caught} caught", *(f"{n} {name}" for name, n in results.items() if n), *alarms]
    )


def _noise(noise: NeverQuiet) -> tuple[str, list[str]]:
    texts = [flag.text for flag in noise.findings[:_MOST_NOISE]]
    more = [f"and {noise.finding_count - len(texts)} more"] if noise.finding_count > len(texts) else []
    return updated(noise, findings=[]).in_words(), texts + more


def _section(
    tone: str,
    title: str,
    groups: Sequence[CaseGroup],
    subheading: Callable[[CaseGroup], str | None] = lambda _: None,
    split: Callable[[CaseGroup], Hashable] = lambda _: None,
) -> Section:
    parts = {
        words: [_row(row) for row in _grouped(own, lambda group: (_fault(group), split(group))).values()]
        for words, own in _grouped(groups, subheading).items()
    }
    if list(parts) == ["missed"]:  # No cause is known, as in the runs of earlier releases.
        parts = {None: parts["missed"]}
    return Section(tone, title, sum(group.cases for group in groups), parts)


def _row(groups: Sequence[CaseGroup]) -> Row:
    names = _MOST_NAMES if len(groups) == 1 else 2
    return Row(_fault(groups[0]), [_share(group, names) for group in groups], said(groups[0].example))


def _share(group: CaseGroup, names: int) -> Share:
    number, entities = f"{group.cases} of {group.of}", listing(group.entities, names)
    if group.kind and group.cases == group.of:
        return Share(group.kind, number if _fault(group) else "", "")
    return Share(group.kind or "", number, f"({entities})")


def _fault(group: CaseGroup) -> str | None:
    return None if group.why == "never_fetched" else group.faults[0]


def _endings(group: CaseGroup) -> Hashable:
    return tuple(map(ending, group.example))


def _cause(group: CaseGroup) -> str | None:
    cause = _CAUSES.get(group.why, "missed")
    if len({case.why for case in group.example}) > 1:
        cause = "missed, for different causes"
    elif group.why == "never_fetched" and group.kind and group.cases < group.of:
        cause = "never fetched, in some cases of a kind"
    elif group.why == "silent" and all(case.stimulus.fetched for case in group.example):
        cause = "fetched, and ignored"
    return f"known: {cause}" if group.known else cause


def _matrix(
    kinds: Mapping[str | None, Sequence[Case]], without: Set[str], differences: Sequence[CaseGroup]
) -> Iterator[MatrixRow]:
    differing = _grouped(differences, lambda group: group.kind)
    for kind in sorted(kinds.keys() - without, key=lambda kind: (kind is None, kind)):
        name = kind or ("other" if len(kinds) > 1 else "all")
        differs = list(dict.fromkeys(group.faults[0] for group in differing.get(kind, ())))
        for arm, own in _grouped(kinds[kind], lambda case: case.arm).items():
            scores = {fault: tally(cases) for fault, cases in _grouped(own, lambda c: c.fault).items()}
            yield MatrixRow(name, arm if differs else None, scores, differs)
            if not differs:
                break


def _left_out(skipped: Sequence[Skip]) -> list[LeftOut]:
    """Reasons that differ only after a colon, where the referee's own words stand, are one reason."""

    def reason(skip: Skip) -> str:
        return skip.reason.replace(repr(skip.entity), "it")

    whole_first = sorted(skipped, key=lambda skip: skip.fault is not None)
    groups = _grouped(whole_first, lambda skip: (skip.fault is None, reason(skip).partition(": ")[0]))
    return [
        LeftOut(
            reason(skips[0]) if len(set(map(reason, skips))) == 1 else start,
            list(dict.fromkeys(skip.fault for skip in skips if skip.fault)),
            list(dict.fromkeys(skip.entity for skip in skips)),
        )
        for (_, start), skips in groups.items()
    ]


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
