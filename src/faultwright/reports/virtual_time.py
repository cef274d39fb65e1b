"""What a scorecard adds for a referee in virtual time: its times, its silent rules and its baseline."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from faultwright.records.events import BaselineAlarms, SilentDetector
from faultwright.records.run import Scorecard
from faultwright.syntax.fields import show_duration
from faultwright.wording import count

LIMITS = (
    "Times are virtual, and are the least that the rules allow: live, add up to one scrape and one "
    "evaluation. Virtual time cannot show whether an alert is routed, silenced or delivered, what "
    "relabelling does, or how a fault develops, since each state is a few scrapes played on."
)

_MOST_ADVICE = 3
_SILENCES = {
    "moved": "its series moved, and it still did not fire. It may be dead, or the faults too mild",
    "no_series": "it reads a series that this exporter never gave. Another machine or exporter may have it",
    "untouched": "no fault here touches it",
    "untested": "it was not tested",
}


@dataclass(frozen=True)
class Detected:
    """The cases of one fault that one detector was the first to see, after the same time."""

    after: str
    detector: str
    fault: str
    entities: list[str]


@dataclass(frozen=True)
class Silence:
    why: str
    title: str
    detectors: list[SilentDetector]


@dataclass(frozen=True)
class VirtualTime:
    advice: list[str]
    """What would have let the most rules be tested."""
    baseline: dict[str, list[str]]
    """For each arm that raises anything with no fault: a sentence, and what it raises."""
    detected: list[Detected]
    """The quickest first."""
    silences: list[Silence]
    limits: str = LIMITS

    @property
    def silent(self) -> int:
        return sum(len(each.detectors) for each in self.silences)


def virtual_time(card: Scorecard) -> VirtualTime | None:
    if not (card.baseline_alarms or card.silent or any(case.before_fault for case in card.results)):
        return None
    seen: dict[tuple[float, str, str], list[str]] = defaultdict(list)
    for case in card.results:
        if case.after is not None and case.result in ("caught", "noticed"):
            detector = "".join(case.detectors[:1]) + (f" [{case.arm}]" if case.arm else "")
            unnamed = " (only noticed)" if case.result == "noticed" else ""
            seen[case.after, detector, case.fault].append(case.entity + unnamed)
    causes = dict.fromkeys([*_SILENCES, *(each.why for each in card.silent)])
    advised = Counter(each.advice for each in card.silent if each.advice).most_common(_MOST_ADVICE)
    return VirtualTime(
        advice=[
            f"{count(rules, 'rule')} could not fire. {'Each' if rules > 1 else 'It'} {words}"
            for words, rules in advised
        ],
        baseline=dict(map(_baseline, card.baseline_alarms)),
        detected=[
            Detected(show_duration(after) if after else "at once", detector, fault, entities)
            for (after, detector, fault), entities in sorted(seen.items())
        ],
        silences=[
            Silence(why, _SILENCES.get(why, why), own)
            for why in causes
            if (own := [each for each in card.silent if each.why == why])
        ],
    )


def _baseline(alarms: BaselineAlarms) -> tuple[str, list[str]]:
    who, texts = f"[{alarms.arm}] " if alarms.arm else "", [each.text for each in alarms.findings]
    more = [f"and {alarms.finding_count - len(texts)} more"] if alarms.finding_count > len(texts) else []
    return (
        f"{who}Firing with no fault, so counted in no case: {count(alarms.finding_count, 'alert')}",
        texts + more,
    )
