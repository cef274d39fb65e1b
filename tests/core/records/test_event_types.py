import ast

import pytest
from pydantic import ValidationError

from faultwright.records import event_types
from faultwright.records.event_types import CaptureLate, NewEvent, RunQueued
from faultwright.records.events import Cleanup, Event
from faultwright.records.wire import updated
from support.clocks import START
from support.processes import ROOT

TYPES = [
    each
    for each in vars(event_types).values()
    if isinstance(each, type) and issubclass(each, NewEvent) and hasattr(each, "type")
]
RELEASED = """
    blocked captured case chosen compared decision facts finished gap gate in_doubt injected judged looked
    not_landed outage output phase prepared queued ready recovered retried ruling scored started stopping
    submitted undone verdict waiting
"""


def test_every_released_type_has_one_class():
    names = [each.type for each in TYPES]
    assert len(names) == len(set(names)) and set(RELEASED.split()) <= set(names)


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.type)
def test_every_field_is_one_that_readers_know(kind):
    assert kind.model_fields.keys() <= Event.model_fields.keys()


def test_an_event_is_stored_with_its_type_and_without_empty_fields():
    late = CaptureLate(key="k", message="late", phase=None, at=START).event()
    stored = {"key": "k", "type": "gap", "message": "late", "at": "2026-01-01T00:00:00Z"}
    assert late.model_dump(mode="json", exclude_defaults=True) == stored


@pytest.mark.parametrize(
    "fields", [{"mesage": "m"}, {"message": "m", "phase": 1}, {"message": "m", "type": "x"}]
)
def test_a_misspelt_field_or_one_of_another_type_is_refused(fields):
    with pytest.raises(ValidationError):
        RunQueued(key="k", **fields)


def test_a_copy_with_a_misspelt_field_is_refused():
    assert updated(Cleanup(state="failed"), quarantined=True).quarantined
    with pytest.raises(TypeError, match="Cleanup has no field 'quarantine'"):
        updated(Cleanup(state="failed"), quarantine=True)


def test_no_source_file_makes_an_event_from_a_bare_type():
    makers = {
        file.name
        for folder in ("src", "api", "workers")
        for file in (ROOT / folder).rglob("*.py")
        if "Event(" in (text := file.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Event" and node.keywords
    }
    assert makers == {"event_types.py"}
