"""Reads the files that a scenario includes, and lays their keys under its own."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Refusal
from faultwright.scenario.template.preamble import EXTENSION, Preamble
from faultwright.syntax.encoding import MAX_BYTES
from faultwright.syntax.fields import NATIVE_FORMAT
from faultwright.syntax.located_errors import Document
from faultwright.syntax.yaml_tree import SIZE_LIMIT, Node, too_large

MAX_INCLUDES = 100
MAX_INCLUDE_DEPTH = 10

Read = Callable[[str], bytes]
"""Gives a file by its name relative to the scenario, or raises `Refusal`."""


@dataclass(frozen=True)
class Layer:
    """The scenario's own file, or one that it includes."""

    name: str
    """Relative to the scenario's folder."""
    document: Document
    keys: Mapping[str, Node]
    preamble: Preamble


def read_layers(document: Document, name: str, read: Read) -> list[Layer]:
    """Each file once, after all that it includes. The scenario, which is called `name`, comes last."""
    reader = _Reader(document, read)
    reader.add(document, [name])
    layers = list(reader.layers.values())
    if formats := [layer.keys["format"] for layer in layers if "format" in layer.keys]:
        for layer in layers:
            _refuse_if_foreign(layer.document, layer.keys, formats[-1])
    return layers


def merged(layers: Sequence[Layer], spellings: Mapping[str, str]) -> Document:
    """The keys that say what to run. A later layer's key replaces an earlier one's, in any spelling."""
    own = layers[-1].document
    if not isinstance(own.root.value, dict):
        return own
    owners = {spellings.get(key, key): layer for layer in layers for key in layer.keys}
    kept = {
        key: layer
        for layer in layers
        for key in layer.keys
        if owners[spellings.get(key, key)] is layer and not _is_preamble(key)
    }
    root = replace(own.root, value={key: layer.keys[key] for key, layer in kept.items()})
    return replace(own, root=root, origins={key: layer.document for key, layer in kept.items()})


def _is_preamble(key: str) -> bool:
    return Preamble.knows(key) or key.startswith(EXTENSION)


def _refuse_if_foreign(document: Document, keys: Mapping[str, Node], format: Node | None) -> None:
    foreign = format and isinstance(format.value, str) and format.value.startswith("qa-scenario/")
    if foreign and (key := next(filter(_is_preamble, keys), None)):
        raise document.error((key,), f"{key!r} needs `format: {NATIVE_FORMAT}`", key=True)


class _Reader:
    def __init__(self, scenario: Document, read: Read) -> None:
        self._scenario, self._read = scenario, read
        self._files = self._bytes = 0
        self._nodes, self._characters = scenario.root.nodes, scenario.root.characters
        self.layers: dict[str, Layer] = {}

    def add(self, document: Document, chain: Sequence[str]) -> None:
        """`chain` names the files from the scenario down to this one."""
        keys = document.root.value if isinstance(document.root.value, dict) else {}
        _refuse_if_foreign(document, keys, keys.get("format"))
        raw = {key: node.data() for key, node in keys.items() if Preamble.knows(key)}
        preamble = document.validate(Preamble, raw, (), {})
        for index, written in enumerate(preamble.include):
            name = posixpath.normpath(path := posixpath.join(document.folder, written))
            if name not in self.layers:
                with document.at(("include", index)):
                    included = self._open(path, [*chain, name])
                self.add(included, [*chain, name])
        self.layers[chain[-1]] = Layer(chain[-1], document, keys, preamble)

    def _open(self, path: str, chain: Sequence[str]) -> Document:
        if chain[-1] in chain[:-1]:
            cycle = chain[chain.index(chain[-1]) :]
            raise Refusal(f"the includes form a cycle: {' -> '.join(cycle)}. Remove one")
        if len(chain) - 1 > MAX_INCLUDE_DEPTH:
            raise Refusal(f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH} levels")
        if "${" in path:
            raise Refusal("'include' takes no variable, since the files are read first. Name the file")
        data = self._read(path)
        self._files += 1
        self._bytes += len(data)
        if self._files > MAX_INCLUDES or self._bytes > MAX_BYTES:
            raise Refusal(
                f"the includes pass the limit of {MAX_INCLUDES} files or {MAX_BYTES >> 20} MiB in all"
            )
        label = posixpath.normpath(posixpath.join(posixpath.dirname(self._scenario.file), path))
        document = replace(Document.of(data, label), folder=posixpath.dirname(path))
        if not isinstance(document.root.value, dict):
            raise document.error((), "an included file must be a mapping of a scenario's keys")
        self._nodes += document.root.nodes
        self._characters += document.root.characters
        if too_large(self._nodes, self._characters):
            raise Refusal(f"with its includes, the scenario passes {SIZE_LIMIT}")
        return document
