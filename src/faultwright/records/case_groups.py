"""Sorts a sweep's cases into groups by fault and kind of entity. Every report shows these groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from faultwright.records.events import Case, MissCause
from faultwright.records.wire import Wire

_CAUSES: list[MissCause | None] = [
    "never_fetched",
    "silent",
    "not_shown",
    None,
    "late",
    "exit_0",
    "not_judged",
]


class CaseGroup(Wire):
    """Cases on one kind of entity that ended alike. A case counts once, however many arms judged it."""

    kind: str | None = None
    faults: list[str]
    """Just one, except where `why` is `never_fetched`."""
    why: MissCause | None = None
    """For a blind spot: the cause, if every arm gives the same one."""
    known: bool = False
    """For a blind spot: the sweep lists its cases among the known misses."""
    cases: int
    of: int
    """How many cases this kind has with this fault or, where `why` is `never_fetched`, with any."""
    entities: list[str]
    example: list[Case]
    """Its first case, as each arm saw it."""


@dataclass(frozen=True)
class Grouping:
    """A case may be in several lists. One that every arm caught, with no false alarm, is in none."""

    differences: list[CaseGroup] = field(default_factory=list)
    """The arms have different results, or only some have a false alarm."""
    blind_spots: list[CaseGroup] = field(default_factory=list)
    noticed: list[CaseGroup] = field(default_factory=list)
    declined: list[CaseGroup] = field(default_factory=list)
    """These three have the cases that every arm missed, noticed or declined."""
    false_alarms: list[CaseGroup] = field(default_factory=list)
    incomplete: list[CaseGroup] = field(default_factory=list)
    """These two have the cases of any arm. A result from a later release counts as incomplete."""


@dataclass(frozen=True)
class _Key:
    listed_in: str
    kind: str | None
    fault: str | None
    endings: tuple[tuple[str, bool], ...] = ()
    why: MissCause | None = None
    known: bool = False


def by_case(results: Iterable[Case]) -> list[list[Case]]:
    """Each case, as its arms saw it."""
    cases: dict[int, list[Case]] = defaultdict(list)
    for result in results:
        cases[result.number].append(result)
    return list(cases.values())


def entity_labels(results: Iterable[Case]) -> dict[tuple[str, str | None], str]:
    """By name and address: the name, with the address where another entity has that name too."""
    entities = {(case.entity, case.address) for case in results}
    namesakes = Counter(name for name, _ in entities)
    return {
        (name, address): f"{name} ({address})" if namesakes[name] > 1 else name for name, address in entities
    }


def group_cases(results: Sequence[Case]) -> Grouping:
    labels = entity_labels(results)
    totals: Counter[tuple[str | None, str | None]] = Counter()
    members: dict[_Key, list[list[Case]]] = defaultdict(list)
    for arms in by_case(results):
        totals.update([(arms[0].kind, arms[0].fault), (arms[0].kind, None)])
        for key in _keys(arms):
            members[key].append(arms)
    grouping = Grouping()
    for key in sorted(
        members, key=lambda key: _urgency(key, len(members[key]) / totals[key.kind, key.fault])
    ):
        firsts = [arms[0] for arms in members[key]]
        group = CaseGroup(
            kind=key.kind,
            faults=list(dict.fromkeys(case.fault for case in firsts)),
            why=key.why,
            known=key.known,
            cases=len(firsts),
            of=totals[key.kind, key.fault],
            entities=list(dict.fromkeys(labels[case.entity, case.address] for case in firsts)),
            example=members[key][0],
        )
        getattr(grouping, key.listed_in).append(group)
    return grouping


def ending(case: Case) -> tuple[str, bool]:
    """What arms are compared by: the result, and whether there was a false alarm."""
    return case.result, bool(case.false_alarms)


def _keys(arms: Sequence[Case]) -> Iterable[_Key]:
    kind, fault, endings = arms[0].kind, arms[0].fault, tuple(map(ending, arms))
    results = {case.result for case in arms}
    if len(set(endings)) > 1:
        yield _Key("differences", kind, fault, endings)
    if any(case.false_alarms for case in arms):
        yield _Key("false_alarms", kind, fault)
    if results - {"caught", "noticed", "missed", "declined"}:
        yield _Key("incomplete", kind, fault)
    if results == {"missed"}:
        why = arms[0].why if len({case.why for case in arms}) == 1 else None
        # An entity that is never fetched is missed whatever its fault, so that is said once.
        yield _Key("blind_spots", kind, None if why == "never_fetched" else fault, (), why, arms[0].known)
    elif results in ({"noticed"}, {"declined"}):
        yield _Key(arms[0].result, kind, fault)


def _urgency(key: _Key, share: float) -> tuple[bool, bool, int, bool]:
    """First come a catch that another arm misses, and a kind that is never fetched. A known miss is last."""
    regression = {"caught", "missed"} <= {result for result, _ in key.endings}
    cause = _CAUSES.index(key.why if key.why in _CAUSES else None)
    return not regression, key.known, cause, key.why == "never_fetched" and share < 1
