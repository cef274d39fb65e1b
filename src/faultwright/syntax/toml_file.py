"""Reads a user's TOML file, and points out what an editor or another system has made of its text."""

import logging
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faultwright.syntax.encoding import ScenarioError, decode, read_bytes
from faultwright.wording import clip

_log = logging.getLogger(__name__)

_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*+"
    r'|"""(?P<long>(?>[^"\\]|\\.|"(?!""))*+)"{3,5}'
    r"|'''(?>[^']|'(?!''))*+'{3,5}"
    r'|"(?P<short>(?>[^"\\\n]|\\.)*+)"?'
    r"|'[^'\n]*+'?",
    re.DOTALL,
)
_FOR_PEOPLE = re.compile(r"\b(?:help|install_hint)[ \t]*=[ \t]*\Z")

_SPACES = "\xa0\u2000-\u200b\u202f\u2060\ufeff\xad"
_QUOTES = "\u2018-\u201f"
_PASTED = re.compile(rf"[{_SPACES}{_QUOTES}]|(?<![^\s\"'])[\u2010-\u2015\u2212](?=[\w-])")
"""What a word processor or a web page puts in place of a space, a quote, or the dash of an option."""
_NOT_SYNTAX = re.compile(r"[^\t\n\x20-\x7e]")

_NEVER_MEANT = re.compile(r"(?>[^\\]|\\[^bf])*+\\[bf]", re.DOTALL)
"""A backspace or a form feed, as in a regular expression's `\\b`."""
_WINDOWS_NAME = re.compile(
    r"(?:[\w-]+=)?(?:[A-Za-z]:|\.\.?|\{\w+\})(?:\\[nrt][\w .-]+)+"  # C:\temp
    r"|[\w.=/-]+(?:\\[nrt][\w-]+)+\.[A-Za-z]\w{0,3}"  # tools\relay.py
    r"|[A-Z][A-Z0-9-]+\\[nrt][a-z][a-z0-9.]+"  # LAB\tester
)
_BACKSLASH = "Inside double quotes a backslash is special: use single quotes, and / in a path"


def read_toml(path: Path) -> dict[str, Any]:
    """Raises `ScenarioError`. What may be meant as it stands gets only a warning."""
    file, text = str(path), decode(read_bytes(path), str(path))
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ScenarioError(file, f"not valid TOML: {error}{_cause(text, str(error))}") from error
    warned = False
    for found in _strings(text):
        inner = found["short"] or found["long"] or ""
        if _NEVER_MEANT.match(inner) or _WINDOWS_NAME.fullmatch(inner):
            problem = f"{clip(found[0], 60)} would hold a control character. {_BACKSLASH}"
            raise ScenarioError(file, problem, _line(text, found))
        if not warned and (doubt := _doubt(found[0])):
            warned = True
            _log.warning("%s:%s: %s has %s", file, _line(text, found), clip(found[0], 60), doubt)
    return tables


def _strings(text: str) -> Iterator[re.Match[str]]:
    """Those that a program will get."""
    for found in _COMMENT_OR_STRING.finditer(text):
        if found[0][0] != "#" and not _FOR_PEOPLE.search(text, max(0, found.start() - 40), found.start()):
            yield found


def _doubt(string: str) -> str | None:
    if pasted := _PASTED.search(string):
        way_out = f"Type it again or, if it is meant, write \\u{ord(pasted[0]):04X} in double quotes"
        return f"{_named(pasted[0])}, which no program takes for the plain one. {way_out}"
    if not unicodedata.is_normalized("NFC", string):
        return "accents as separate characters, so it is not equal to the same text as it is usually typed"
    return None


def _cause(text: str, error: str) -> str:
    """What `tomllib` does not say of the line at which it stopped."""
    place = re.search(r"at line (\d+), column (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip("\n").rpartition("\n")[2]
    here = line[int(place[2]) - 1 :][:1] if place else ""
    if line.lstrip().startswith("```"):
        return ". That line is Markdown's code fence: remove it"
    if odd := _NOT_SYNTAX.match(here) or re.search(f"[{_QUOTES}]", line):
        plain = ", where TOML has only plain spaces, quotes and punctuation"
        return f". That line has {_named(odd[0])}{plain}. A key in another script needs quotes"
    return f". {_BACKSLASH}" if "\\" in line and '"' in line else ""


def _named(character: str) -> str:
    return f"U+{ord(character):04X} ({unicodedata.name(character, 'a control character').lower()})"


def _line(text: str, found: re.Match[str]) -> int:
    return text.count("\n", 0, found.start()) + 1
