import base64
import html
import json
import random
import re
import shlex
import shutil
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from faultwright.wording import clip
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


def bash_quoted(text):
    command = [shutil.which("bash"), "-c", 'printf %q "$0"', text]
    return subprocess.run(command, env={"LC_ALL": "C"}, capture_output=True, text=True, check=True).stdout


PRINTERS = {
    "repr beside both quotes": lambda text: repr(f"'\"{text}"),
    "ascii": ascii,
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)),
    "JSON of a repr": lambda text: json.dumps(repr(text.encode())),
    "Go's JSON": lambda text: re.sub("[<>&]", lambda each: f"\\u{ord(each[0]):04x}", json.dumps(text)),
    "PHP's JSON": lambda text: json.dumps(text).replace("/", "\\/"),
    "lower-case URL": lambda text: re.sub("%..", lambda each: each[0].lower(), quote(text, safe="!$&")),
    "URL in a URL": lambda text: quote(quote(text)),
    "HTML": html.escape,
    "shlex": shlex.quote,
    "repr of shlex": lambda text: repr(shlex.quote(text)),
    "sh -x": lambda text: text.replace("'", "'\\''"),
    "CSV": lambda text: text.replace('"', '""'),
    "bash": bash_quoted,
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_secret_goes_whichever_of_its_characters_a_program_escapes(printer):
    rng = random.Random(printer)
    for _ in range(25):
        secret = "Head" + "".join(rng.choices("a1 '\"\\/<&%+$!\t\né€😀", k=6)) + "Tail"
        printed = PRINTERS[printer](secret)
        expected = printed.partition("Head")[0] + "[redacted]" + printed.partition("Tail")[2]
        assert Redactor([secret]).text(printed) == expected, secret


@pytest.mark.parametrize("kept", range(4, len(SECRET)))
def test_a_secret_that_was_clipped_goes_too(kept):
    redact = Redactor([SECRET])
    assert redact.text(clip(f"-P {SECRET} off", kept + 4)) == "-P [redacted]…"
    assert redact.text(f"'{SECRET[:kept]}...{SECRET[-kept:]}'") == "'[redacted]...[redacted]'"
    assert redact.text("Waiting... ss… done") == "Waiting... ss… done"


def test_a_secret_goes_without_the_line_end_that_it_was_given_with():
    assert Redactor(["hunter2\n"]).text("-P hunter2 off") == "-P [redacted] off"


def test_a_secret_that_holds_another_goes_whole():
    redact = Redactor(["hunter"])
    redact.add(["hunter2000"])
    assert redact.text("hunter2000, hunter") == "[redacted], [redacted]"


def test_other_text_stays_and_becomes_valid_unicode():
    assert Redactor(["", SECRET], "/state/").text("/state/board.json \udcff é") == "board.json ? é"
