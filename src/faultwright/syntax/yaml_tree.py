"""Reads YAML into a tree that keeps each value's line and column. Size and depth are limited."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.fields import Plain
from faultwright.wording import clip

MAX_DEPTH = 40
MAX_NODES = 300_000
MAX_CHARACTERS = 8 << 20
"""These three limits apply to the document with its aliases expanded."""
SIZE_LIMIT = f"the limit of {MAX_NODES:,} values or {MAX_CHARACTERS >> 20} MiB"

_CORE_TAG = "tag:yaml.org,2002:"
_OPEN_TAGS = {_CORE_TAG + name for name in ("int", "float", "bool", "null", "map", "seq")}
_TRAILING_TABS = re.compile(r"(?<![ \t])[ \t]++$", re.MULTILINE)
_ODD_SPACE = re.compile(r"(?:^ *-?|:)([\xa0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_QUOTE_STAR = "A name or pattern that starts with * needs quotes, as in '*'"

Place = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    place: Place
    key_place: Place | None = None
    nodes: int = 1
    characters: int = 0
    height: int = 0

    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        return self.value


def too_large(nodes: int, characters: int) -> bool:
    return nodes > MAX_NODES or characters > MAX_CHARACTERS


class _Scanner(Scanner):
    """Reads `{names:[A]}` as PyYAML and the YAML specification do: the colon ends the key."""

    def scan_plain(self) -> Any:
        token, reader = super().scan_plain(), self.reader
        if self.flow_context[-1:] == ["{"] and token.value[1:].endswith(":") and reader.peek() in ",[]{}":
            token.value = token.value[:-1].rstrip(" ")
            reader.pointer -= 1
            reader.index -= 1
            reader.column -= 1
        return token


def parse(text: str, file: str) -> Node:
    if not (documents := _parse(text, file, several=False)):
        raise ScenarioError(file, "the file is empty")
    return documents[0]


def parse_all(text: str, file: str) -> list[Node]:
    """Each document that is not empty."""
    return _parse(text, file, several=True)


def _parse(text: str, file: str, *, several: bool) -> list[Node]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _Scanner
    text = _TRAILING_TABS.sub("", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Builder(yaml.parse(text), file).documents(several=several)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        if "'\\t'" in problem:
            problem = "a tab cannot indent or separate in YAML. Use spaces"
        elif "escape" in problem:
            problem += ". Inside double quotes a backslash is special: use single quotes"
        elif "alias" in problem:
            problem += f". {_QUOTE_STAR}"
        elif text.startswith("```", mark.index):
            problem = "this line is Markdown's code fence. Remove it"
        elif text[max(mark.index - 1, 0) :].startswith("${"):
            problem = 'inside {...} or [...], a value with a variable needs quotes, as in "FAN${fan}"'
        elif odd := _ODD_SPACE.search(text):
            line = text.count("\n", 0, odd.start()) + 1
            problem += f". Line {line} has the special space U+{ord(odd[1]):04X} where a plain one belongs"
        raise ScenarioError(file, f"not valid YAML: {problem}", mark.line + 1, mark.column + 1) from error
    except ReaderError as error:
        before = text[: error.position]
        raise ScenarioError(
            file,
            f"the control character U+{ord(text[error.position]):04X} is not allowed in YAML",
            before.count("\n") + 1,
            len(before.rpartition("\n")[2]) + 1,
        ) from error
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise ScenarioError(file, f"not valid YAML: {clip(str(error), 200)}") from error


class _Builder:
    def __init__(self, stream: Iterator[Any], file: str) -> None:
        self._stream = stream
        self._file = file
        self._anchors: dict[str, Node] = {}
        self._nodes = self._characters = 0
        self._path: list[list[Node]] = []
        """The finished items of each collection that is still open, outermost first."""

    def documents(self, *, several: bool) -> list[Node]:
        found: list[Node] = []
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._stream), 0)
                if node.value == "":
                    continue
                if found and not several:
                    raise self._error(_place(event), "a second document starts here. Keep one per file")
                found.append(node)
        return found

    def _node(self, event: Any, depth: int) -> Node:
        place = _place(event)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                problem = f"*{event.anchor} refers to no finished anchor above it in this file"
                raise self._error(place, f"{problem}. {_QUOTE_STAR}")
            node = self._anchors[event.anchor]
            self._count_against_limits(place, node.nodes, node.characters, depth + node.height)
            return node
        scalar = isinstance(event, events.ScalarEvent)
        tag = event.tag and str(event.tag)
        if tag and tag not in _OPEN_TAGS and not (scalar and tag in ("!", _CORE_TAG + "str")):
            raise self._error(
                place, f"the tag {tag.replace(_CORE_TAG, '!!')!r} is not supported. Quote the value"
            )
        self._count_against_limits(place, 1, len(event.value) if scalar else 0, depth)
        if scalar:
            node = Node(self._scalar(event, tag), place, characters=len(event.value))
        else:
            items = self._items(depth + 1)
            node = Node(
                self._mapping(items) if isinstance(event, events.MappingStartEvent) else items,
                place,
                nodes=1 + sum(item.nodes for item in items),
                characters=sum(item.characters for item in items),
                height=1 + max((item.height for item in items), default=0),
            )
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, tag: str | None) -> str:
        text: str = event.value
        if _SURROGATE.search(text):
            try:
                text = text.encode("utf-16", "surrogatepass").decode("utf-16")
            except UnicodeError:
                raise self._error(_place(event), "this text holds half of a surrogate pair") from None
        return Plain(text) if (tag in _OPEN_TAGS if tag else not event.style) else text

    def _items(self, depth: int) -> list[Node]:
        self._path.append([])
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            self._path[-1].append(self._node(event, depth))
        return self._path.pop()

    def _mapping(self, items: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, node in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.place, "a key must be text. Quote it")
            if key.value in lines:
                raise self._error(
                    key.place,
                    f"duplicate key {clip(key.value, 80)!r}, first on line {lines[key.value]}. Keep one",
                )
            lines[key.value] = key.place[0]
            if isinstance(key.value, Plain) and key.value == "<<":
                for source in node.value if isinstance(node.value, list) else [node]:
                    if not isinstance(source.value, dict):
                        raise self._error(key.place, "'<<' merges a mapping, or a list of mappings")
                    merged = source.value | merged
            else:
                place = key.place if node.value == "" else node.place
                own[str(key.value)] = replace(node, place=place, key_place=key.place)
        return merged | own

    def _count_against_limits(self, place: Place, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if depth > MAX_DEPTH:
            raise self._error(place, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if too_large(self._nodes, self._characters):
            raise self._error(place, f"with its aliases expanded, the file passes {SIZE_LIMIT}")

    def _error(self, place: Place, problem: str) -> ScenarioError:
        if len(self._path) > 1 and len(self._path[0]) % 2 and self._path[0][-1].value == "phases":
            problem = f"phase {len(self._path[1]) + 1}: {problem}"
        return ScenarioError(self._file, problem, *place)


def _place(event: Any) -> Place:
    return event.start_mark.line + 1, event.start_mark.column + 1
