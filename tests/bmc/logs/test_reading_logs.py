"""What is new in a Redfish log, and when that is in doubt, for each habit of real firmware."""

import json
import random

import pytest

from faultwright_bmc.redfish.logs import paging
from faultwright_bmc.redfish.source import NEXT_PAGE, NOT_FOUND, Reply
from support.bmc import MANAGER
from support.event_logs import SERVICES, EventLog, LoggingService


class Watched(LoggingService):
    """`news` gives the texts and the gaps since it was last called. A new process takes each reading."""

    def __init__(self, entries=3, ignore=(), **options):
        super().__init__(log := EventLog(**options))
        self.log, self.ignore, self.cursor = log, ignore, None
        self.add(*(f"old {number}" for number in range(entries)))

    def add(self, *texts, **more):
        for text in texts:
            self.log.add(text, **more)

    def news(self):
        self.requests.clear()
        self.reading = self.reader(ignore=self.ignore).read(json.loads(json.dumps(self.cursor)))
        self.cursor = self.reading.cursor
        return [each.text for each in self.reading.entries], " ".join(self.reading.gaps)

    def begun(self):
        assert self.news() == ([], "")
        return self

    def rewrite_pages(self, change):
        def answer(target):
            is_page = target.partition("?")[0].endswith("/Entries")
            return change(target, self.log.get(target)) if is_page else None

        self.on_request = answer


def numbered(count):
    return [f"new {number}" for number in range(count)]


@pytest.mark.parametrize("order", ["oldest", "newest", "text"])
@pytest.mark.parametrize("links_only", [False, True])
def test_new_entries_come_once_and_oldest_first(order, links_only):
    bmc = Watched(8, order=order, page_size=3, links_only=links_only).begun()
    bmc.add(*numbered(5))
    assert bmc.news() == (numbered(5), "")
    assert bmc.news() == ([], "")


def test_a_field_that_an_entry_lacks_is_none():
    bmc = Watched().begun()
    bmc.add(None, severity=None, id=None, DiagnosticDataType="Manager")
    bmc.add("", severity=None, id="0x6f01ffff", MessageSeverity="Warning")
    bmc.news()
    assert [(each.id, each.severity, each.text) for each in bmc.reading.entries] == [
        (None, None, None),
        ("0x6f01ffff", "Warning", None),
    ]


@pytest.mark.parametrize(
    "odd", [None, 7, True, "\ud800", "9" * 5000, [], {"a": []}], ids=lambda each: ascii(each)[:9]
)
@pytest.mark.parametrize("key", ["Id", "Created", "Message", "MessageId", "Severity", "Oem", "@odata.id"])
def test_an_entry_with_an_odd_property_is_still_given_once(key, odd):
    bmc = Watched(5).begun()
    bmc.add("odd")
    bmc.log.entries[-1][key] = odd
    texts, gap = bmc.news()
    assert (len(texts), gap) == (1, "")
    assert bmc.news() == ([], "")


def without(page, *keys):
    return {key: each for key, each in page.items() if key not in keys}


COUNT = "Members@odata.count"
HARMLESS = {
    "the last page links itself": lambda at, page: Reply(200, {NEXT_PAGE: at, **page}),
    "every page links itself": lambda at, page: Reply(200, {**page, NEXT_PAGE: at}),
    "no page is linked": lambda at, page: Reply(200, without(page, NEXT_PAGE)),
    "there is no count": lambda at, page: Reply(200, without(page, COUNT)),
    "the count is the page's": lambda at, page: Reply(200, {**page, COUNT: len(page["Members"])}),
    "links have a host": lambda at, page: Reply(
        200, page | ({NEXT_PAGE: f"https://bmc.invalid{page[NEXT_PAGE]}"} if NEXT_PAGE in page else {})
    ),
    "a page after the last is refused": lambda at, page: (
        Reply(200, {NEXT_PAGE: at.partition("?")[0] + "?$skip=99", **page}) if page["Members"] else Reply(400)
    ),
}
HARMFUL = {
    "counts 9 entries, but lists only 8": lambda at, page: Reply(200, {**page, COUNT: page[COUNT] + 1}),
    "is not served": lambda at, page: NOT_FOUND if "?" in at else None,
    "status 500": lambda at, page: Reply(500) if "?" in at else None,
    "no list of entries": lambda at, page: Reply(200, {"error": {}}),
    "lead in a circle": lambda at, page: Reply(200, {"Members": [{"Id": "1"}], NEXT_PAGE: at}),
}


