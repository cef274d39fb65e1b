"""Our reader of board files, compared with the real referee."""

import json

import pytest

from faultwright.vertical import Refusal
from faultwright_bmc.audit.profile import SENSOR_AUDIT

GOOD = '{"Exposes": [\n  {"Name": "Entrée", "Type": "TMP75"}\n]}'


def subjects(*configs):
    return SENSOR_AUDIT.subjects([str(config) for config in configs], SENSOR_AUDIT.options())


def missed_by_referee(audit, mock, config):
    _, report = audit.judge("coverage", config, [audit.capture(mock(["unrelated"]))])
    return {finding.subject for finding in report.findings if finding.kind == "declared_absent"}


def test_names_are_those_of_the_referees_findings(audit, mock, tmp_path):
    limit = {"Name": "upper critical", "Direction": "greater than", "Value": 1}
    entries = [
        {"Name": "LOCAL", "Name1": "REMOTE", "NameHumidity": "DAMP", "NamedPresenceGpio": "PIN"},
        {"Name": "PSU", "Labels": ["vin", "pin"], "pin_Name": "PSU_POWER"},
        {"Name": "HSC", "Thresholds": [{**limit, "Label": "iout1"}, {**limit, "Label": "x", "Value": "?"}]},
        {"Name2": "SECOND", "Name1": "FIRST", "Labels": ["temp1"]},
        {"Name": "CPU$index"},
        {"Name": ""},
    ]
    boards = tmp_path / "boards"
    (boards / "deep").mkdir(parents=True)
    (boards / "notes.txt").write_text("not JSON")
    (boards / "deep" / "a.json").write_text(
        json.dumps([{"Exposes": [{"Type": "pmbus", **entry} for entry in entries]}, {}, {"Exposes": 1}])
    )
    (boards / "b.json").write_bytes(b"/* Latin-1: \xe9\r\n */" + GOOD.encode())
    expected = {
        "LOCAL",
        "REMOTE",
        "DAMP",
        "PSU:vin",
        "PSU_POWER",
        "HSC:iout1",
        "FIRST",
        "CPU$index",
        "Entrée",
    }
    assert subjects(boards) == missed_by_referee(audit, mock, boards) == expected


def test_a_real_board_is_read(audit, mock, test_data):
    board = test_data / "boards" / "mtjade.json"
    missed = missed_by_referee(audit, mock, board)
    assert len(missed) == 156
    assert missed <= subjects(board)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD.encode("utf-8-sig"), ":1:1: starts with a byte order mark"),
        (GOOD.encode("utf-16"), ":1:1: is UTF-16"),
        (GOOD.encode("utf-16-be"), ":1:1: is UTF-16"),
        (GOOD.encode("latin-1"), r":2:13: the name 'Entr\?e' is not UTF-8"),
        (b'/* one\ntwo */ {\n"a": /**/ oops} /* */', ":3:11: not valid JSON"),
        (b'{\r\n  // why\r\n"Exposes": []}', r":2:3: not valid JSON.*Only /\* \*/"),
        (b" \n", ": is empty"),
        (b"[1]", ": a board file holds one JSON object"),
        (b"[" * 100_000, ": not usable JSON: it is nested too deeply"),
        (b"1" * 5000, ": not usable JSON: a number has too many digits"),
        (b'{"Exposes": []}', ": no sensor is declared"),
        (b'{"Exposes": [{"Name": "A", "Labels": 3}]}', ": 'Labels' of 'A' must be a list"),
        (b'{"Exposes": [{"Name": "A", "Type": ["ADC"]}]}', ": 'Type' of 'A' must be text"),
        (None, ": cannot be read: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_config_is_refused_with_its_place_and_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "board.json").write_bytes(content)
    with pytest.raises(Refusal, match=r"board\.json" + cause):
        subjects(tmp_path / "board.json")


def test_one_broken_file_among_good_ones_is_refused(tmp_path):
    (tmp_path / "a.json").write_bytes(GOOD.encode())
    (tmp_path / "b.json").write_text("{")
    with pytest.raises(Refusal, match=r"b\.json:1:2"):
        subjects(tmp_path)
