"""A stream is redacted as its whole would be, wherever the reads fall."""

import base64
import html
import json
import shlex
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.streamed_text import StreamedText

KEY = "-----BEGIN KEY-----\nMIIEvQ+IBADAN\nBgkqhkiG9w0/BAQ\n-----END KEY-----"
SECRETS = ["hunter2", "hunter2-and-more", "r2d2r2", "pä ss\"w/o'rd\\42", "&%é<", KEY]
REDACT = Redactor(SECRETS)
SPELLINGS = [
    str,
    json.dumps,
    ascii,
    quote,
    quote_plus,
    html.escape,
    shlex.quote,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: quote(quote(text)),
    lambda text: base64.b64encode(f"qa:{text}".encode()).decode(),
    lambda text: f"{text[:2]}\x1b[1;31m{text[2:]}\x1b[0m",
    lambda text: f"{text[:5]}... ",
    lambda text: f"…{text[-5:]}",
]
FORMS = [spell(secret) for secret in SECRETS for spell in SPELLINGS]


def streamed(*reads, redact=REDACT):
    stream = StreamedText(redact)
    return "".join(map(stream.feed, reads)) + stream.end(cut=False)


def test_every_spelling_of_a_secret_is_masked_when_it_comes_byte_by_byte():
    for form in FORMS:
        data = f"<{form}>".encode()
        assert streamed(*(data[n : n + 1] for n in range(len(data)))) == streamed(data), form
        assert "[redacted]" in streamed(data) or "&%é<" not in form


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*FORMS, "\r", "\n", "45%", "█", "hun"]), max_size=6), st.data())
def test_the_places_of_the_reads_change_nothing(words, chosen):
    data = " ".join(words).encode()
    cuts = sorted(chosen.draw(st.lists(st.integers(0, len(data)), max_size=8)))
    assert streamed(*(data[start:end] for start, end in pairwise([0, *cuts, None]))) == streamed(data)


@pytest.mark.parametrize("progress", ["\rwriting 45 of 64", "erasing ....", "#####", "[===> ] 12.5 "])
def test_an_unfinished_line_is_not_held_back(progress):
    assert StreamedText(REDACT).feed(progress.encode()) == progress


def test_neither_a_gap_nor_a_kill_shows_part_of_a_secret():
    stream = StreamedText(REDACT)
    shown = stream.feed(b"first hunt")
    stream.skip()
    shown += stream.feed(KEY[8:40].encode()) + stream.feed(KEY[40:].encode() + b"\nlast hunte")
    assert set((shown + stream.end(cut=True)).replace("[redacted]", " ").split()) == {"first", "last"}


def test_only_line_ends_and_tabs_are_left_of_the_controls():
    printed = "\x1b]0;title\x07\x1b[2J\x1b[32mok\x1b[0m\t1\b\b2\r\n\x1bc\x07\x9b\u202e".encode()
    assert (
        streamed(printed, "hunter2".encode("utf-16-le")) == "ok\t1\r2\r\n\ufffdc\ufffd\ufffd\ufffd[redacted]"
    )
