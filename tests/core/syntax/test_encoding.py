import os
import subprocess
from pathlib import Path

import pytest

from faultwright.syntax.encoding import MAX_BYTES, ScenarioError, decode, read_bytes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(("mark", "end"), [("", "\r\n"), ("\ufeff", " \t\r\n"), ("\ufeff", "\r")])
def test_file_reads_the_same_however_it_was_saved(write, read, encoding, mark, end):
    path = write("note: café 🔥")
    plain = read(path).scenario
    path.write_bytes((mark + path.read_text(encoding="utf-8").replace("\n", end)).encode(encoding))
    assert read(path).scenario == plain
    assert plain.phases[1].note == "café 🔥"


@pytest.mark.parametrize(
    ("data", "place", "cause"),
    [
        (b"a: 1\nb: 3\xb0", (2, 5), "0xb0 is not valid UTF-8"),
        (b"a: 1\rb: 3\xb0", (2, 5), "0xb0 is not valid UTF-8"),
        (b"\xef\xbb\xbfb: 3\xb0", (1, 5), "0xb0 is not valid UTF-8"),
        ("a: 1".encode("utf-16")[:-1], (1, 4), "not valid UTF-16"),
        (b"a: 1\nb: \x07", (2, 4), "U+0007"),
        ("a:\xa01\nb: 2".encode(), (2, 2), "Line 1 has the special space U+00A0"),
        (b"a:\n\tb: 1", (2, 1), "Use spaces"),
        (b'a: "C:\\data"', (1, 8), "use single quotes"),
        (b"a: 1\n---\nb: 2", (2, 1), "second document"),
        (b"a: !!python/name:os.getcwd", (1, 4), "is not supported"),
        (b"a: &x [*x]", (1, 8), "no finished anchor"),
        (b"[a]: 1", (1, 1), "a key must be text"),
        (b"- a", (1, 1), "the file must be a mapping"),
        (b"# only a comment\n", (None, None), "empty"),
    ],
)
def test_unreadable_file_is_refused_with_place_and_cause(tmp_path, refusal, data, place, cause):
    (tmp_path / "s.yaml").write_bytes(data)
    error = refusal(tmp_path / "s.yaml")
    assert cause in error.problem
    assert (error.line, error.column) == place


@pytest.mark.parametrize(
    ("encoding", "mark", "bad", "byte", "name"),
    [
        ("utf-8", "", b"\xb0", "0xb0", "UTF-8"),
        ("utf-8", "\ufeff", b"\xb0", "0xb0", "UTF-8"),
        ("utf-8", "\ufeff\ufeff", b"\xb0", "0xb0", "UTF-8"),
        ("utf-16-le", "", b"\x01\xdc", "0x01", "UTF-16-LE"),
        ("utf-16-le", "\ufeff", b"\x01\xdc", "0x01", "UTF-16"),
        ("utf-16-be", "", b"\xdc\x01", "0xdc", "UTF-16-BE"),
        ("utf-16-be", "\ufeff", b"\xdc\x01", "0xdc", "UTF-16"),
        ("utf-32-le", "", b"\xff\xff\xff\xff", "0xff", "UTF-32-LE"),
        ("utf-32-be", "\ufeff", b"\xff\xff\xff\xff", "0xff", "UTF-32"),
    ],
)
@pytest.mark.parametrize(("before", "place"), [("é: ", "1:4"), ("a: 1\r\n", "2:1"), ("a: 1\r\né🔥: ", "2:5")])
def test_bad_byte_is_named_with_its_line_and_column(encoding, mark, bad, byte, name, before, place):
    with pytest.raises(ScenarioError) as caught:
        decode((mark + before).encode(encoding) + bad + "more".encode(encoding), "s.yaml")
    assert str(caught.value) == f"s.yaml:{place}: the byte {byte} is not valid {name}. Save the file as UTF-8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("text", ["", "a", "ab", "a:b", "#温度"])
def test_very_short_file_is_decoded(encoding, mark, text):
    assert decode((mark + text).encode(encoding), "s.yaml") == text


def test_bracket_may_follow_a_colon_with_no_space(write, read, refusal):
    spaced = read(write("expect: {audit: {names: [spare], exit: , finding: a:b}}")).scenario
    assert read(write("expect: {audit:{names:[spare], exit:, finding: a:b}}")).scenario == spaced
    assert refusal(write("expect: {audit:{names:[nobody]}}")).column == 28


def test_missing_file_and_folder_are_refused(tmp_path, refusal):
    assert "No such file" in refusal(tmp_path / "none.yaml").problem
    assert "this is a folder" in refusal(tmp_path).problem


def doubling(seed, levels):
    return f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (MAX_BYTES + 1), "limit of 1 MiB"),
        ("[" * 5000, "limit of 40 levels"),
        ("a: &a " + "[" * 30 + "]" * 30 + "\nb: " + "[" * 30 + "*a" + "]" * 30, "limit of 40 levels"),
        (doubling("x", 30), "limit of 300,000 values"),
        (doubling("x" * 10_000, 12), "or 8 MiB"),
    ],
    ids=["size", "nesting", "nesting by alias", "many values", "long values"],
)
def test_file_past_a_cap_is_refused(tmp_path, refusal, text, limit):
    (tmp_path / "s.yaml").write_text(text)
    assert limit in refusal(tmp_path / "s.yaml").problem


def test_a_pipe_is_read_to_its_end_and_one_that_nothing_writes_to_is_refused(tmp_path):
    with subprocess.Popen(["sh", "-c", "printf a; sleep 0.1; printf b"], stdout=subprocess.PIPE) as writer:
        assert read_bytes(Path(f"/dev/fd/{writer.stdout.fileno()}")) == b"ab"
    os.mkfifo(tmp_path / "s.yaml")
    with pytest.raises(ScenarioError, match="nothing was written"):
        read_bytes(tmp_path / "s.yaml")
