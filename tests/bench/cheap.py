"""Scenarios for `cheap_referee.py`."""

import json
from pathlib import Path

PLUGIN = Path(__file__).with_name("cheap_referee.py")


def scenario(window=1, expect=None, **phase):
    """It has one phase, which expects a clean verdict."""
    head = {"format": "faultwright/1", "substrate": "memory", "referee": "cheap", "config": "none"}
    phase["expect"] = {"referee": {"exit": 0, **(expect or {})}}
    return json.dumps({**head, "setup": {"entities": ["probe"]}, "window": window, "phases": [phase]})
