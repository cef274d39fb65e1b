"""Numbers of bytes, as an inventory and a message write them."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_BINARY = {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10}
_DECIMAL = {"TB": 10**12, "GB": 10**9, "MB": 10**6, "kB": 10**3, "B": 1}
_UNITS = {name.lower(): size for name, size in (_BINARY | _DECIMAL).items()}


def parse_size(raw: object) -> int:
    """Only 0 may lack a unit, since whoever writes 512 seldom means bytes."""
    text = str(raw).strip()
    if text == "0":
        return 0
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s?(\w+)", text.lower())
    if not found or found[2] not in _UNITS:
        raise ValueError(f'{text[:40]!r} is not a size. Write it with a unit, like "500MB" or "4GiB"')
    return round(float(found[1]) * _UNITS[found[2]])


def show_size(size: int) -> str:
    for unit, scale in _BINARY.items():
        if size >= scale:
            return f"{size / scale:.4g} {unit}"
    return f"{size} B"


Size = Annotated[int, BeforeValidator(parse_size)]
