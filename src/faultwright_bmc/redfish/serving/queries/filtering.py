"""`$filter`, as far as Redfish defines it: comparisons, `and`, `or`, `not` and parentheses."""

import operator
import re
from collections import deque
from collections.abc import Callable
from functools import reduce
from typing import Any

from faultwright_bmc.redfish.source import Document

Test = Callable[[Document], Any]

_TOKEN = re.compile(r"'(?:[^']|'')*'|[^\s()']+|\S")
_MOST_TOKENS = 200
_WORDS = {"true": True, "false": False, "null": None}
_RANKS = (("or",), ("and",), ("eq", "ne"), ("gt", "ge", "lt", "le"))
"""The operators between two operands, from the one that binds most loosely."""


def parse_filter(text: str) -> Test:
    """Raises `ValueError`."""
    tokens = deque(_TOKEN.findall(text))
    if len(tokens) <= _MOST_TOKENS:
        test = _expression(tokens, 0)
        if not tokens:
            return test
    raise ValueError(text)


def _expression(tokens: deque[str], rank: int) -> Test:
    left = _operand(tokens)
    while tokens:
        found = next((at for at, words in enumerate(_RANKS) if tokens[0] in words), -1)
        if found < rank:
            break
        word = tokens.popleft()
        left = _joined(word, left, _expression(tokens, found + 1))
    return left


def _joined(word: str, left: Test, right: Test) -> Test:
    def test(document: Document) -> bool:
        first, second = left(document), right(document)
        if word in ("and", "or"):
            return (all if word == "and" else any)((first, second))
        try:
            return bool(getattr(operator, word)(first, second))
        except TypeError:  # Nothing is greater or less than a null.
            return False

    return test


def _operand(tokens: deque[str]) -> Test:
    token = tokens.popleft() if tokens else ""
    if token == "not":
        negated = _operand(tokens)
        return lambda document: not negated(document)
    if token == "(":
        inner = _expression(tokens, 0)
        if not tokens or tokens.popleft() != ")":
            raise ValueError(token)
        return inner
    if token not in _WORDS and re.fullmatch(r"[A-Za-z_@][\w@./#]*", token):
        return lambda document: reduce(_property, token.split("/"), document)
    value = _literal(token)
    return lambda document: value


def _literal(token: str) -> object:
    if token in _WORDS:
        return _WORDS[token]
    if len(token) > 1 and token.startswith("'"):
        return token[1:-1].replace("''", "'")
    # A time has no quotes. It is compared as text, which is right within one time zone.
    return token if re.match(r"\d{4}-\d\d-\d\d", token) else float(token)


def _property(node: Any, key: str) -> Any:
    return node.get(key) if isinstance(node, dict) else None
