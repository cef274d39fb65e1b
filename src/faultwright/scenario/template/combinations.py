"""Says which combination of a matrix a message is about."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import clip

Variables = Mapping[str, str]

_LISTED = 4


def describe(variables: Variables) -> str:
    return ", ".join(f"{name}={clip(value, 80)}" for name, value in variables.items())


def describe_all(combinations: Sequence[Variables]) -> str:
    more = f"; and {len(combinations) - _LISTED} more" if combinations[_LISTED:] else ""
    return "; ".join(map(describe, combinations[:_LISTED])) + more


def said_once(messages: Sequence[tuple[Variables, str]], combinations: int) -> str:
    """One message for those that some of a scenario's `combinations` have about one place."""
    (variables, first), *others = messages
    everywhere = len(messages) == combinations > 1 and all(message == first for _, message in others)
    if everywhere or not variables:
        return first
    also = f" (also with {describe_all([each for each, _ in others])})" if others else ""
    return f"with {describe(variables)}{also}: {first}"


@contextmanager
def naming(variables: Variables) -> Iterator[None]:
    """Add the variables to a `ScenarioError` that is raised in the block."""
    try:
        yield
    except ScenarioError as error:
        if not variables:
            raise
        problem = said_once([(variables, error.problem)], 1)
        raise ScenarioError(error.file, problem, error.line, error.column) from error.__cause__
