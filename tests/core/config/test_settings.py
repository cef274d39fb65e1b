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
    ("line", "cause"),
    [
        (b"FAULTWRIGHT_SLOT=hush", "no setting named FAULTWRIGHT_SLOT. Did you mean 'FAULTWRIGHT_SLOTS'"),
        (b"FAULTWRITE_SERVER=hush", "no setting named FAULTWRITE_SERVER. Did you mean 'FAULTWRIGHT_SERVER'"),
        (b"FAULTWRIGTH_RETENSION=hush", "Did you mean 'FAULTWRIGHT_RETENTION'"),
        (b"FAULTWRIGHTTOKEN=hush", "Did you mean 'FAULTWRIGHT_TOKEN'"),
        (b"SERVER=hush", "SERVER is a setting without its prefix. Write FAULTWRIGHT_SERVER"),
        (b"token=hush", "Write FAULTWRIGHT_TOKEN"),
        (b"FAULTWRIGHT_DEBUG=1", "only in the environment"),
        (b"FAULTWRIGHT_SLOTS=many", "FAULTWRIGHT_SLOTS: must be a whole number"),
        (b"FAULTWRIGHT_SECRET_KEY=hush", "FAULTWRIGHT_SECRET_KEY: a key needs 32"),
        (b"FAULTWRIGHT_HOME=\xe9", "UTF-8"),
        (b"FAULTWRIGHT_TOKEN: hush", "not NAME=value"),
    ],
)
def test_bad_line_is_refused_with_its_place_and_no_secret(file, line, cause):
    file.write_bytes(b"# The lab's\n" + line)
    with pytest.raises(FaultwrightError, match=cause) as caught:
        Settings.load()
    assert str(caught.value).startswith(f"{file}:2:")
    assert "hush" not in str(caught.value).removeprefix(str(file))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_last_line_for_a_setting_counts_in_any_case_and_encoding(file, encoding):
    lines = (
        "FAULTWRIGHT_SLOTS=2\r\nexport faultwright_slots=3\r\nFAULT_LOG_LEVEL=x\r\nFAULTWRIGHT_SERVER=é\r\n"
    )
    file.write_bytes(lines.encode(encoding))
    assert (Settings.load().slots, Settings.load().server) == (3, "é")


def test_default_file_that_cannot_be_read_is_not_passed_over(file):
    file.symlink_to("moved.env")
    with pytest.raises(FaultwrightError, match=r"settings\.env: cannot be read"):
        Settings.load()


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"FAULTWRIGHT_RETENTION": "90"}, "deleted 1m30s after they finish"),
        ({"FAULTWRIGHT_RETENTION": "1h"}, None),
        ({"FAULTWRIGHT_SERVR": "x"}, "Did you mean 'FAULTWRIGHT_SERVER'"),
        ({f"FAULTWRIGHT_{name}": "x" for name in ("HOLD", "DEBUG", "RUN", "RIG", "SOURCE", "MARK")}, None),
        ({"SERVER": "x", "SYSTEMD_EXEC_PID": "own"}, "Write FAULTWRIGHT_SERVER"),
        ({"SERVER": "x", "SYSTEMD_EXEC_PID": "0"}, None),
        ({"PDU_PASSWORD": "other"}, "settings.env:1: PDU_PASSWORD has another value in the environment"),
        ({"PDU_PASSWORD": "same"}, None),
    ],
)
def test_what_is_probably_not_meant_gets_a_warning(file, monkeypatch, variables, warning):
    file.write_text("PDU_PASSWORD=same")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.replace("own", str(os.getpid())))
    said = list(Settings.load().warnings())
    assert any(warning in each for each in said) if warning else said == []


def test_named_file_must_exist(file, monkeypatch):
    monkeypatch.setenv("FAULTWRIGHT_SETTINGS", str(file))
    with pytest.raises(FaultwrightError, match=r"FAULTWRIGHT_SETTINGS: .* is not a file"):
        Settings.load()


@pytest.mark.parametrize(
    "given",
    ["https://qa.example", "https://ci.example:8443/qa/lab/", "http://[::1]:8765/", "http://10.0.0.7/%C3%BC"],
)
def test_the_public_url_may_have_a_port_and_a_path(monkeypatch, given):
    monkeypatch.setenv("FAULTWRIGHT_PUBLIC_URL", given)
    assert Settings.load().public_url == given.rstrip("/")


@pytest.mark.parametrize(
    "given",
    [
        *(
            "qa.example",
            "ftp://qa.example",
            "https://",
            "https://qa.example:70000",
            "https://me:hunter2@qa.example",
        ),
        *(f"https://qa.example/{rest}" for rest in ("?a=b", "#a", "a b", "a|b", "a>", "a)", "ü", "a" * 300)),
    ],
)
def test_a_public_url_that_would_break_a_link_is_refused(monkeypatch, given):
    monkeypatch.setenv("FAULTWRIGHT_PUBLIC_URL", given)
    with pytest.raises(FaultwrightError, match="FAULTWRIGHT_PUBLIC_URL: ") as refusal:
        Settings.load()
    assert "hunter2" not in str(refusal.value)
