import json
import math
from pathlib import Path

import pytest
from pydantic import ValidationError

from faultwright.plugins.builtin.memory_tier import MEMORY, MemorySession, MemorySetup
from faultwright.plugins.builtin.verbs import Disable, Drive, Fail, Remove, Set
from faultwright.syntax.fields import Plain
from faultwright.vertical import Context, Entity, UnknownName

ENTITIES = ["a1", {"name": "a10", "reading": Plain("2.5"), "tags": [Plain("7")]}]
HEALTHY = {"a1": {"value": 1.0}, "a10": {"value": 2.5, "tags": [7]}}


@pytest.fixture
def session(tmp_path):
    return MemorySession(MemorySetup.model_validate({"sensors": ENTITIES}), Context(tmp_path))


def snapshot(session):
    return json.loads(Path(session.endpoint(1).address).read_bytes())


def test_snapshot_carries_values_and_extra_keys(session):
    assert snapshot(session) == {"format": "qa-memory/1", "entities": HEALTHY, "errors": {}}


@pytest.mark.parametrize(
    ("fault", "entities", "errors"),
    [
        (Remove(entity="a1"), {"a10": HEALTHY["a10"]}, {}),
        (Disable(entity="a1"), {**HEALTHY, "a1": {"value": None}}, {}),
        (Set(entity="a1", to="words"), {**HEALTHY, "a1": {"value": "words"}}, {}),
        (Fail(region="/north", status=503), HEALTHY, {"/north": 503}),
    ],
)
def test_fault_lands_shows_in_the_snapshot_and_is_restored(session, fault, entities, errors):
    assert MEMORY.accepts(type(fault))
    healthy = snapshot(session)
    fault.check(session)
    before = fault.remember(session)
    assert fault.landed(session, before) is False
    fault.apply(session, before)
    assert fault.landed(session, before) is True
    assert snapshot(session) == {"format": "qa-memory/1", "entities": entities, "errors": errors}
    session.restore(())
    assert snapshot(session) == healthy


@pytest.mark.parametrize("extra", [{"valid": 1, "rating": 2, "min_rpm": 3}, {"valve": 1, "value": 2}])
def test_key_that_is_no_misspelt_value_rides_along(tmp_path, extra):
    setup = MemorySetup.model_validate({"entities": [{"name": "a", **extra}]})
    assert snapshot(MemorySession(setup, Context(tmp_path)))["entities"] == {"a": {"value": 1.0, **extra}}


def test_presence_follows_the_faults(session):
    assert session.observe("a1") == Entity("a1", "reading", 1.0)
    session.disable("a1")
    assert session.observe("a1") == Entity("a1", "disabled")
    session.remove("a1")
    assert session.observe("a1") == Entity("a1", "absent")
    with pytest.raises(UnknownName, match="Did you mean 'a10'"):
        session.set_value("a1", 3)


def test_restore_takes_back_a_change_deep_in_a_record(session):
    session.record("a10")["tags"].append(8)
    session.restore(())
    assert snapshot(session)["entities"] == HEALTHY


def test_nan_reads_back_as_landed(session):
    session.set_value("a1", math.nan)
    assert session.holds("a1", math.nan)


def test_drive_gives_each_capture_its_values():
    assert Drive(entities={"a": [1, 2], "b": [3, 4]}).series() == [
        [Set(entity="a", to=1), Set(entity="b", to=3)],
        [Set(entity="a", to=2), Set(entity="b", to=4)],
    ]


def test_state_file_is_written_only_for_a_capture_and_only_in_a_local_run(tmp_path):
    raw = {"entities": ["a"], "state_file": tmp_path / "new" / "state.json"}
    session = MemorySession(MemorySetup.model_validate(raw), Context(tmp_path))
    assert not list(tmp_path.iterdir())
    assert Path(session.endpoint(1).address).samefile(raw["state_file"])
    with pytest.raises(ValidationError, match="local run only"):
        MemorySetup.model_validate(raw, context={"untrusted": True})


@pytest.mark.parametrize(
    ("entities", "cause"),
    [
        ([], "at least 1"),
        (["a", {"name": "a"}], "2 entities are named 'a'"),
        ([{"name": "a", "vlaue": 2}], "Did you mean 'value'"),
        ([{"name": "a", "valu": 2}], "Did you mean 'value'"),
        ([{"name": "a", "Values": 2}], "Did you mean 'value'"),
        ([{"name": "a", "readng": 2}], "Did you mean 'reading'"),
        ([{"name": "a", "value": 2, "reading": 3}], "mean the same"),
    ],
)
def test_bad_setup_is_refused(entities, cause):
    with pytest.raises(ValidationError, match=cause):
        MemorySetup.model_validate({"entities": entities})
