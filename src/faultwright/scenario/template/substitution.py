"""Puts the values of variables into a parsed document. No value is ever read as YAML, or searched again."""

import re
from collections.abc import Mapping
from dataclasses import replace

from faultwright.errors import Refusal, UnknownName
from faultwright.scenario.template.preamble import VARIABLE_NAME
from faultwright.syntax.fields import Plain
from faultwright.syntax.located_errors import Document, Where
from faultwright.syntax.pasted import refuse_pasted
from faultwright.syntax.yaml_tree import SIZE_LIMIT, Node, too_large
from faultwright.wording import clip

REFERENCE = re.compile(rf"\$\{{({VARIABLE_NAME})\}}")
_MARK = re.compile(rf"\$\$\{{|{REFERENCE.pattern}|\$\{{")
_ESCAPE = "$${"
_LITERAL = "For the characters themselves, write $${"


def substitute(document: Document, values: Mapping[str, str]) -> Document:
    """A scalar that is only `${name}` becomes the value itself, so a `Plain` one stays `Plain`.

    A longer scalar is `Plain` if it and all of its values are, as `-${degrees}` may be.
    The top-level keys and `format` are left alone: they have been acted on already.
    """
    keys, walk = document.root.value, _Substitution(document, values)
    assert isinstance(keys, dict)
    filled = {key: node if key == "format" else walk.node(node, (key,)) for key, node in keys.items()}
    return replace(document, root=replace(document.root, value=filled))


class _Substitution:
    def __init__(self, document: Document, values: Mapping[str, str]) -> None:
        self._document, self._values = document, values
        self._characters = 0

    def node(self, node: Node, where: Where) -> Node:
        if isinstance(node.value, list):
            return replace(node, value=[self.node(item, (*where, at)) for at, item in enumerate(node.value)])
        if isinstance(node.value, dict):
            return replace(node, value=self._mapping(node.value, where))
        text = self._text(node.value, where, key=False)
        return node if text is node.value else replace(node, value=text)

    def _mapping(self, items: Mapping[str, Node], where: Where) -> dict[str, Node]:
        filled: dict[str, Node] = {}
        written_as: dict[str, str] = {}
        for written, node in items.items():
            key = str(self._text(written, (*where, written), key=True))
            if key in filled:
                both = f"{clip(written_as[key], 80)!r} and {clip(written, 80)!r}"
                problem = f"duplicate key {clip(key, 80)!r}: both {both} come to that. Keep one"
                raise self._document.error((*where, written), problem, key=True)
            filled[key], written_as[key] = self.node(node, (*where, written)), written
        return filled

    def _text(self, text: str, where: Where, *, key: bool) -> str:
        try:
            self._count(len(text))
            if "${" not in text:
                return text
            refuse_pasted(text)
            if whole := REFERENCE.fullmatch(text):
                return self._replacement(whole)
            filled = _MARK.sub(self._replacement, text)
        except (Refusal, ValueError) as error:
            # An `UnknownName` as the cause would be taken for a name that only a lab host knows.
            raise self._document.error(where, str(error), key=key) from None
        parts = (text, *(self._values.get(name) for name in REFERENCE.findall(text)))
        return Plain(filled) if all(isinstance(part, Plain) for part in parts) else filled

    def _replacement(self, mark: re.Match[str]) -> str:
        if mark[0] == _ESCAPE:
            return "${"
        if not (name := mark[1]):
            rest = clip(mark.string[mark.start() :], 40)
            raise Refusal(f"{rest!r} does not start with a variable such as ${{name}}. {_LITERAL}")
        if name not in self._values:
            raise Refusal(f"{UnknownName('variable', name, self._values)} {_LITERAL}")
        self._count(len(self._values[name]) - len(mark[0]))
        return self._values[name]

    def _count(self, characters: int) -> None:
        self._characters += characters
        if too_large(0, self._characters):
            raise Refusal(f"with its variables replaced, the scenario passes {SIZE_LIMIT}")
