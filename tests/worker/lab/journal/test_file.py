import pytest

from faultwright_worker.lab.journal.file import Damaged, JournalFile
from faultwright_worker.lab.journal.state import Journal

FAULT = {"phase": 1, "verb": "inject", "parameters": {"fault": "fan"}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def whole(path):
    ledger = Journal.create(path, ["rig:a"], {})
    ledger.intend("phase-1/inject", **FAULT)
    ledger.write("failed", path="phase-1/inject")
    ledger.intend("phase-1/inject", **FAULT)
    return path.read_bytes()


def records(path):
    return [record for _, record in JournalFile(path).read()]


def test_a_cut_at_any_byte_keeps_the_whole_records_and_is_remembered(path, whole):
    everything = records(path)
    for length in range(len(whole)):
        path.write_bytes(kept := whole[:length])
        if b"\n" not in kept:
            with pytest.raises(Damaged):
                Journal(path)
            continue
        torn = not kept.endswith(b"\n")
        ledger = Journal(path)
        assert ledger.suspect == torn
        ledger.write("resumed")
        assert Journal(path).suspect == torn
        added = [{"kind": "torn"}] * torn + [{"kind": "resumed"}]
        assert records(path) == everything[: kept.count(b"\n")] + added


def test_a_changed_bit_at_any_byte_is_noticed(path, whole):
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            assert Journal(path).suspect
        except Damaged:
            assert position < whole.rindex(b"\n", 0, -1)


def test_no_number_names_two_intents(path, whole):
    Journal(path).write("void", path="phase-1/inject")
    assert Journal(path).intend("phase-1/inject", **FAULT).number == 3
