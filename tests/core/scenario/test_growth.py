"""Reading, planning, linting and rehearsing a scenario take work in proportion to its size."""

import json
from dataclasses import replace

import pytest

from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.catalog import Catalog
from faultwright.vertical import MemorySession, Vertical
from faultwright_bmc import vertical as bmc
from support import roll_call
from support.counting import lines_run
from support.growth import ON_FEW_ENTITIES, ON_MANY_ENTITIES, RENAMES, doing, sized
from support.linting import lint_file


class NoSavepoints(MemorySession):
    def savepoints_for(self, fault):
        return None


PLAIN = Vertical(name="plain", version="1", tiers=[replace(MEMORY, name="plain", session=NoSavepoints)])
CATALOG = Catalog.of(roll_call.vertical, bmc, PLAIN)


def errors(folder, text):
    (folder / "roll.json").write_text(roll_call.FILES["roll.json"])
    (folder / "s.yaml").write_text(text)
    remarks = lint_file(folder / "s.yaml", CATALOG)
    return [each.message for each in remarks if each.severity == "error" and each.rule != "unjudged-fault"]


@pytest.mark.parametrize(
    ("shape", "substrate"),
    [
        *((shape, "memory") for shape in ON_FEW_ENTITIES | ON_MANY_ENTITIES),
        *((shape, "mock") for shape in ("undo on a pile", "oldest first", *RENAMES)),
        ("undo last", "plain"),
    ],
)
def test_each_further_phase_costs_the_same(tmp_path, shape, substrate):
    assert errors(tmp_path, sized(shape, 2, substrate)) == []
    small, middle, large = (
        lines_run(lambda text=text: errors(tmp_path, text))
        for text in (sized(shape, size, substrate) for size in (10, 40, 70))
    )
    assert large - middle < 1.02 * (middle - small)


@pytest.mark.parametrize("then", [[], [doing(undo="last")]], ids=["alone", "before another undo"])
def test_an_undo_that_leaves_a_later_fault_without_its_entity_is_refused(tmp_path, then):
    phases = [doing(rename={"entity": "a", "to": "x"}), doing(disable="x"), doing(undo="rename"), *then]
    text = json.dumps(json.loads(sized("undo all", 1, "mock")) | {"phases": [*phases, roll_call.CLEAN]})
    [error] = errors(tmp_path, text)
    assert error.startswith("phase 3: no entity named 'x'")
