import pytest

from faultwright.syntax.encoding import MAX_BYTES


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