@pytest.mark.parametrize("habit", HARMLESS)
def test_every_page_is_read_whatever_its_links_and_counts_say(habit):
    bmc = Watched(7, page_size=3)
    bmc.rewrite_pages(HARMLESS[habit])
    bmc.begun().add(*numbered(4))
    assert bmc.news() == (numbered(4), "")


@pytest.mark.parametrize("words", HARMFUL)
def test_pages_that_may_hide_an_entry_are_a_gap_and_so_is_the_reading_after(words):
    bmc = Watched(7, page_size=3).begun()
    bmc.add("unseen")
    bmc.rewrite_pages(HARMFUL[words])
    texts, gap = bmc.news()
    assert not texts and words in gap and "Managers/bmc/LogServices/Log cannot be read" in gap
    bmc.on_request = lambda _: None
    texts, gap = bmc.news()
    assert not texts and "could not be read at the reading before" in gap
    assert bmc.news() == ([], "")


def test_a_server_that_ignores_skip_gives_no_entry_twice():
    bmc = Watched(2)
    bmc.rewrite_pages(lambda at, _: Reply(200, {**bmc.log.get(at.partition("?")[0]), NEXT_PAGE: f"{at}?a=1"}))
    bmc.begun().add("one")
    assert bmc.news() == (["one"], "")


@pytest.mark.parametrize("order", ["oldest", "newest"])
@pytest.mark.parametrize("request_number", range(6, 14))
def test_a_wrap_between_two_pages_neither_skips_nor_repeats_an_entry(order, request_number):
    bmc = Watched(12, capacity=12, page_size=3, order=order).begun()
    bmc.add(*numbered(7))
    bmc.on_request = lambda _: bmc.add("meanwhile") if len(bmc.requests) == request_number else None
    first = bmc.news()
    bmc.on_request = lambda _: None
    second = bmc.news()
    assert (first[0] + second[0], first[1] + second[1]) == ([*numbered(7), "meanwhile"], "")


def test_pages_without_end_are_given_up(monkeypatch):
    monkeypatch.setattr(paging, "MOST_REQUESTS", 50)
    bmc = Watched().begun()
    bmc.rewrite_pages(lambda at, _: Reply(200, {"Members": [{"Id": at}], NEXT_PAGE: f"{at}?&"}))
    assert "more than 50 requests" in bmc.news()[1]


@pytest.mark.parametrize(
    ("service", "words"),
    [
        ({"ServiceEnabled": False}, "is disabled"),
        ({"ServiceEnabled": False, "Entries": None}, "is disabled"),
        (
            {"OverWritePolicy": "NeverOverWrites", "MaxNumberOfRecords": 3},
            "is full, and takes no new entries",
        ),
        ({"Overflow": True}, "is full, and takes no new entries. Clear it"),
    ],
)
def test_a_log_that_drops_entries_is_a_gap_until_a_whole_interval_is_free_of_that(service, words):
    bmc = Watched(service=service).begun()
    assert words in bmc.news()[1]
    bmc.log.service = {}
    texts, gap = bmc.news()
    assert not texts and "at an earlier reading" in gap
    assert bmc.news() == ([], "")

    mark, bmc.log.service = bmc.cursor, service
    assert words in bmc.news()[1]
    bmc.cursor, bmc.log.service = mark, {}  # A phase reads again from its mark, in the hope of no gap.
    assert "at an earlier reading" in bmc.news()[1]


def test_errors_that_were_counted_and_not_stored_are_a_gap():
    bmc = Watched().begun()
    bmc.log.entries[-1]["OverflowErrorCount"] = 2
    assert "could not store" in bmc.news()[1]


def test_a_log_that_vanishes_or_appears_is_a_gap_and_so_is_having_none():
    bmc = Watched().begun()
    bmc.logs = []
    assert "Log is no longer listed" in bmc.news()[1]
    assert "no system or manager has a log service" in bmc.news()[1]
    bmc.logs = [bmc.log]
    texts, gap = bmc.news()
    assert not texts and "Log was not there at the reading before" in gap


def test_a_manager_that_cannot_be_read_is_a_gap():
    bmc = Watched().begun()
    bmc.on_request = lambda at: Reply(500) if at == MANAGER else None
    assert bmc.news()[1].startswith("the log Managers/bmc/* cannot be read")


@pytest.mark.parametrize("pattern", ["Journal", "J*", "Managers/*/Journal", f"{SERVICES}/Journal/"])
def test_a_log_that_is_left_out_is_not_read(pattern):
    bmc = Watched(ignore=[pattern])
    bmc.logs.append(journal := EventLog(f"{SERVICES}/Journal", service={"Overflow": True}))
    bmc.begun().add("kept")
    journal.add("left out")
    assert bmc.news() == (["kept"], "")
    assert not [each for each in bmc.requests if "Journal" in each]


