"""The public API changes only on purpose: UPDATE_SNAPSHOTS=1 rewrites the snapshot."""

import dataclasses
import importlib
import inspect
import os
import re
from pathlib import Path

from pydantic import BaseModel

SNAPSHOT = Path(__file__).with_name("public_names.txt")
MODULES = ("faultwright", "faultwright.vertical", "faultwright.client", "faultwright.testing")


def tidy(text):
    """Without module paths, which differ between Python versions and are not part of the API."""
    return re.sub(r"\b(?:[a-z_]+\.)+(?=\w)", "", text)


def ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("faultwright")


def members(cls):
    if issubclass(cls, BaseModel):
        yield from (
            name + ("" if field.is_required() else " = ...") for name, field in cls.model_fields.items()
        )
    elif dataclasses.is_dataclass(cls):
        for name, field in inspect.signature(cls).parameters.items():
            yield name + ("" if field.default is field.empty else " = ...")
    bases = [base for base in reversed(cls.__mro__) if ours(base)]
    for base in bases:
        yield from (
            f"{name} (class)"
            for name, kind in inspect.get_annotations(base).items()
            if "ClassVar" in str(kind)
        )
    plain = not (dataclasses.is_dataclass(cls) or issubclass(cls, BaseModel))
    for name, member in sorted({name: each for base in bases for name, each in vars(base).items()}.items()):
        function = getattr(member, "__func__", member)
        public = not name.startswith("_") or name == "__call__" or (plain and name == "__init__")
        if public and inspect.isfunction(function) and ours(function):
            yield name + tidy(str(inspect.signature(function)))


def lines():
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            thing = inspect.unwrap(thing) if hasattr(thing, "__wrapped__") else thing
            signature = tidy(str(inspect.signature(thing))) if inspect.isfunction(thing) else ""
            yield f"{module.__name__}.{name}{signature}"
            if inspect.isclass(thing):
                yield from (f"    {member}" for member in members(thing))


def test_public_names_and_signatures_are_as_pinned():
    found = list(lines())
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        SNAPSHOT.write_text("\n".join(found) + "\n", encoding="utf-8")
    assert found == SNAPSHOT.read_text(encoding="utf-8").splitlines()
