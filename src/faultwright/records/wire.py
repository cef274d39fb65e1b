"""The base of every model that is stored or sent to another process."""

import json
from typing import TypeVar

from pydantic import BaseModel, ConfigDict


class Wire(BaseModel):
    """What crosses a process boundary. Fields from a newer release are kept and passed on."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


WireT = TypeVar("WireT", bound=Wire)


def encode_with_paths(model: Wire) -> bytes:
    """For a record that names this machine's files. Pydantic's own JSON refuses a path that is not UTF-8."""
    return json.dumps(model.model_dump(mode="json"), separators=(",", ":")).encode()


def decode_with_paths(kind: type[WireT], data: bytes) -> WireT:
    """Raises `ValueError` for a damaged record."""
    return kind.model_validate(json.loads(data))


def updated(model: WireT, **changes: object) -> WireT:
    """A copy with these fields changed. `model_copy` would keep a misspelt field as a new one."""
    if unknown := changes.keys() - type(model).model_fields.keys():
        raise TypeError(f"{type(model).__name__} has no field {min(unknown)!r}")
    return model.model_copy(update=changes)
