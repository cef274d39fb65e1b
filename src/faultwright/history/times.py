"""Tells a slowdown from noise, from the coarseness of polling, and from one slow run.

docs/reference/suites.md has the rules.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean, median, median_low

from faultwright.history.measures import TimeKey, key_of, typical
from faultwright.history.versions import changes
from faultwright.records.history import PastRun, Slowdown, Timing, Trend

_SHARE = 0.25
_SECONDS = 1.0
_STEPS = 1.5
_SCATTERS = 6
"""A slowdown exceeds each: a share of the earlier time, seconds, gaps between captures, and scatters."""
_EARLIER, _SLOW = 3, 2
"""The fewest runs before a slowdown, and in it."""
_NEAR = 5
"""How many runs stand for the time as it is now, or as it was in the first of two suites."""


@dataclass(frozen=True)
class Sample:
    run: PastRun
    timing: Timing

    @property
    def seconds(self) -> float:
        return self.timing.seconds


def samples_of(series: Iterable[PastRun]) -> dict[TimeKey, list[Sample]]:
    """An incomplete run is left out, since the trouble that ended it may have stretched its times."""
    found: dict[TimeKey, list[Sample]] = {}
    for run in series:
        for timing in run.times if run.outcome != "incomplete" else ():
            found.setdefault(key_of(timing), []).append(Sample(run, timing))
    return found


def trends(series: Iterable[PastRun]) -> list[Trend]:
    return [
        Trend(
            **dict(typical([each.timing for each in samples])),
            least=min(each.seconds for each in samples),
            most=max(each.seconds for each in samples),
            slowdown=_slowdown(samples),
        )
        for samples in samples_of(series).values()
    ]


def _slowdown(samples: Sequence[Sample]) -> Slowdown | None:
    """One that lasts to the newest runs. Of the places where it could have begun, the one that fits best."""
    scatter, fits = _scatter(samples), {}
    for start in range(_EARLIER, len(samples) - _SLOW + 1):
        before, after = samples[:start], samples[start:]
        if all(_slower(before, some, scatter) for some in (after[-_NEAR:], after)):
            fits[start] = _spread(before) + _spread(after)
    if not fits:
        return None
    start = min(fits, key=fits.__getitem__)
    first = samples[start].run
    return Slowdown(
        run=first.id,
        at=first.created_at,
        before=round(_middle(samples[:start]), 3),
        after=round(_middle(samples[start:]), 3),
        changes=changes(samples[start - 1].run, first),
    )


def seems_slower(before: Timing, after: Timing) -> bool:
    """Whether the two alone are far enough apart. Only other runs can show that it is noise."""
    return after.seconds - before.seconds > _margin([before], [after], 0)


def confirmed(samples: Sequence[Sample], before: str, after: str) -> bool | None:
    """Whether the series bears out that the run `after` is slower than `before`. None if not yet."""
    ids = [each.run.id for each in samples]
    old, new, scatter = ids.index(before), ids.index(after), _scatter(samples)
    earlier = [each for each in samples[: old + 1] if each is not samples[new]][-_NEAR:]
    if not _slower(earlier, [samples[new]], scatter, least=1):
        return False
    beside = [samples[at] for at in (new - 1, new + 1) if 0 <= at < len(samples) and at != old]
    usual, slow = _middle(earlier), samples[new]

    def agrees(other: Sample) -> bool:
        low, high = sorted((slow.seconds, other.seconds))
        return low > (usual + high) / 2 and _slower(earlier, [slow, other], scatter)

    if any(map(agrees, beside)):
        return True
    if new + 1 < len(samples) and not _slower(earlier, [samples[new + 1]], scatter, least=1):
        return False
    return True if slow.timing.samples > _SLOW else None


def _middle(samples: Iterable[Sample]) -> float:
    return median(each.seconds for each in samples)


def _spread(samples: Sequence[Sample]) -> float:
    """How badly one time fits them. A rig with several runs gets a time of its own."""
    middle = _middle(samples)
    usual = {rig: _middle(own) for rig, own in _by_rig(samples).items() if len(own) > 1}
    return sum(abs(each.seconds - usual.get(each.run.rig, middle)) for each in samples)


def _by_rig(samples: Iterable[Sample]) -> dict[str | None, list[Sample]]:
    found: dict[str | None, list[Sample]] = {}
    for each in samples:
        found.setdefault(each.run.rig, []).append(each)
    return found


def _scatter(samples: Sequence[Sample]) -> float:
    """The usual difference between one run and the next on its rig. A step or an outlier hardly moves it."""
    pairs = [pair for own in _by_rig(samples).values() for pair in pairwise(own)]
    pairs = pairs if len(pairs) >= _EARLIER else [*pairwise(samples)]
    gaps = sorted(abs(new.seconds - old.seconds) for old, new in pairs)
    # A step makes one large gap and an outlier two, so the largest third is left out.
    return mean(gaps[: len(gaps) * 2 // 3] or [0])


def _margin(before: Sequence[Timing], after: Sequence[Timing], scatter: float) -> float:
    step = max(median(each.step for each in side) for side in (before, after))
    return max(_SHARE * median(each.seconds for each in before), _SECONDS, _STEPS * step, _SCATTERS * scatter)


def _slower(before: Sequence[Sample], after: Sequence[Sample], scatter: float, least: int = _SLOW) -> bool:
    """Rigs differ, so a run is measured against its own rig. A new rig counts once, against the slowest."""
    usual = {rig: _middle(own) for rig, own in _by_rig(before).items()}
    excesses: list[float] = []
    for rig, own in _by_rig(after).items():
        known = rig in usual
        excesses += (
            [each.seconds - usual[rig] for each in own] if known else [_middle(own) - max(usual.values())]
        )
    margin = _margin([each.timing for each in before], [each.timing for each in after], scatter)
    return len(excesses) >= least and median_low(excesses) > margin
