"""Reads `NAME=value` lines. A value is what `sh` makes of it, and a line that is more than that is refused.

No message quotes a value or a part of one, because it may be a secret.
"""

import os
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass

from faultwright.syntax.encoding import ScenarioError

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_BETWEEN = re.compile(r"(?:[ \t\n]+|#.*)*")
_START = re.compile(rf"(export[ \t]+)?({_NAME})?")
_END = re.compile(r"(?:[ \t]+(?:#.*)?)?(?:\n|\Z)")
_VARIABLE = re.compile(rf"\$(?:({_NAME})(?!\\\n)|\{{({_NAME})\}}|\{{({_NAME}):-)")
_TILDE = re.compile(r"~([A-Za-z][\w.-]*)?(?=[/: \t\n]|\Z)")
_SWALLOWED = re.compile(r"\n[ \t]*(?:export[ \t]+)?[A-Za-z]\w*?_\w+=")
"""A later assignment inside quotes. Its `_` tells it from the last line of a key in base64."""
_DEFAULT = re.compile(rf"(?>[\w ./:,@%+=-]|\${_NAME}|\$\{{{_NAME}\}})*+\}}", re.ASCII)
_QUOTE_IT = "Put the value in single quotes"


@dataclass(frozen=True)
class Assignment:
    name: str
    value: str
    line: int
    extends: bool
    """Whether the value is built from the variable's own, as in `PATH=$PATH:/opt/bin`."""


def read_assignments(text: str, file: str, environment: Mapping[str, str]) -> list[Assignment]:
    """In the file's order. `$NAME` is an earlier line's value, or else the environment's."""
    return _Reader(text, file, environment).assignments()


class _Reader:
    def __init__(self, text: str, file: str, environment: Mapping[str, str]) -> None:
        self._text, self._file, self._at = text, file, 0
        self._variables = ChainMap({}, dict(environment))
        self._name, self._used = "", set[str]()

    def assignments(self) -> list[Assignment]:
        if "\0" in self._text:
            raise self._error("no variable can hold a NUL character. Remove it", self._text.index("\0"))
        found, line, counted = [], 1, 0
        while self._take(_BETWEEN) and self._at < len(self._text):
            line, counted = line + self._text.count("\n", counted, self._at), self._at
            self._variables[self._name] = value = self._assignment()
            found.append(Assignment(self._name, value, line, self._name in self._used))
        return found

    def _assignment(self) -> str:
        start = self._take(_START)
        assert start
        self._name, self._used = "", set()
        if not (start[2] and self._next() == "="):
            raise self._error(
                "this is not NAME=value. Write it so, with no space or ':' after the name, or start it with #"
            )
        self._name, self._at = start[2], self._at + 1
        value = self._word(exported=bool(start[1]))
        if not self._take(_END):
            raise self._error(f"a shell ends the value at this space. Remove it, or {_QUOTE_IT.lower()}")
        return value

    def _word(self, *, exported: bool) -> str:
        parts, may_be_home = [], True
        while (char := self._next()) not in ("", " ", "\t", "\n"):
            if self._text.startswith("\\\n", self._at):
                self._at += 2
                continue
            # After `export`, bash expands {a,b} and sh does not.
            if char in ";&|<>()" or (exported and char == "{"):
                raise self._error(f"a shell takes the character here for an operator. {_QUOTE_IT}")
            if char in "'\"":
                parts.append(self._quoted(char))
            elif char == "~" and may_be_home:
                parts.append(self._home())
            elif char == "\\":
                self._at += 1
                if not self._next():
                    raise self._error(f"the file ends in a backslash. Remove it, or {_QUOTE_IT.lower()}")
                parts.append(self._char())
            else:
                parts.append(self._expanded())
            may_be_home = char == ":"
        return "".join(parts)

    def _quoted(self, quote: str) -> str:
        opened, parts = self._at, []
        self._at += 1
        while (char := self._next()) != quote:
            if not char or _SWALLOWED.match(self._text, self._at):
                raise self._error("this quote is not closed on its line. Close it", opened)
            if quote == "'":
                parts.append(self._char())
            elif char == "\\":
                self._at += 1
                escaped = self._char()
                parts.append("" if escaped == "\n" else escaped if escaped in '$`"\\' else "\\" + escaped)
            else:
                parts.append(self._char() if self._text.startswith('$"', self._at) else self._expanded())
        self._at += 1
        return "".join(parts)

    def _expanded(self) -> str:
        """The next character, or the value of the variable that starts at it."""
        start = self._at
        if self._next() == "`" or self._text.startswith("$(", start):
            raise self._error(f"a command is not run here. Write its output, or {_QUOTE_IT.lower()}")
        if self._next() != "$" or _END.match(self._text, start + 1):
            return self._char()
        variable = self._take(_VARIABLE)
        if not variable or (variable[3] and not _DEFAULT.match(self._text, self._at)):
            forms = "$NAME, ${NAME} and ${NAME:-text}"
            raise self._error(f"only {forms} are expanded. To keep a $, {_QUOTE_IT.lower()}", start)
        self._used.add(name := variable[1] or variable[2] or variable[3])
        value = self._variables.get(name)
        if variable[3]:
            default = []
            while self._next() != "}":
                default.append(self._expanded())
            self._at += 1
            return value or "".join(default)
        if value is None:
            raise self._error(f"the variable named here is not set. To keep a $, {_QUOTE_IT.lower()}", start)
        return value

    def _home(self) -> str:
        if tilde := _TILDE.match(self._text, self._at):
            home = os.path.expanduser(tilde[0]) if tilde[1] else self._variables.get("HOME")  # noqa: PTH111
            if home and home != tilde[0]:
                self._at = tilde.end()
                return home
        raise self._error(f"this ~ names no home folder. To keep it, {_QUOTE_IT.lower()}")

    def _next(self) -> str:
        return self._text[self._at : self._at + 1]

    def _char(self) -> str:
        char = self._next()
        self._at += len(char)
        return char

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _error(self, problem: str, at: int | None = None) -> ScenarioError:
        at = self._at if at is None else at
        line, column = self._text.count("\n", 0, at) + 1, at - self._text.rfind("\n", 0, at)
        return ScenarioError(self._file, f"{self._name}: {problem}" if self._name else problem, line, column)
