import os

import pytest

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("FAULTWRIGHT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "faultwright").mkdir()
    return tmp_path / "faultwright/settings.env"


def test_variable_outranks_the_file_unless_it_is_empty(file, monkeypatch):
    file.write_bytes(b"\xef\xbb\xbfFAULTWRIGHT_HOST_TIMEOUT=2m\r\nFAULTWRIGHT_SLOTS=3\r\n")
    monkeypatch.setenv("FAULTWRIGHT_SLOTS", "5")
    monkeypatch.setenv("FAULTWRIGHT_HOST_TIMEOUT", "")
    settings = Settings.load()
    assert (settings.slots, settings.host_timeout) == (5, 120)


def test_default_store_is_sqlite_in_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("FAULTWRIGHT_HOME", "~/state")
    assert Settings.load().database == f"sqlite:///{tmp_path}/state/faultwright.db"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SLOTS", "many", "whole number"),
        ("SLOTS", "0", "greater than or equal to 1"),
        ("HOST_TIMEOUT", "soon", "not a duration"),
        ("REFEREE_TIMEOUT", "-1", "not a duration"),
        ("WEBHOOK_SECRET", "whsec_!", "base64"),
    ],
)
def test_bad_value_names_its_variable(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"FAULTWRIGHT_{name}", value)
    with pytest.raises(FaultwrightError, match=f"^FAULTWRIGHT_{name}: .*{cause}"):
        Settings.load()


def test_secrets_are_never_shown(monkeypatch):
    monkeypatch.setenv("FAULTWRIGHT_TOKEN", "hush!")
    assert "hush" not in repr(Settings.load())
    monkeypatch.setenv("FAULTWRIGHT_WEBHOOK_SECRET", "hush!")
    with pytest.raises(FaultwrightError) as caught:
        Settings.load()
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"FAULTWRIGHT_SLOT=3", "Did you mean 'FAULTWRIGHT_SLOTS'"), (b"FAULTWRIGHT_HOME=\xe9", "UTF-8")],
)
def test_bad_file_is_named(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(FaultwrightError, match=cause) as caught:
        Settings.load()
    assert str(file) in str(caught.value)


def test_named_file_must_exist(file, monkeypatch):
    monkeypatch.setenv("FAULTWRIGHT_SETTINGS", str(file))
    with pytest.raises(FaultwrightError, match=r"FAULTWRIGHT_SETTINGS: .* is not a file"):
        Settings.load()
