"""Chooses the vertical that does a command's work."""

from collections.abc import Callable
from typing import TypeVar

from faultwright.errors import FaultwrightError, UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.definition import Vertical
from faultwright.wording import listing

HookT = TypeVar("HookT")


def find_hook(
    catalog: Catalog, hook_of: Callable[[Vertical], HookT | None], name: str | None, written: str, advice: str
) -> HookT:
    """That of the vertical `name`, or of the only one that has it.

    `written` is what the hook makes, and `advice` what to do if no vertical has it.
    """
    able = {each.name: hook for each in catalog.verticals if (hook := hook_of(each))}
    if not able:
        raise FaultwrightError(f"no loaded vertical writes {written}. {advice}")
    if name is None and len(able) > 1:
        raise FaultwrightError(f"several verticals write {written}. Give --vertical one of: {listing(able)}")
    if name is not None and name not in able:
        raise UnknownName("vertical", name, able, f"that writes {written}")
    return able[name or next(iter(able))]
