import base64
import json
from urllib.parse import quote, quote_plus

import pytest

from faultwright_worker.lab.processes.redaction import Redactor

SECRET = 'pä ss"w/ord\\42'


@pytest.mark.parametrize(
    "printed",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        repr(SECRET)[1:-1],
        quote(SECRET, safe=""),
        quote(SECRET),
        quote_plus(SECRET),
    ],
)
def test_a_secret_goes_however_it_is_printed(printed):
    assert Redactor([SECRET]).text(f"<{printed}>") == "<[redacted]>"


@pytest.mark.parametrize("user", ["qa", "qa1", "root"])
def test_a_secret_goes_from_basic_authentication(user):
    header = base64.b64encode(f"{user}:{SECRET}".encode())
    before, mask, after = Redactor([SECRET]).data(header).partition(b"[redacted]")
    assert mask
    assert len(before + after) <= len(header) - 16


@pytest.mark.parametrize("user", ["qa", "qa1", "root"])
@pytest.mark.parametrize(("secret", "encoding"), [("short", "utf-8"), (SECRET, "latin-1")])
def test_a_short_or_latin_1_secret_goes_from_basic_authentication(user, secret, encoding):
    assert b"[redacted]" in Redactor([secret]).data(base64.b64encode(f"{user}:{secret}".encode(encoding)))


def test_a_secret_that_holds_another_goes_whole():
    redact = Redactor(["hunter"])
    redact.add(["hunter2000"])
    assert redact.text("hunter2000, hunter") == "[redacted], [redacted]"


def test_other_text_stays_and_becomes_valid_unicode():
    assert Redactor(["", SECRET], "/state/").text("/state/board.json \udcff é") == "board.json ? é"
