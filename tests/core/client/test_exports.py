"""A script can name every type that the client gives it, without importing a private module."""

import inspect
import sys
from typing import Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from faultwright import client


def named_literals():
    """The literal types that have an alias, such as `Answer`."""
    ours = [module for name, module in sys.modules.items() if name.startswith("faultwright.")]
    return {each for module in ours for each in vars(module).values() if get_origin(each) is Literal}


def annotations_in(thing):
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        thing.model_rebuild()
        return [field.annotation for field in thing.model_fields.values()]
    return list(get_type_hints(thing).values())


def reachable_types():
    """Our own classes and all literals in the public signatures, and in the fields of those classes."""
    methods = inspect.getmembers(client.Client, inspect.isfunction)
    functions = [client.verify_webhook, *(method for name, method in methods if not name.startswith("_"))]
    pending, found = [each for function in functions for each in annotations_in(function)], set()
    while pending:
        kind = pending.pop()
        if get_origin(kind) is Literal:
            found.add(kind)
        elif get_origin(kind):
            pending += get_args(kind)
        elif inspect.isclass(kind) and kind.__module__.startswith("faultwright") and kind not in found:
            found.add(kind)
            pending += annotations_in(kind)
    return found


def test_every_type_that_the_client_takes_or_returns_is_exported():
    reachable = reachable_types()
    assert {client.Bundle, client.Detection, client.Quarantine, client.Answer} <= reachable
    named = {each for each in reachable if inspect.isclass(each)} | (reachable & named_literals())
    assert named - {getattr(client, name) for name in client.__all__} == set()
