import codecs
import unicodedata

import pytest

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.syntax.toml_file import read_toml
from faultwright_worker.lab.host.inventory import Inventory

INVENTORY = '''[templates.sled]
tiers = ["memory"]

[templates.sled.faults.fan]
parameters = {fan = ["Lüfter 1"]}
inject = ["sh", "-c", """
relayctl {rig} '{fan}'
true"""]

[rigs.a]
template = "sled"
'''
REFEREE = r"""name = "acme"
executable = "acme"

[check]
arguments = ["{host}", "Lüfter 1", '''
a
b''']
format = "lines"
match = '\bFan\b'
exit_codes = {ok = [0]}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.toml").write_text(text, encoding="utf-8")
        return read_toml(tmp_path / "a.toml")

    return read


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "utf-16-be"), (b"", "utf-32")],
)
def test_an_inventory_and_a_referee_read_the_same_however_they_were_saved(tmp_path, mark, encoding, end):
    for name, text in {"lab.toml": INVENTORY, "acme.toml": REFEREE}.items():
        (tmp_path / name).write_bytes(mark + text.replace("\n", end).encode(encoding))
    catalog = Catalog.load([str(tmp_path / "acme.toml")], installed=False)
    check = catalog.referees["acme"].table
    assert (check.arguments, check.match[0].pattern) == (["{host}", "Lüfter 1", "a\nb"], r"\bFan\b")
    fault = Inventory.load(tmp_path / "lab.toml", catalog).rigs["a"].fault("fan", {"fan": "Lüfter 1"})
    assert fault.inject == ["sh", "-c", "relayctl a 'Lüfter 1'\ntrue"]


@pytest.mark.parametrize(
    "string",
    [
        r'"\bFan\b"',
        r'"""x\\\b"""',
        r'"""grep "\bFan" log"""',
        r'"C:\temp\new"',
        r'".\relay"',
        r'"--rules={here}\rules\new.txt"',
        r'"tools\relay.py"',
        r'"LAB\tester"',
    ],
)
def test_a_backslash_that_would_silently_become_a_control_character_is_refused(read, string):
    with pytest.raises(FaultwrightError, match=r"a\.toml:2: .*control character.*single quotes"):
        read(f"# don't\nx = ['a', {string}]")


@pytest.mark.parametrize(
    ("string", "value"),
    [
        (r"'C:\temp\b'", r"C:\temp\b"),
        (r'"\\bFan\\b"', r"\bFan\b"),
        ("'''it's \"\\b\"'''", 'it\'s "\\b"'),
        (r'"\u0008\u00a0"', "\b\xa0"),
        (r'"root\rreboot\r"', "root\rreboot\r"),
        (r'"name\tstate"', "name\tstate"),
        (r'"cd x\n./run.sh"', "cd x\n./run.sh"),
        ('"a \u2013 b"  # \u201c"\\b"', "a \u2013 b"),
        ('{help = "it\u2019s"}', {"help": "it\u2019s"}),
    ],
)
def test_what_is_meant_is_read_with_no_warning(read, caplog, string, value):
    assert read(f"x = {string}") == {"x": value} and not caplog.text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("grep\xa0-q off", "U+00A0 (no-break space)"),
        ("grep -q \u201coff\u201d", "U+201C (left double quotation mark)"),
        ("\u2013H", "U+2013 (en dash)"),
        ("FAN\u200b3", "U+200B (zero width space)"),
        (unicodedata.normalize("NFD", "Lüfter"), "accents as separate characters"),
    ],
)
def test_a_pasted_character_in_a_text_is_kept_with_a_warning(read, caplog, text, said):
    assert read(f'\nx = "{text}"') == {"x": text}
    assert "a.toml:2: " in caplog.text and said in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('x =\xa0"a"', "U+00A0 (no-break space)"),
        ("x = \u201ca\u201d", "U+201C"),
        ('x = "a\u201d', "U+201D"),
        ('x = "a\u201d\ny = 1', "U+201D"),
        ("x = 1\n\ufeffy = 2", "U+FEFF"),
        ("x = 1\n\x1a", "U+001A (a control character)"),
        ("```toml\nx = 1\n```", "code fence"),
        (r'x = "C:\Users"', "a backslash is special"),
        ("x = " + "9" * 5000, "not valid TOML"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_file_that_is_not_toml_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(FaultwrightError) as refusal:
        read(text)
    assert cause in str(refusal.value)
