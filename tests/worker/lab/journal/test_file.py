import pytest

from faultwright.system.clock import now
from faultwright_worker.lab.journal.file import Damaged, JournalFile
from faultwright_worker.lab.journal.records import Failed, Intended, Resumed, Voided
from faultwright_worker.lab.journal.state import Journal

PATH = "phase-1/inject"


def intend(journal):
    fault = {"phase": 1, "verb": "inject", "parameters": {"fault": "fan"}}
    journal.write(Intended(path=PATH, number=journal.next_intent_number(PATH), at=now(), **fault))
    return journal.intents[PATH].record


def read(path):
    return Journal(JournalFile(path))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def whole(path):
    journal = Journal.create(JournalFile(path), plan=1, layout=None, equipment=["rig:a"], referees={})
    intend(journal)
    journal.write(Failed(path=PATH))
    intend(journal)
    return path.read_bytes()


def records(path):
    return [record for _, record in JournalFile(path).read()]


def test_a_cut_at_any_byte_keeps_the_whole_records_and_is_remembered(path, whole):
    everything = records(path)
    for length in range(len(whole)):
        path.write_bytes(kept := whole[:length])
        if b"\n" not in kept:
            with pytest.raises(Damaged):
                read(path)
            continue
        torn = not kept.endswith(b"\n")
        journal = read(path)
        assert journal.may_lack_an_intent == torn
        journal.write(Resumed())
        assert read(path).may_lack_an_intent == torn
        added = [{"kind": "torn"}] * torn + [{"kind": "resumed"}]
        assert records(path) == everything[: kept.count(b"\n")] + added


def test_a_changed_bit_at_any_byte_is_noticed(path, whole):
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            assert read(path).may_lack_an_intent
        except Damaged:
            assert position < whole.rindex(b"\n", 0, -1)


def test_no_number_names_two_intents(path, whole):
    read(path).write(Voided(path=PATH))
    assert intend(read(path)).number == 3