def test_leaving_out_every_log_is_a_gap_and_a_mistyped_pattern_leaves_out_none():
    assert "leaves out every log" in Watched(ignore=["*"]).begun().news()[1]
    bmc = Watched(ignore=["Lgo"]).begun()
    bmc.log.clear()
    assert bmc.news()[1].endswith("No log matches 'Lgo' in `ignore_logs`")


@pytest.mark.parametrize("order", ["oldest", "newest", "text"])
@pytest.mark.parametrize(("more", "lost"), [(11, False), (12, True)])
def test_a_wrap_is_a_gap_once_it_has_passed_the_cursor(order, more, lost):
    bmc = Watched(12, capacity=12, order=order).begun()
    bmc.add(*numbered(more))
    texts, gap = bmc.news()
    assert (texts, "has wrapped past" in gap, bool(gap)) == (numbered(more), lost, lost)


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(("more", "lost"), [(11, False), (13, True)])
def test_a_log_that_was_empty_is_a_gap_if_it_may_have_wrapped(stated, more, lost):
    bmc = Watched(0, capacity=12, service={} if stated else {"MaxNumberOfRecords": None}).begun()
    bmc.add(*numbered(more))
    assert ("may have wrapped" in bmc.news()[1]) == lost


def test_a_log_that_is_cleared_and_reuses_its_ids_gives_the_new_entries_with_a_gap():
    bmc = Watched().begun()
    bmc.log.clear()
    bmc.add(*numbered(4), at=7)
    texts, gap = bmc.news()
    assert texts == numbered(4) and "was cleared" in gap


@pytest.mark.parametrize(
    ("at", "before", "after"),
    [
        (5, {"LastResetTime": "1970-01-01T00:00:00Z"}, {"LastResetTime": "1970-01-01T00:00:01Z"}),
        (1_700_000_005, {"DateTime": "2023-11-14T23:00:00Z"}, {"DateTime": "2023-11-14T22:14:00Z"}),
    ],
    ids=["an unset clock", "a clock that starts from the firmware's date"],
)
def test_a_log_that_a_restart_may_have_refilled_just_as_it_was_is_a_gap(at, before, after):
    bmc = Watched(0)
    bmc.add("booted", "failed", at=at)
    bmc.manager = before
    assert bmc.begun().news() == ([], "")
    bmc.manager = after
    assert "filled with the same entries again" in bmc.news()[1]


@pytest.mark.parametrize(("at", "doubted"), [(3600, False), (95, True), (946_688_400, True)])
def test_an_entry_that_is_ahead_of_a_restarted_clock_has_outlived_the_restart(at, doubted):
    bmc = Watched(0)
    bmc.add("old", at=at)
    bmc.manager = {"DateTime": "1970-01-01T02:00:00Z"}
    bmc.begun().manager = {"DateTime": "1970-01-01T00:01:30Z"}
    assert bool(bmc.news()[1]) == doubted


def test_a_log_that_is_left_out_in_the_middle_of_a_phase_is_a_gap():
    bmc = Watched()
    bmc.logs.append(EventLog(f"{SERVICES}/Other"))
    bmc.begun().add("forbidden")
    bmc.ignore = ["Log"]
    assert "has since been changed" in bmc.news()[1]
    assert bmc.news() == ([], "")


def test_each_boot_is_new_in_a_log_that_repeats_its_id_time_and_text():
    bmc = Watched(0)
    bmc.add("booted", at=5, Id="5")
    bmc.begun()
    for boot in range(3):
        bmc.manager = {"LastResetTime": str(boot)}
        bmc.add("booted", at=5, Id="5")
        assert bmc.news() == (["booted"], "")


def test_a_wrap_that_swaps_an_entry_for_its_twin_is_a_gap():
    bmc = Watched(0, capacity=3)
    for text in "abc":
        bmc.add(text, at=5, Id=text)
    bmc.begun().add("a", at=5, Id="a")
    assert "cannot be told from the old" in bmc.news()[1]


def test_a_log_that_was_only_slow_to_load_gives_no_old_entry_as_new():
    bmc = Watched().begun()
    entries, bmc.log.entries = bmc.log.entries, []
    assert "was cleared" in bmc.news()[1]
    bmc.log.entries = entries
    bmc.add("new")
    texts, gap = bmc.news()
    assert texts == ["new"] and "shows entries again" in gap


