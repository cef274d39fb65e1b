import pytest

from faultwright.plugins.substrate import Entity
from faultwright.scenario.sweep import Sweep

ENTITIES = [
    Entity("DIMM temp", "reading", 30, "/sensors/0"),
    Entity("Board Fan1", "reading", 5000, "/sensors/1", aliases=("Fan 1",)),
    Entity("Fan bay temp", "reading", 25, "/sensors/2"),
    Entity("DIMM A1", "reading", address="/memory/0", part=True),
]


@pytest.mark.parametrize(
    ("keys", "with_parts", "expected"),
    [
        ({}, False, ["DIMM temp", "Board Fan1", "Fan bay temp"]),
        ({}, True, ["DIMM temp", "Board Fan1", "Fan bay temp", "DIMM A1"]),
        ({"entities": "DIMM*"}, False, ["DIMM temp"]),
        ({"entities": "DIMM*"}, True, ["DIMM temp", "DIMM A1"]),
        ({"entities": "Fan*"}, False, ["Fan bay temp"]),
        ({"entities": "Fan*"}, True, ["Board Fan1", "Fan bay temp"]),
        ({"entities": ["Fan 1", "/memory/*"]}, False, ["Board Fan1", "DIMM A1"]),
        ({"entities": "DIMM A1", "parts": False}, False, []),
        ({"exclude": "Fan*"}, False, ["DIMM temp", "Board Fan1"]),
        ({"exclude": "Fan*"}, True, ["DIMM temp", "DIMM A1"]),
    ],
)
def test_a_sweep_that_is_not_for_parts_reaches_one_only_by_a_pattern_that_fits_nothing_else(
    keys, with_parts, expected
):
    sweep = Sweep.model_validate({"faults": "remove", **keys})
    assert [each.name for each in sweep.chosen(ENTITIES, with_parts=with_parts)] == expected
