"""version_1.jsonl has a record of each kind and shape, as the first release wrote them."""

import json
import math
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from faultwright_worker.lab.journal import memos, records
from faultwright_worker.lab.journal.file import Damaged, JournalFile, LinesInMemory
from faultwright_worker.lab.journal.state import Journal, Notes
from faultwright_worker.lab.step_errors import Blocked

RELEASED = list(map(json.loads, Path(__file__).with_name("version_1.jsonl").read_text().splitlines()))
MEMOS = {
    r"guarded": lambda: memos.GUARDED,
    r"mismatch": lambda: memos.MISMATCH,
    r"sweep": lambda: memos.SWEEP,
    r"streak/(.+)": memos.tally,
    r"(baseline|first|earlier)/(.+)": memos.baseline_report,
    r"(case-\d+)": memos.case_results,
    r"(case-\d+)/capture-(\d+)": memos.case_capture,
    r"(case-\d+)/onward": memos.case_goes_on,
    r"(case-\d+)/undone": memos.case_undone,
    r"round-(\d+)": memos.round_results,
}


def new_journal(lines):
    return Journal.create(lines, plan=1, layout=None, equipment=[], referees={})


def test_the_released_records_cover_every_kind_but_the_later_ones():
    later = {"ended", "rejected", "recovered", "install"}
    assert {line["kind"] for line in RELEASED} == set(records.KINDS) - later


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line["kind"])
def test_a_released_record_is_written_back_as_the_same_json(line):
    assert records.decode(line).encode() == line


@pytest.mark.parametrize("pattern", MEMOS)
def test_a_released_memo_is_written_back_under_the_same_key_as_the_same_json(pattern):
    stored = [(found, line) for line in RELEASED if (found := re.fullmatch(pattern, line.get("key", "")))]
    assert stored
    for found, line in stored:
        memo = MEMOS[pattern](*found.groups())
        assert (memo.key, memo.encode(memo.decode(line["value"]))) == (line["key"], line["value"])


@pytest.mark.parametrize("fields", [{"pth": "a"}, {"path": "a", "extra": 1}, {}, {"path": 3}])
def test_a_record_with_a_misspelt_missing_or_mistyped_field_cannot_be_made(fields):
    with pytest.raises(ValidationError):
        records.Failed(**fields)


def test_a_memo_of_another_type_is_not_written():
    journal = new_journal(lines := LinesInMemory())
    with pytest.raises(ValidationError):
        journal.remember(memos.case_goes_on("case-1"), "no")
    assert len(lines.records) == 1


def test_a_memo_gives_its_latest_value():
    journal, memo = new_journal(lines := LinesInMemory()), memos.case_goes_on("case-1")
    assert journal.recall(memo) is None
    for value in (True, False):
        journal.remember(memo, value)
        assert (journal.recall(memo), journal.recall(memo), Journal(lines).recall(memo)) == (value,) * 3


def test_what_plug_ins_and_file_names_supply_is_stored_unchanged(tmp_path):
    journal, latin1 = new_journal(JournalFile(tmp_path / "journal")), {"/etc/caf\udce9": "folder"}
    Notes(journal)["reading"] = [math.inf, None]
    journal.remember(memos.GUARDED, latin1)
    again = Journal(JournalFile(tmp_path / "journal"))
    assert (Notes(again)["reading"], again.recall(memos.GUARDED)) == ([math.inf, None], latin1)


def test_kinds_and_fields_that_a_later_release_added_are_passed_over():
    new_journal(lines := LinesInMemory())
    lines.records += [{"kind": "later"}, {"kind": "restoring", "later": 1}]
    assert Journal(lines).restoring


def test_a_later_version_is_left_alone_whatever_its_first_record_holds():
    (lines := LinesInMemory()).create({"kind": "open", "version": records.VERSION + 1})
    with pytest.raises(Blocked, match="Upgrade the worker"):
        Journal(lines)


def test_a_record_that_lacks_a_field_is_damage():
    new_journal(lines := LinesInMemory())
    lines.append({"kind": "intent", "path": "phase-1/inject"})
    with pytest.raises(Damaged, match="intent"):
        Journal(lines)
