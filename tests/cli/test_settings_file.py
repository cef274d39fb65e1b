"""What the settings file does to a real command."""

from support import toy

SHOWS = """
import os
from faultwright.config.settings import Settings
from faultwright.vertical import Vertical

names = ("PDU", "OTEL_SERVICE_NAME", "KEPT", "GROWN", "FAULTWRIGHT_TOKEN")
print([os.environb.get(name.encode()) for name in names], Settings.load().temporal_ui)
vertical = Vertical(name="shows", version="1")
"""
LINES = """
PDU='pä ss'
export OTEL_SERVICE_NAME=lab
KEPT=file
GROWN=$GROWN:file
FAULTWRIGHT_TEMPORAL_UI=$GROWN
FAULTWRIGHT_TOKEN=hush
"""


def test_other_variables_join_the_environment_once_and_in_any_locale(faultwright, tmp_path):
    (faultwright.folder / "settings.env").write_text(LINES, encoding="utf-8")
    (tmp_path / "shows.py").write_text(SHOWS)
    env = {"KEPT": "own", "GROWN": "own", "LC_ALL": "C", "PYTHONUTF8": "0"}
    done = faultwright("--plugin", tmp_path / "shows.py", "list", env=env)
    assert f"{['pä ss'.encode(), b'lab', b'own', b'own:file', None]} own:file" in done.out, done.err


def test_a_short_retention_is_warned_of_at_the_start(faultwright, tmp_path):
    (faultwright.folder / "settings.env").write_text("FAULTWRIGHT_RETENTION=90")
    (tmp_path / "s.yaml").write_text(toy.scenario())
    env = {"FAULTWRIGHT_TEMPORAL_BIN": tmp_path / "absent"}
    done = faultwright("--plugin", toy.PLUGIN, "run", tmp_path / "s.yaml", env=env)
    assert "warning FAULTWRIGHT_RETENTION: runs are deleted 1m30s after" in done.err
