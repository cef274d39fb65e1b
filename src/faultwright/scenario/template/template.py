"""A scenario that has been parsed, with its includes, and still lacks the values of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Self

from faultwright.errors import UnknownName
from faultwright.scenario.template.combinations import Variables
from faultwright.scenario.template.includes import Layer, Read, merged, read_layers
from faultwright.scenario.template.preamble import MAX_COMBINATIONS, MAX_VARIABLES
from faultwright.scenario.template.substitution import substitute
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.fields import Model, Plain, is_null, is_text
from faultwright.syntax.located_errors import Document, Where


@dataclass(frozen=True)
class Variable:
    listed: Sequence[str]
    """Its default, if it has one, or its values in the matrix. An unquoted one is `Plain`."""
    in_matrix: bool
    document: Document
    where: Where

    def typed(self, given: str) -> str:
        """A value from outside is text if the declared one is, and is never null."""
        if given in self.listed:
            return self.listed[self.listed.index(given)]
        return given if is_null(Plain(given)) or (self.listed and is_text(self.listed[0])) else Plain(given)


@dataclass(frozen=True, kw_only=True)
class Template:
    body: Document
    """The keys that say what to run, from all of its files."""
    variables: Mapping[str, Variable] | None
    """None if no file has `vars` or `matrix`. Then `${name}` is ordinary text."""
    tags: Sequence[str]
    layers: Sequence[Layer]
    """Its files as they are written. Its own comes last."""
    model: type[Model]
    """It knows the top-level keys."""

    @classmethod
    def of(cls, document: Document, name: str, read: Read, model: type[Model]) -> Self:
        """`name` is the file's own, without its folder."""
        layers = read_layers(document, name, read)
        declares = any({"vars", "matrix"} & layer.keys.keys() for layer in layers)
        variables = {name: each for layer in layers for name, each in _declared(layer).items()}
        variables = dict(sorted(variables.items(), key=lambda item: not item[1].in_matrix))
        if len(variables) > MAX_VARIABLES:
            last = list(variables.values())[MAX_VARIABLES]
            raise last.document.error(
                last.where, f"more than the limit of {MAX_VARIABLES} variables", key=True
            )
        return cls(
            body=merged(layers, model.spellings),
            variables=variables if declares else None,
            tags=next((layer.preamble.tags for layer in reversed(layers) if "tags" in layer.keys), ()),
            layers=layers,
            model=model,
        )

    def declared(self, given: Variables) -> dict[str, str]:
        """Those of the values that are for a variable of this scenario."""
        return {name: value for name, value in given.items() if name in (self.variables or {})}

    def combinations(self, given: Variables) -> list[dict[str, str]]:
        """`given`, with one value for each key of the matrix that it leaves open."""
        unset = self._open(given)
        return [
            {**given, **dict(zip(unset, map(str, values), strict=True))}
            for values in product(*(each.listed for each in unset.values()))
        ]

    def values(self, given: Variables) -> dict[str, str]:
        """The value of every variable. The matrix's come first, since they tell runs apart."""
        for name, each in (unset := self._open(given)).items():
            if each.listed[1:]:
                runs = prod(len(other.listed) for other in unset.values())
                raise each.document.error(
                    ("matrix",),
                    f"the matrix stands for {runs} runs, and only one is asked for. "
                    f"Submit it as a suite, to /v1/suites, or give {name!r} one value in 'variables'",
                )
        values = self.known(given)
        for name, each in (self.variables or {}).items():
            if name not in values:
                problem = f"{name!r} has no value. Give it one here, or with --var {name}=VALUE"
                raise each.document.error(each.where, problem, key=True)
        return values

    def known(self, given: Variables) -> dict[str, str]:
        """Those of `values` that are settled. It refuses nothing, so it serves a run that is refused."""
        return {
            name: each.typed(given[name]) if name in given else each.listed[0]
            for name, each in (self.variables or {}).items()
            if name in given or len(each.listed) == 1
        }

    def document(self, given: Variables) -> Document:
        """What one run does."""
        values = self.values(given)
        try:
            return self.body if self.variables is None else substitute(self.body, values)
        except ScenarioError:
            # A misspelt `vars` or `matrix` is the likelier cause of an unknown variable.
            if unknown := {key: None for key in self.body.origins if not self.model.knows(key)}:
                self.body.validate(self.model, unknown, (), {})
            raise

    def _open(self, given: Variables) -> dict[str, Variable]:
        variables = self.variables or {}
        for name in given:
            if name not in variables:
                raise ScenarioError(self.body.file, str(UnknownName("variable", name, variables)))
        unset = {name: each for name, each in variables.items() if each.in_matrix and name not in given}
        if (size := prod(len(each.listed) for each in unset.values())) > MAX_COMBINATIONS:
            raise list(unset.values())[-1].document.error(
                ("matrix",),
                f"the matrix has {size:,} combinations, and the limit is {MAX_COMBINATIONS}. "
                "List fewer values, or choose one with --var",
            )
        return unset


def _declared(layer: Layer) -> dict[str, Variable]:
    variables = {}
    for key in ("vars", "matrix"):
        for name, raw in layer.keys[key].data().items() if key in layer.keys else ():
            listed = raw if key == "matrix" else [] if is_null(raw) else [raw]
            variables[name] = Variable(listed, key == "matrix", layer.document, (key, name))
    return variables
