"""Lets a vertical read the files that its users write, with the same rules and errors as a scenario."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from faultwright.errors import Refusal
from faultwright.plugins.substrate import Endpoint
from faultwright.plugins.toml_referee.arguments import ENDPOINT, check_template, endpoint_values, fill
from faultwright.syntax.encoding import ScenarioError, decode, read_bytes
from faultwright.syntax.fields import Model
from faultwright.syntax.located_errors import Document, Where, first_problem
from faultwright.syntax.yaml_tree import Node, parse_all

ModelT = TypeVar("ModelT", bound=Model)


@dataclass(frozen=True)
class YamlDocument:
    """Each `where` is the keys and indexes from its top."""

    _document: Document

    def data(self) -> Any:
        """Mappings, lists and text. A `Model` gives the text its type."""
        return self._document.root.data()

    def place(self, *where: str | int) -> str:
        """As in `rules.yml:12:5`."""
        line, column = self._document.place(where)
        return f"{self._document.file}:{line}:{column}"

    def validate(self, model: type[ModelT], raw: Any, where: Where = ()) -> ModelT:
        """Raises `Refusal`, with the place."""
        try:
            return self._document.validate(model, raw, where, {})
        except ScenarioError as error:
            raise Refusal(str(error)) from None


def load_yaml(path: Path) -> list[YamlDocument]:
    """The file's documents, less the empty ones. Raises `Refusal`, with the place."""
    try:
        text = decode(read_bytes(path), str(path))
        return [YamlDocument(Document(str(path), text, root)) for root in _parsed(text)]
    except ScenarioError as error:
        raise Refusal(str(ScenarioError(str(path), error.problem, error.line, error.column))) from None


@lru_cache(maxsize=16)
def _parsed(text: str) -> list[Node]:
    """Each batch of a sweep reads its own copy of the same file."""
    return parse_all(text, "")


def load_toml(path: Path, model: type[ModelT]) -> ModelT:
    """Raises `Refusal`, with the place."""
    from faultwright.syntax.toml_file import read_toml

    try:
        return model.model_validate(read_toml(path))
    except ScenarioError as error:
        raise Refusal(str(error)) from None
    except ValidationError as error:
        where, problem, _ = first_problem(error)
        raise Refusal(": ".join(filter(None, [str(path), ".".join(map(str, where)), problem]))) from None


def fill_placeholders(text: str, endpoint: Endpoint, values: Mapping[str, object]) -> str:
    """As in a TOML referee: the endpoint's, and these. Raises `Refusal` for one that has no value."""
    check_template([text], (*ENDPOINT, *values))
    return fill([text], **endpoint_values([text], endpoint), **values)[0]
