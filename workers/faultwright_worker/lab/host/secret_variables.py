"""A key that ends in `_env` names a variable of the lab host that holds a secret."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel


def names_a_secret(key: object) -> bool:
    return isinstance(key, str) and key.lower().endswith("_env")


def is_variable(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name))


def secret_variables(settings: object) -> Iterator[str]:
    """Those that the settings name, at any depth."""
    if isinstance(settings, BaseModel):
        settings = dict(settings)
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            if names_a_secret(key) and isinstance(value, str):
                yield value
            else:
                yield from secret_variables(value)
    elif isinstance(settings, list | tuple):
        for each in settings:
            yield from secret_variables(each)


def values_of(variables: Iterable[str]) -> list[str]:
    return [os.environ[name] for name in variables if name in os.environ]
