"""The modules that docs/reference/bmc.md offers to authors of Redfish tiers keep every released name."""

import importlib
import re

import pytest

from support.processes import ROOT

CLASSES_AND_FUNCTIONS = {
    "source": "Reply Snapshot Source Tree Unreadable all_members error_reply listed read",
    "index": "Element Index Member Sensor firmware_of label_of",
    "overlay": "Overlay",
    "service": "Service key_of",
    "server": "Server",
    "session": "RedfishSession",
}
CONSTANTS_AND_TYPES = {
    "source": "Document NEXT_PAGE NOT_FOUND ROOT",
    "index": "Place",
    "overlay": "Edit Shown",
    "service": "Damage",
    "session": "SetupT",
}


@pytest.mark.parametrize("name", CLASSES_AND_FUNCTIONS)
def test_a_public_module_has_every_released_name(name):
    module = importlib.import_module(f"faultwright_bmc.redfish.{name}")
    callables, others = CLASSES_AND_FUNCTIONS[name].split(), CONSTANTS_AND_TYPES.get(name, "").split()
    assert [each for each in callables if not callable(getattr(module, each, None))] == []
    assert [each for each in others if not hasattr(module, each)] == []


def test_these_are_the_modules_that_the_page_offers():
    page = (ROOT / "docs/reference/bmc.md").read_text(encoding="utf-8")
    table = page.partition("| Module in `faultwright_bmc.redfish`")[2].partition("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(CLASSES_AND_FUNCTIONS)
