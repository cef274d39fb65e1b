"""Boards that the mock builds from a config or a recording, and their noise."""

import json
from statistics import correlation

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from faultwright.vertical import Context, Refusal
from faultwright_bmc import vertical
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.tiers.mock import MOCK


def limit(name, value, **more):
    return {
        "Name": name,
        "Direction": "greater than" if "upper" in name else "less than",
        "Value": value,
        **more,
    }


def readings(session, capture):
    session.endpoint(capture)
    return [entity.value for entity in session.entities()]


def test_a_real_board_is_served_whole_and_clean(test_data, audit, mock):
    config = test_data / "boards" / "mtjade.json"
    session = mock(config=config, noise=True)
    assert len(session.entities()) == 156
    capture = audit.capture(session)
    for mode in ("coverage", "detect"):
        code, report = audit.judge(mode, config, [capture])
        assert (code, report.declared, report.matched) == (0, 156, 156)


def test_channels_rails_and_templates_are_served_as_the_referee_expects(audit, mock, tmp_path):
    channels = [limit("upper critical", 90, Index=1), limit("upper critical", -5, Index=2)]
    rails = [
        limit("lower non-critical", "200", Label="vin"),
        limit("upper non-recoverable", 9, Label="iout1"),
    ]
    entries = [
        {"Name": "LOCAL", "Name1": "REMOTE", "Type": "TMP421", "Thresholds": channels},
        {"Name": "PSU", "Type": "pmbus", "vin_Name": "PSU_IN", "Labels": ["vin"], "Thresholds": rails},
        {"Name": "DIMM$index", "Type": "JC42", "Thresholds": [limit("upper critical", 0)]},
        {"Name": "DIMM$index", "Type": "JC42"},
        {"Name": "SPARE", "Type": "TMP75", "Status": "disabled"},
        {"Name": "Zone", "Type": "Pid.Zone"},
    ]
    config = tmp_path / "configs"
    (config / "deep").mkdir(parents=True)
    (config / "deep" / "a.json").write_text("/* two records */" + json.dumps([{"Exposes": entries}, {}]))
    session = mock(config=config, shape="both")
    names = [each.name for each in session.entities()]
    assert names == ["LOCAL", "REMOTE", "PSU_IN", "PSU", "DIMM$index", "DIMM1"]
    code, report = audit.judge("detect", config, [audit.capture(session)])
    assert (code, report.declared, report.matched) == (0, 6, 6)


def test_detect_passes_noise_and_flags_a_freeze_within_the_profiles_figures(audit, mock):
    """Several captures share a timestamp, so this also shows that their order is kept."""
    board, mode = vertical.example[1], SENSOR_AUDIT.modes["detect"]
    session = mock(config=board, noise=50)
    captures = [audit.capture(session) for _ in range(mode.warm_up)]
    session.freeze("FAN0", 6000)
    captures += [audit.capture(session) for _ in range(mode.captures_to_see["freeze"])]
    assert audit.judge("detect", board, captures[: mode.warm_up - 1])[1].declines
    code, report = audit.judge("detect", board, captures[: mode.warm_up])
    assert (code, report.declines) == (0, ())
    assert audit.judge("detect", board, captures[:-1])[0] == 0
    assert [each.subject for each in audit.judge("detect", board, captures)[1].findings] == ["FAN0"]


@given(
    st.integers(), st.floats(0.001, 100), st.floats(-1e6, 1e6), st.floats(0.001, 1e4), st.integers(1, 10**6)
)
def test_noise_neither_repeats_nor_trends_nor_crosses_a_threshold(seed, amplitude, rest, room, first):
    sensor = {
        "name": "A",
        "reading": round(rest, 3),
        "upper_warning": rest + 2 * room,
        "lower_fatal": rest - 2 * room,
    }
    setup = MOCK.setup(entities=[sensor], noise={"seed": seed, "amplitude": amplitude})
    session = MOCK.session(setup, Context(None))
    series = [readings(session, first + step)[0] for step in range(5)]
    session.close()
    assert len(set(series[:3])) == 3
    assert correlation(range(5), series) ** 2 < 0.5
    assert all(sensor["lower_fatal"] < each < sensor["upper_warning"] for each in series)


def test_noise_depends_on_seed_sensor_and_capture_and_spares_a_set_sensor(mock):
    one, same, other = (mock(list("ABCDEF"), noise={"seed": seed}) for seed in (1, 1, 2))
    readings(one, 3)
    assert readings(one, 7) == readings(same, 7) != readings(other, 7)
    assert len(set(readings(one, 7))) > 1
    one.set_value("A", 5)
    assert readings(one, 8)[0] == readings(one, 9)[0] == 5


def test_the_firmware_is_a_fact_where_it_is_served(mock):
    assert (mock().facts(), mock(firmware="2.10").facts()) == ({}, {"firmware": "2.10"})


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"server": False}, "needs a board"),
        ({"server": True, "mockup": "dump"}, "Keep one"),
        ({"entities": ["A"], "from_config": True}, "Keep one"),
        ({"mockup": "dump", "shape": "both"}, "would do nothing"),
        ({"from_config": True, "noise": "loud"}, "valid number"),
        ({"from_config": True, "noise": -1}, "greater than 0"),
    ],
)
def test_a_setup_that_gives_no_single_board_is_refused(setup, cause):
    with pytest.raises(ValidationError, match=cause):
        MOCK.setup.model_validate(setup)


@pytest.mark.parametrize(
    ("file", "data", "cause"),
    [
        ("Systems", b"{}", "not a mockup"),
        ("Chassis", b"{\n,", r"Chassis/index\.json:2:1: not valid JSON"),
        ("Chassis", b'{"a": "\xe9"}', "not UTF-8"),
        ("Chassis", b"[]", "is a JSON object"),
    ],
)
def test_a_broken_mockup_is_refused_with_the_place(mock, tmp_path, file, data, cause):
    (tmp_path / file).mkdir()
    (tmp_path / file / "index.json").write_bytes(data)
    with pytest.raises(Refusal, match=cause):
        mock(None, mockup=tmp_path)
