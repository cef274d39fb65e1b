"""An alert names a part when its labels lead to series that the part's fault changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from faultwright_host.prometheus.capture import Fault, Part, spelt
from faultwright_host.prometheus.promtool.evaluation import Alert
from faultwright_host.prometheus.transition import Track, Transition


@dataclass(frozen=True)
class Injection:
    """The faults that came between two captures, and what changed between those."""

    faults: Sequence[Fault]
    transition: Transition

    @cached_property
    def parts(self) -> "_Parts":
        return _Parts([*self.transition.after.parts, *self.transition.before.parts])

    @cached_property
    def faulted(self) -> list[Part]:
        names = dict.fromkeys(name for each in self.faults for name in each.targets)
        return [self.parts.get(name) for name in names]

    @cached_property
    def has_no_peer(self) -> bool:
        """Whether the one faulted part is alone of its kind. An alarm on that kind can then mean no other."""
        kinds = [each.kind for each in self.transition.before.parts]
        return len(self.faulted) == 1 and bool(kind := self.faulted[0].kind) and kinds.count(kind) == 1

    @cached_property
    def has_own_series(self) -> bool:
        """Whether the labels of any series spell out a faulted part's name."""
        values = {value for _, labels in self.transition.labels() for _, value in labels}
        return not self.parts.among(values).isdisjoint(each.name for each in self.faulted)


def subjects(alert: Alert, injections: Sequence[Injection], latest: Transition) -> dict[str, bool]:
    """Each with whether it is only inferred. Empty if the alert names nothing, as when it counts all fans."""
    named, explained = dict[str, bool](), False
    for injection in injections:
        trail = _Trail(alert, injection.transition)
        explained |= bool(trail.changed(in_part=True))
        if reached := trail.changed(in_part=injection.has_no_peer):
            named |= _faulted_parts(trail, reached, injection)
    if explained:
        return named
    trail = _Trail(alert, latest)
    if spelt_out := trail.names(_Parts(latest.after.parts)):
        return dict.fromkeys(sorted(spelt_out), False)
    # Labels that single out series which no fault has changed blame something else.
    return {spelt("", trail.identifying.items()): False} if injections and trail.singled_out() else {}


def _faulted_parts(trail: "_Trail", reached: Sequence[Track], injection: Injection) -> dict[str, bool]:
    after, faulted = injection.transition.after, injection.faulted
    # A scrape that fails takes every series away, so no alert can then say which part is at fault.
    if not after.stopped and (after.failed or all(each.is_about_the_scrape for each in reached)):
        return {}
    spelt_out = trail.names(injection.parts)
    if own := [each.name for each in faulted if each.name in spelt_out]:
        return dict.fromkeys(own, False)
    if len(faulted) != 1 or injection.parts.among(trail.fixed.values()) - {faulted[0].name}:
        return {}
    is_summary = bool(spelt_out or not trail.identifying)
    return {} if is_summary and (faulted[0].rolls_up or injection.has_own_series) else {faulted[0].name: True}


class _Trail:
    """Follows an alert's labels back to the series that its rule reads."""

    def __init__(self, alert: Alert, transition: Transition) -> None:
        self._transition, rule = transition, alert.rule
        fixed = {name for each in rule.chain for name in each.fixed_labels}
        self.fixed = {name: value for name, value in alert.labels.items() if name in fixed}
        self.identifying = {
            name: value
            for name, value in alert.labels.items()
            if name not in fixed and transition.target.get(name) != value
        }
        self._copied = {
            name: value for name, value in alert.labels.items() if name not in rule.written_labels
        }
        self._metrics: dict[str, set[Track]] = defaultdict(set)
        for selector in rule.selectors:
            for track in transition.matching(selector):
                self._metrics[track.name].add(track)

    def changed(self, *, in_part: bool) -> list[Track]:
        """The series that it leads to, of each metric in which all of those have changed, or else some."""
        found, enough = self.singled_out() or self._reached.values(), any if in_part else all
        return [each for tracks in found if enough(one.movement for one in tracks) for each in tracks]

    def singled_out(self) -> list[list[Track]]:
        """For each metric in which its labels tell some series from the others."""
        return [tracks for name, tracks in self._reached.items() if len(tracks) < len(self._metrics[name])]

    def names(self, parts: "_Parts") -> set[str]:
        """The parts that its labels spell out or, failing that, those of a series that describes the same."""
        if direct := parts.among(self.identifying.values()):
            return direct
        own = {pair for pair in self.identifying.items() if pair[0] in self._copied}
        families = {_family(name) for name in self._reached}
        akin = (labels for name, labels in self._transition.labels() if _family(name) in families)
        described = (each for each in akin if own < set(each)) if own else ()
        found = parts.among(value for each in described for _, value in each)
        return found if len(found) == 1 else set()

    @cached_property
    def _reached(self) -> dict[str, list[Track]]:
        """By metric: the series that agree with its labels, and that share the most values with them."""
        values, reached = set(self.identifying.values()), {}
        for name, tracks in self._metrics.items():
            shared = {
                each: len(values.intersection(value for _, value in each.own_labels))
                for each in tracks
                if all(each.labels.get(label, value) == value for label, value in self._copied.items())
            }
            if shared:
                most = max(shared.values())
                reached[name] = [each for each, count in shared.items() if count == most]
        return reached


def _family(metric: str) -> tuple[str, ...]:
    """Such as `node_hwmon`. In another family, the same `id` is another thing's."""
    return tuple(metric.split("_")[:-1][:2])


class _Parts:
    def __init__(self, parts: Collection[Part]) -> None:
        by_other_name = {name: each for each in parts for name in each.other_names}
        self._known: Mapping[str, Part] = by_other_name | {each.name: each for each in parts}

    def get(self, name: str) -> Part:
        return self._known.get(name) or Part(name=name)

    def among(self, values: Iterable[str]) -> set[str]:
        """A value with no letter, such as `1`, could be anything's."""
        return {self._known[each].name for each in values if each in self._known and not each.isdigit()}
