"""Compares two readings of one log: which entries are certainly new, and whether others may have been.

An id does not say which entry it is, since ids are reused and renumbered. Nor does a time, since clocks
restart. So an entry is known by both, with its message, and whatever that leaves open is a doubt.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from faultwright_bmc.redfish.logs.entries import Trace, oldest_first, slopes

CLEARED = "was cleared, or has wrapped past the entries that it held before"
_RENUMBERED = "has renumbered its entries, so the new ones cannot be told from the old"
_DELETED = "has lost entries that were not its oldest, so a new one may be gone too"
_ALIKE = "repeats entries with the same id, time and text, so the new ones cannot be told from the old"
_REWRITTEN = "has rewritten an old entry, so that entry may stand for a new event"
_WRAPPED = "was empty, and has since taken so many entries that it may have wrapped"
_SMALLEST_LOG = 10
"""OpenBMC keeps no more informational entries than this, and does not say so."""


@dataclass
class Change:
    new: list[int] = field(default_factory=list)
    """Positions in the later listing, oldest first."""
    doubt: str | None = None
    """Why a new entry may be missing from `new`."""
    kept: list[Trace] = field(default_factory=list)
    """The entries that both listings have, oldest first."""
    lost: list[Trace] = field(default_factory=list)
    """The entries that have gone, unless newer ones pushed them out."""


def compare(old: Sequence[Trace], now: Sequence[Trace], capacity: int | None, backwards: bool) -> Change:
    """Both are in the order of the listing. `backwards` is the best guess that this is newest first."""
    by_age = oldest_first(now, backwards)
    if not old:
        return Change(by_age, _WRAPPED if _may_have_wrapped(now, capacity) else None)
    before = [old[at] for at in oldest_first(old, backwards)]
    unmatched, fresh, kept = Counter(each.key for each in old), list[int](), list[int]()
    for at in by_age:
        (kept if unmatched[now[at].key] > 0 else fresh).append(at)
        unmatched[now[at].key] -= 1
    lost = [each for each in before if unmatched[each.key] > 0]
    contents = {each.content for each in old}
    moved = {at for at in fresh if now[at].content in contents}
    if lost and moved and _numbered_by_position(old, now):
        return _shifted(old, now)
    if not kept:
        return Change([at for at in fresh if at not in moved], CLEARED, lost=before)

    earlier = {each.key: each for each in before}
    repeated = [at for at in kept if (now[at].repeats or 0) > (earlier[now[at].key].repeats or 0)]
    change = Change([*repeated, *fresh], kept=[now[at] for at in kept])
    added = [now[at] for at in fresh]
    overlaps = _overlaps([each.key for each in before], [now[at].key for at in by_age])
    # If only the oldest have gone, no newer entry can have been pushed out.
    if lost and len(kept) not in overlaps and not _overwritten(lost, change.kept, added):
        change.lost = lost
        change.doubt = None if _numbered_on(before, change.kept, added) else _DELETED
    # A wrap that drops an entry and adds one just like it changes only the order, if that.
    unchanged = iter(old)
    in_order = all(now[at] in unchanged for at in sorted(kept) if now[at] == earlier[now[at].key])
    is_full = 0 < (capacity or 0) <= len(now)
    if not in_order or (len(overlaps) > 1 if lost else is_full and overlaps != [len(kept)]):
        change.doubt = change.doubt or _ALIKE
    if any(_rewritten(earlier[each.key], each) for each in change.kept):
        change.doubt = change.doubt or _REWRITTEN
    if change.doubt:
        change.new = [at for at in change.new if at not in moved]
    return change


def is_backwards(traces: Sequence[Trace]) -> bool | None:
    """Whether a listing looks newest first. Its ids decide, unless nearly all its times say otherwise."""
    ids, times = slopes(traces)
    slope = times if abs(times) >= 0.9 or not ids else ids
    return slope < 0 if slope else None


def _may_have_wrapped(now: Sequence[Trace], capacity: int | None) -> bool:
    if capacity:
        return len(now) >= capacity
    numbers = sorted(each.number or 0 for each in now)
    return len(now) >= _SMALLEST_LOG and numbers[0] > 1 and _consecutive(numbers)


def _numbered_by_position(old: Sequence[Trace], now: Sequence[Trace]) -> bool:
    fewer, more = sorted(([each.id for each in listing] for listing in (old, now)), key=len)
    return fewer in (more[: len(fewer)], more[-len(fewer) :])


def _shifted(old: Sequence[Trace], now: Sequence[Trace]) -> Change:
    """For a log whose ids are positions: most of the old messages must follow each other, in one place."""
    found = []
    times = slopes(now)[1]
    for step in (1, -1) if not times else (1 if times > 0 else -1,):
        before, after = ([each.content for each in listing[::step]] for listing in (old, now))
        found += [(size, range(len(now))[::step]) for size in _overlaps(before, after)]
    if len(found) != 1 or len(now) < len(old) or 2 * found[0][0] <= len(old):
        return Change(doubt=_RENUMBERED)
    size, by_age = found[0]
    return Change(list(by_age[size:]), kept=[now[at] for at in by_age[:size]])


def _overlaps(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[int]:
    """Each number of items with which `before` ends and `after` begins, by Knuth, Morris and Pratt."""
    items, borders = [*after, object(), *before], [0]
    for item in items[1:]:
        size = borders[-1]
        while size and item != items[size]:
            size = borders[size - 1]
        borders.append(size + (item == items[size]))
    sizes = [borders[-1]]
    while sizes[-1]:
        sizes.append(borders[sizes[-1] - 1])
    return sizes[:-1]


def _overwritten(lost: Sequence[Trace], kept: Sequence[Trace], added: Sequence[Trace]) -> bool:
    """For a ring that is listed by slot: whether the new entries have taken the slots of the oldest."""
    if not {each.id for each in lost} <= {each.id for each in added}:
        return False
    gone, stayed, came = ([each.time or 0 for each in traces] for traces in (lost, kept, added))
    return min(gone) > 0 and max(gone) < min(stayed) and max(stayed) <= min(came)


def _numbered_on(before: Sequence[Trace], kept: Sequence[Trace], added: Sequence[Trace]) -> bool:
    """Whether the ids go on from the newest old entry without a hole, so that none was written unseen."""
    earlier, later = ([each.number or 0 for each in traces] for traces in (before, added))
    is_serial = all(b > a for a, b in pairwise([0, *earlier]))
    return is_serial and _consecutive([earlier[-1], *later]) and bool(added or kept[-1].key == before[-1].key)


def _consecutive(numbers: Sequence[int]) -> bool:
    return all(b == a + 1 for a, b in pairwise(numbers))


def _rewritten(was: Trace, now: Trace) -> bool:
    """An entry may be marked as repaired, which lowers its severity. A repeat may raise it again."""
    more = (now.repeats or 0) - (was.repeats or 0)
    return more < 0 or (more == 0 and now.rank > was.rank)
