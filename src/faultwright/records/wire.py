"""The base of every model that is stored or sent to another process."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict


class Wire(BaseModel):
    """What crosses a process boundary. Fields from a newer release are kept and passed on."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


WireT = TypeVar("WireT", bound=Wire)


def updated(model: WireT, **changes: object) -> WireT:
    """A copy with these fields changed. `model_copy` would keep a misspelt field as a new one."""
    if unknown := changes.keys() - type(model).model_fields.keys():
        raise TypeError(f"{type(model).__name__} has no field {min(unknown)!r}")
    return model.model_copy(update=changes)
