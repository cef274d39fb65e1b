"""The base of every model that is sent to another process or stored."""

from pydantic import BaseModel, ConfigDict


class Wire(BaseModel):
    """What crosses a process boundary. Fields from a newer release are kept and passed on."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)