def test_an_entry_that_is_resolved_repaired_or_respelt_is_not_new():
    bmc = Watched(0)
    bmc.add("failed", severity="Critical", at=1_750_000_000)
    bmc.begun().log.entries[0] |= {"Resolved": True, "Modified": "2030-01-01T00:00:00Z", "Severity": "OK"}
    bmc.log.entries[0]["Created"] = "2025-06-15T10:06:40-05:00"
    assert bmc.news() == ([], "")
    bmc.log.entries[0]["Severity"] = "Critical"
    assert "has rewritten an old entry" in bmc.news()[1]


def test_an_entry_whose_count_rises_has_happened_again():
    bmc = Watched(0)
    bmc.add("repeated", "other", Oem={"Hpe": {"Count": 1}})
    bmc.begun().log.entries[0]["Oem"] = {"Hpe": {"Count": 2}}
    assert bmc.news() == (["repeated"], "")
    assert bmc.news() == ([], "")


@pytest.mark.parametrize(("deleted", "doubt"), [([2], False), ([2, 5], True)])
def test_a_deletion_is_a_gap_unless_the_ids_show_that_no_new_entry_went(deleted, doubt):
    """OpenBMC drops its oldest informational entry, and keeps the older errors."""
    bmc = Watched(5).begun()
    bmc.add("first", "second")
    bmc.log.entries = [each for at, each in enumerate(bmc.log.entries) if at not in deleted]
    texts, gap = bmc.news()
    assert (texts[-1], "not its oldest" in gap, bool(gap)) == ("second", doubt, doubt)


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_a_full_log_whose_ids_are_positions_gives_only_its_new_entries(order):
    bmc = Watched(20, capacity=20, order=order).begun()
    bmc.add("one", "two")
    bmc.log.entries = [{**each, "Id": str(at)} for at, each in enumerate(bmc.log.entries, 1)]
    assert bmc.news() == (["one", "two"], "")


def test_a_ring_that_is_listed_by_slot_gives_the_entries_that_took_the_oldest_slots():
    bmc = Watched(6).begun()
    for slot in (1, 2, 3):
        bmc.add("again", Id=str(slot))
        bmc.log.entries[slot - 1] = bmc.log.entries.pop()
        assert bmc.news() == (["again"], "")


@pytest.mark.parametrize("codes", [4, 700])
def test_post_codes_of_earlier_boots_are_not_new_although_each_boot_renames_them(codes):
    bmc, boots = Watched(0), []

    def boot(count):
        boots.insert(0, (1_750_000_000 + 1000 * len(boots), count))
        bmc.log.clear()
        for ago, (at, number) in enumerate(boots, 1):
            for code in range(1, number + 1):
                more = {"Id": f"B{ago}-{code}", "MessageArgs": [str(ago), "0.1", hex(code)]}
                bmc.add(f"boot {ago}, code {code}", id="OpenBMC.0.2.BIOSPOSTCode", at=at + code, **more)

    for _ in range(3):
        boot(codes)
    bmc.begun()
    boot(2)
    assert bmc.news() == (["boot 1, code 1", "boot 1, code 2"], "")
    del boots[0]
    boot(codes)
    assert bmc.news() == ([f"boot 1, code {code}" for code in range(3, codes + 1)], "")


@pytest.mark.parametrize(("order", "page_size"), [("oldest", 1000), ("newest", 50)])
def test_only_the_end_of_a_long_log_is_read(order, page_size):
    bmc = Watched(20_000, capacity=20_050, order=order, page_size=page_size).begun()
    assert len(bmc.requests) < 12
    for count in (0, 40, 120):
        bmc.add(*numbered(count))
        assert bmc.news() == (numbered(count), "")
        assert len(bmc.requests) < 40
    assert len(json.dumps([bmc.cursor, bmc.notes])) < 6000


def test_a_long_log_that_grows_elsewhere_than_at_its_end_is_a_gap():
    bmc = Watched(3000).begun()
    bmc.add("hidden")
    bmc.log.entries.insert(1500, bmc.log.entries.pop())
    assert "elsewhere than at its end" in bmc.news()[1]


def test_a_long_log_in_no_order_is_read_whole():
    bmc = Watched(2100)
    random.Random(1).shuffle(bmc.log.entries)
    bmc.begun().add("hidden")
    bmc.log.entries.insert(1500, bmc.log.entries.pop())
    assert bmc.news() == (["hidden"], "")


def test_what_a_soak_keeps_grows_with_its_entries_and_not_with_its_readings():
    bmc = Watched(200).begun()
    for cycle in range(60):
        bmc.add(str(cycle))
        assert bmc.news() == ([str(cycle)], "")
        assert len(json.dumps(bmc.cursor)) < 450
    assert len(json.dumps(bmc.notes)) < 70 * 260
