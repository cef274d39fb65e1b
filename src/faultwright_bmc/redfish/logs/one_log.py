"""Reads one log service from where it was left, and says what may have been missed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from faultwright.vertical import LogEntry
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.logs.changes import CLEARED, Change, compare, is_backwards
from faultwright_bmc.redfish.logs.cursor import Mark, TraceStore
from faultwright_bmc.redfish.logs.entries import Trace, as_entry, instant, post_code, slopes, trace_of
from faultwright_bmc.redfish.logs.paging import Listing
from faultwright_bmc.redfish.source import Document, Source, Unreadable, within

_LONGEST_READ_WHOLE, _DEAREST_READ_WHOLE = 2000, 25
"""Entries and requests. Of a log that is past either and in order, only the newest end is read."""
_OVERLAP = 10
"""How many of the entries that were seen before are to be found again at that end."""
_KEPT_OF_AN_END = 3 * _OVERLAP
_CLOCK_SLACK = 5
_CLOCK_IS_SET = 1_009_843_200
"""2002. A clock that has not been set begins in 1970 or in 2000."""
_MINUTE, _YEAR = 60, 365 * 86_400
_REFILLED = "may have been cleared by a restart, and filled with the same entries again"
_VOLATILE = "does not outlive a restart, and the manager has restarted"
_RETURNED = "shows entries again that it had lost, and they may be new"
_OVERFLOWED = "has counted errors that it could not store"


@dataclass(frozen=True)
class Interval:
    """What is known of the time since the cursor."""

    seconds: float | None
    restarted: bool
    clock: float | None
    """The manager's, now."""


@dataclass
class Read:
    mark: Mark | None
    """None if it does not show its entries."""
    entries: list[LogEntry] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    dropping: bool = False
    """It is disabled or full."""


@dataclass(frozen=True)
class _Seen:
    documents: Sequence[Document]
    traces: Sequence[Trace]
    whole: bool
    """False if these are only the newest entries."""
    count: int
    backwards: bool


def read_service(
    source: Source, service: Document, store: TraceStore, mark: Mark | None, since: Interval
) -> Read:
    """With no `mark`, it only finds the log's end."""
    if service.get("ServiceEnabled") is False and not service.get("Entries"):
        return Read(None, doubts=["is disabled"], dropping=True)
    if (link := link_in(service.get("Entries"))) is None:
        raise Unreadable("it has no link to its entries")
    earlier, listing = mark or Mark(), Listing(source, link)
    old, lost = store.load(earlier.traces), store.load(earlier.lost)
    seen = _read_enough(listing, mark, old)
    clock = instant(service["DateTime"]) if service.get("DateTime") else since.clock
    dropping = why_dropping(service, seen.count)
    entries, doubts, kept_lost = [], [dropping], earlier.lost
    if mark:
        if mark.count is None and seen.whole:
            change = compare(old, seen.traces, capacity_of(service), seen.backwards)
        else:
            change = _compare_ends(old, seen.traces, seen.backwards, seen.count - (mark.count or len(old)))
        missing = {each.key for each in lost}
        new = [at for at in change.new if seen.traces[at].key not in missing]
        entries = [as_entry(seen.documents[at], path_of(link)) for at in new]
        fell_back = _clock_fell_back(mark.clock, clock, since.seconds)
        if not change.doubt and (since.restarted or fell_back):
            doubts.append(_lost_in_restart(service, seen, change, clock, fell_back))
        doubts += [
            change.doubt,
            _RETURNED if new != change.new else None,
            _OVERFLOWED if _has_overflowed(seen, change) else None,
        ]
        kept_lost = store.save(change.lost, earlier.traces) if change.lost else kept_lost
    traces = seen.traces
    if not seen.whole or earlier.count is not None:
        traces = traces[:_KEPT_OF_AN_END] if seen.backwards else traces[-_KEPT_OF_AN_END:]
    end = Mark(
        traces=store.save(traces, earlier.traces),
        lost=kept_lost,
        backwards=seen.backwards,
        count=max(seen.count, listing.highest_count) if len(traces) < seen.count else None,
        clock=None if clock is None else int(clock),
    )
    return Read(end, entries, [*filter(None, doubts)], bool(dropping))


def capacity_of(service: Document) -> int | None:
    return most if isinstance(most := service.get("MaxNumberOfRecords"), int) and most > 0 else None


def why_dropping(service: Document, count: int) -> str | None:
    if service.get("ServiceEnabled") is False or within(service, "Status").get("State") == "Disabled":
        return "is disabled"
    keeps_oldest = str(service.get("OverWritePolicy")).lower() == "neveroverwrites"
    if service.get("Overflow") is True or (keeps_oldest and count >= (capacity_of(service) or count + 1)):
        return "is full, and takes no new entries"
    return None


