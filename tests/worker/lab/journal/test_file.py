import pytest

from faultwright_worker.lab.journal.file import Damaged, Journal
from faultwright_worker.lab.journal.state import Ledger

FAULT = {"phase": 1, "verb": "inject", "parameters": {"fault": "fan"}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def whole(path):
    ledger = Ledger.create(path, ["rig:a"], {})
    ledger.intend("phase-1/inject", **FAULT)
    ledger.write("failed", path="phase-1/inject")
    ledger.intend("phase-1/inject", **FAULT)
    return path.read_bytes()


def records(path):
    return [record for _, record in Journal(path).read()]


def test_a_cut_at_any_byte_keeps_the_whole_records_and_is_remembered(path, whole):
    everything = records(path)
    for length in range(len(whole)):
        path.write_bytes(kept := whole[:length])
        if b"\n" not in kept:
            with pytest.raises(Damaged):
                Ledger(path)
            continue
        torn = not kept.endswith(b"\n")
        ledger = Ledger(path)
        assert ledger.suspect == torn
        ledger.write("resumed")
        assert Ledger(path).suspect == torn
        added = [{"kind": "torn"}] * torn + [{"kind": "resumed"}]
        assert records(path) == everything[: kept.count(b"\n")] + added


def test_a_changed_bit_at_any_byte_is_noticed(path, whole):
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            assert Ledger(path).suspect
        except Damaged:
            assert position < whole.rindex(b"\n", 0, -1)


def test_no_number_names_two_intents(path, whole):
    Ledger(path).write("void", path="phase-1/inject")
    assert Ledger(path).intend("phase-1/inject", **FAULT).number == 3
