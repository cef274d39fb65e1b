import pytest

from faultwright.plugins.catalog import Catalog
from faultwright_cli.stacks.command_folder import Invocation

PLUGIN = """
from faultwright.vertical import Vertical
vertical = Vertical(name="first", version="1")
pyother = Vertical(name="second", version="1")
"""
REFEREE = """
name = "described"
executable = "true"
capture.arguments = ["{address}", "{out}"]
judge.all.arguments = ["{capture}"]
report = {findings = "found", subject = "name", text = "why"}
"""


@pytest.mark.parametrize(
    ("spec", "file", "name"),
    [
        ("acme.pyplug", "site/acme/pyplug.py", "first"),
        ("acme.tomlplug:pyother", "site/acme/tomlplug.py", "second"),
        ("plug.py", "plug.py", "first"),
        ("my:plugs/plug.py:pyother", "my:plugs/plug.py", "second"),
        ("REFEREE.TOML", "REFEREE.TOML", "described"),
    ],
)
def test_resume_loads_from_anywhere_the_plug_in_that_run_loaded(tmp_path, monkeypatch, spec, file, name):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(PLUGIN if file.endswith(".py") else REFEREE)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    assert Catalog.load([spec], installed=False).verticals[-1].name == name
    monkeypatch.chdir("/")
    assert Invocation(plugins=[spec], installed=False, folder=tmp_path).catalog().verticals[-1].name == name