def _read_enough(listing: Listing, mark: Mark | None, old: Sequence[Trace]) -> _Seen:
    """The whole log or, of a long one, enough of the newest entries to reach back among the old ones."""
    backwards = mark.backwards if mark and mark.count is not None else _direction_if_long(listing)
    if backwards is None:
        documents = listing.read()[0]
        traces = [*map(trace_of, documents)]
        guess = True if documents and post_code(documents[0]) else is_backwards(traces)
        backwards = bool(mark and mark.backwards) if guess is None else guess
        return _Seen(documents, traces, True, len(traces), backwards)
    known = {each.key for each in old}
    size = 2 * _OVERLAP + max(listing.count - (mark.count or len(old)), 0) if mark else _KEPT_OF_AN_END
    while True:
        documents, whole = listing.read(size, backwards=backwards)
        traces = [*map(trace_of, documents)]
        found = sum(each.key in known for each in traces)
        if whole or mark is None or (known and found >= min(_OVERLAP, len(known))):
            return _Seen(documents, traces, whole, len(traces) if whole else listing.count, backwards)
        size *= 4


def _direction_if_long(listing: Listing) -> bool | None:
    """Whether a long log is newest first. None for a log that is to be read whole."""
    if listing.cost <= (1 if listing.count > _LONGEST_READ_WHOLE else _DEAREST_READ_WHOLE):
        return None
    sample = listing.sample()
    if sample and post_code(sample[0]):
        return True
    traces = [*map(trace_of, sample)]
    ids, times = slopes(traces)
    # A repeat may be counted on an entry of any age.
    if ids * times < 0 or max(abs(ids), abs(times)) < 0.75 or any(each.repeats for each in traces):
        return None
    return ids + times < 0


def _compare_ends(old: Sequence[Trace], now: Sequence[Trace], backwards: bool, growth: int) -> Change:
    """Either listing may lack older entries, so both are cut where what they share begins."""
    step = -1 if backwards else 1
    before, positions = old[::step], range(len(now))[::step]
    shared = {each.key for each in old} & {each.key for each in now}
    if not shared:
        return Change(doubt=CLEARED)
    before = before[next(at for at, each in enumerate(before) if each.key in shared) :]
    positions = positions[next(at for at, each in enumerate(positions) if now[each].key in shared) :]
    change = compare(before, [now[at] for at in positions], len(positions), False)
    end = range(len(positions) - len(change.new), len(positions))
    if change.new != list(end) or len(end) < growth:
        return Change(doubt="is too long to be read whole, and has changed elsewhere than at its end")
    change.new = [positions[at] for at in change.new]
    return change


def _has_overflowed(seen: _Seen, change: Change) -> bool:
    """Errors that could not be stored are counted on the entry that came before them."""
    newest_old = [seen.traces.index(each) for each in change.kept[-1:]]
    return any(seen.documents[at].get("OverflowErrorCount") for at in (*newest_old, *change.new))


def _clock_fell_back(then: float | None, now: float | None, seconds: float | None) -> bool:
    """A clock that stands still is a recording's."""
    if then is None or now is None or int(now) == then:
        return False
    return now < then or now - then < (seconds or 0) - _CLOCK_SLACK


def _lost_in_restart(
    service: Document, seen: _Seen, change: Change, clock: float | None, fell_back: bool
) -> str | None:
    """After a restart: a doubt, if this boot could have written all the entries that look old."""
    if isinstance(persistent := service.get("Persistency"), bool):
        return None if persistent else _VOLATILE
    if not change.kept or any(_of_earlier_boot(each.time or 0, clock, fell_back) for each in change.kept):
        return None
    # A log that holds two boots has outlived a restart: its times fall back, or it begins twice.
    times = [each.time or 0 for each in (*change.kept, *(seen.traces[at] for at in change.new))]
    first = seen.documents[seen.traces.index(change.kept[0])].get("Message")
    begins_twice = first and any(seen.documents[at].get("Message") == first for at in change.new)
    return _REFILLED if times == sorted(times) and not begins_twice else None


def _of_earlier_boot(time: int, clock: float | None, fell_back: bool) -> bool:
    """Whether this boot's clock cannot have shown an entry's time."""
    if time > _CLOCK_IS_SET:
        return not (fell_back and clock and time <= clock)
    # A time that is further ahead may be from another clock, which begins in another year.
    return clock is not None and _MINUTE < time - clock < _YEAR
