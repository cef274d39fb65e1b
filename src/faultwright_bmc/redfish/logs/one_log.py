"""Reads one log service from where it was left, and says what may have been missed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from faultwright.vertical import LogEntry
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.logs.changes import CLEARED, Change, compare, is_backwards
from faultwright_bmc.redfish.logs.cursor import Mark, TraceStore
from faultwright_bmc.redfish.logs.entries import Trace, as_entry, instant, post_code, slopes, trace_of
from faultwright_bmc.redfish.logs.paging import Listing
from faultwright_bmc.redfish.source import Document, Source, Unreadable

_LONGEST_READ_WHOLE, _DEAREST_READ_WHOLE = 2000, 25
"""Entries and requests. Of a log that is past either and in order, only the newest end is read."""
_OVERLAP = 10
"""How many of the entries that were seen before are to be found again at that end."""
_CLOCK_SLACK = 5
_CLOCK_IS_SET = 1_009_843_200
"""2002. A clock that has not been set begins in 1970 or in 2000."""


@dataclass(frozen=True)
class Interval:
    """What is known of the time since the cursor."""

    seconds: float | None
    restarted: bool
    clock: float | None
    """The manager's, now."""


@dataclass
class Read:
    mark: Mark
    entries: list[LogEntry] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def read_service(
    source: Source, service: Document, store: TraceStore, mark: Mark | None, since: Interval
) -> Read:
    """With no `mark`, it only finds the log's end."""
    if service.get("ServiceEnabled") is False and not service.get("Entries"):
        return Read(Mark(dropping=True), doubts=["is disabled"])
    if (link := link_in(service.get("Entries"))) is None:
        raise Unreadable("it has no link to its entries")
    earlier = mark or Mark()
    old, lost, listing = store.load(earlier.traces), store.load(earlier.lost), Listing(source, link)
    direction = earlier.backwards if earlier.count is not None else _direction_if_long(listing)
    if direction is None:
        documents, whole = listing.read()
    else:
        documents, whole = _newest(listing, direction, mark, old)
    now = [*map(trace_of, documents)]
    backwards = _backwards(documents, now, earlier) if direction is None else direction
    clock = instant(service.get("DateTime")) if service.get("DateTime") else since.clock
    count = len(now) if whole else listing.count
    dropping = why_dropping(service, count)
    read = Read(Mark(), doubts=[dropping] if dropping else [])

    if mark:
        if mark.count is None and whole:
            change = compare(old, now, capacity_of(service), backwards)
        else:
            change = _compare_ends(old, now, backwards, count - (mark.count or len(old)))
        missing = {each.key for each in lost}
        new = [at for at in change.new if now[at].key not in missing]
        read.entries = [as_entry(documents[at], path_of(link)) for at in new]
        fell_back = _clock_fell_back(mark.clock, clock, since.seconds)
        doubts = {
            "was disabled or full when it was last read": mark.dropping and not dropping,
            change.doubt or "": change.doubt,
            "shows entries again that it had lost, and they may be new": new != change.new,
            "has counted errors that it could not store": any(
                documents[at].get("OverflowErrorCount") for at in _from_newest_kept(change, now)
            ),
            "may have been cleared by a restart, and filled with the same entries again": (
                (since.restarted or fell_back)
                and not change.doubt
                and _may_be_refilled(service, change, now, documents, clock if fell_back else None)
            ),
        }
        read.doubts += [text for text, holds in doubts.items() if holds]
        lost = change.lost or lost

    if not whole or earlier.count is not None:
        now = now[: 3 * _OVERLAP] if backwards else now[-3 * _OVERLAP :]
    read.mark = Mark(
        traces=store.save(now, earlier.traces),
        lost=store.save(lost, earlier.lost if lost == store.load(earlier.lost) else earlier.traces),
        backwards=backwards,
        count=count if len(now) < count else None,
        clock=None if clock is None else int(clock),
        dropping=bool(dropping),
    )
    return read


def capacity_of(service: Document) -> int | None:
    return most if isinstance(most := service.get("MaxNumberOfRecords"), int) and most > 0 else None


def why_dropping(service: Document, count: int) -> str | None:
    status = service.get("Status")
    if service.get("ServiceEnabled") is False or (
        isinstance(status, dict) and status.get("State") == "Disabled"
    ):
        return "is disabled"
    keeps_oldest = str(service.get("OverWritePolicy")).lower() == "neveroverwrites"
    if service.get("Overflow") is True or (keeps_oldest and count >= (capacity_of(service) or count + 1)):
        return "is full, and takes no new entries"
    return None


def _backwards(documents: Sequence[Document], now: Sequence[Trace], earlier: Mark) -> bool:
    guess = True if documents and post_code(documents[0]) else is_backwards(now)
    return earlier.backwards if guess is None else guess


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


def _newest(
    listing: Listing, backwards: bool, mark: Mark | None, old: Sequence[Trace]
) -> tuple[list[Document], bool]:
    """Enough of the newest entries to reach back among the old ones."""
    known = {each.key for each in old}
    size = 2 * _OVERLAP + (max(listing.count - (mark.count or len(old)), 0) if mark else _OVERLAP)
    while True:
        documents, whole = listing.read(size, backwards=backwards)
        found = sum(trace_of(each).key in known for each in documents)
        if whole or mark is None or (known and found >= min(_OVERLAP, len(known))):
            return documents, whole
        size *= 4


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
    if (
        change.new != list(range(len(positions) - len(change.new), len(positions)))
        or len(change.new) < growth
    ):
        return Change(doubt="is too long to be read whole, and has changed elsewhere than at its end")
    change.new = [positions[at] for at in change.new]
    return change


def _from_newest_kept(change: Change, now: Sequence[Trace]) -> list[int]:
    """Errors that could not be stored are counted on the entry that came before them."""
    return [*change.new, *(at for at, each in enumerate(now) if each in change.kept[-1:])]


def _clock_fell_back(then: float | None, now: float | None, seconds: float | None) -> bool:
    """A clock that stands still is a recording's."""
    if then is None or now is None or int(now) == then:
        return False
    return now < then or now - then < (seconds or 0) - _CLOCK_SLACK


def _may_be_refilled(
    service: Document,
    change: Change,
    now: Sequence[Trace],
    documents: Sequence[Document],
    clock: float | None,
) -> bool:
    """After a restart: whether this boot could have written all the entries that look old.

    `clock` is the log's, if that has fallen back.
    """
    if isinstance(persistent := service.get("Persistency"), bool):
        return not persistent
    if not change.kept or any((each.time or 0) > max(_CLOCK_IS_SET, clock or 0) for each in change.kept):
        return False
    # A log that holds two boots has outlived a restart: its times fall back, or it begins twice.
    times = [each.time or 0 for each in (*change.kept, *(now[at] for at in change.new))]
    first = documents[now.index(change.kept[0])].get("Message")
    return times == sorted(times) and not (
        first and any(documents[at].get("Message") == first for at in change.new)
    )
