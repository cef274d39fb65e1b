import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a scenario for shelf_plugin.py's referee, and returns its path."""

    def scenario(name, tier, *phases, **more):
        setup = {"log": str(tmp_path / f"{name}.log")} if tier == "shelf" else {"entities": list("abc")}
        head = {"format": "faultwright/1", "substrate": tier, "referee": "clerk", "config": "none"}
        (tmp_path / f"{name}.yaml").write_text(json.dumps({**head, "setup": setup, "phases": phases, **more}))
        return tmp_path / f"{name}.yaml"

    return scenario
