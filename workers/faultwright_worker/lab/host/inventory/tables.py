"""The tables of an inventory, and what each of their keys may hold."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from faultwright.syntax.fields import Duration, Model, problem_at
from faultwright.syntax.plain_text import is_word
from faultwright_worker.lab.host.inventory import braces
from faultwright_worker.lab.host.inventory.sizes import Size
from faultwright_worker.lab.host.inventory.sources import NOT_A_VARIABLE, Source
from faultwright_worker.lab.host.secret_variables import is_variable, names_a_secret


def _handle(name: str) -> str:
    if not (len(name) <= 100 and name[:1].isalnum() and is_word(name, also="._-")):
        raise ValueError(f"{name[:100]!r} cannot be a name. Use letters, digits, '.', '_' and '-'")
    return name


def _positive(amount: float) -> float:
    if not amount:
        raise ValueError("it must be more than 0")
    return amount


def _parameter(name: str) -> str:
    if name == "rig":
        raise ValueError("{rig} is the rig's name. Give the parameter another")
    if not re.fullmatch(braces.NAME, name):
        raise ValueError(
            f"{name[:100]!r} cannot be a parameter. Start with a letter, and use no '.' or space"
        )
    return name


def _as_text(value: object) -> object:
    """A decimal number is refused, because `1.10` would become `1.1`."""
    return str(value) if type(value) is int else value


Handle = Annotated[str, AfterValidator(_handle)]
_Argument = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Arguments = Annotated[list[_Argument], Field(min_length=1)]
_Values = Annotated[list[Annotated[_Argument, BeforeValidator(_as_text)]], Field(min_length=1)]
_Timeout = Annotated[Duration, AfterValidator(_positive)]

ROLES = ("inject", "probe", "undo", "mark")
"""A fault's commands."""

IMAGE_CACHE = 20 * 2**30


class _NamesSecrets(Model):
    """A table that takes any `_env` key. `Inventory.secret_variables` has their values."""

    @model_validator(mode="wrap")
    @classmethod
    def _without_secrets(cls, raw: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(raw, dict):
            return validate(raw)
        for key in filter(names_a_secret, raw):
            if not is_variable(raw[key]):
                raise problem_at(key, NOT_A_VARIABLE)
        return validate({key: value for key, value in raw.items() if not names_a_secret(key)})


class FaultCommands(_NamesSecrets):
    """With `parameters`, the braces in its commands and in `performs` are still to be replaced."""

    parameters: dict[Annotated[str, AfterValidator(_parameter)], _Values] = {}
    inject: Arguments
    probe: Arguments | None = None
    undo: Arguments | None = None
    mark: Arguments | None = None
    settle: Duration = 0
    wears_off: bool = False
    performs: Annotated[dict[str, Any], Field(min_length=1, max_length=1)] | None = None

    @model_validator(mode="after")
    def _mark_is_read(self) -> Self:
        if self.mark and not self.probe:
            raise ValueError("a `mark` needs a `probe` that compares with it")
        return self


class Provision(_NamesSecrets):
    """How a rig is given an image. The braces in its commands are still to be replaced."""

    sources: list[Source] = []
    install: Arguments
    probe: Arguments | None = None
    timeout: _Timeout = 1800
    settle: Duration = 10
    max_size: Annotated[Size, AfterValidator(_positive)] = 4 * 2**30
    fetch_timeout: _Timeout = 1800
    stall_timeout: _Timeout = 60

    @model_validator(mode="after")
    def _commands_name_the_image(self) -> Self:
        """Otherwise a run could pass on another image than its own."""
        if "image" not in braces.names(self.install):
            raise problem_at("install", "it needs {image}, the file that it is to install")
        if self.probe and not braces.names(self.probe) & {"image", "sha256"}:
            raise problem_at("probe", "it needs {sha256} or {image}, to tell one image from another")
        return self


class RigEntry(Model):
    """Keys beyond these are settings for the rig's tiers, or name secrets."""

    model_config = ConfigDict(extra="allow")

    template: str | None = None
    tiers: Annotated[list[str], Field(min_length=1)]
    tags: list[Handle] = []
    restore: Arguments | None = None
    health: Arguments | None = None
    health_every: _Timeout | None = None
    provision: Provision | None = None
    faults: dict[Handle, FaultCommands] = {}
    collect: Annotated[dict[Handle, Arguments], Field(max_length=16)] = {}
    """Their braces are still to be replaced."""
    collect_timeout: _Timeout | None = None
    command_timeout: _Timeout = 300
    ready_timeout: Duration = 600
    restore_within: Duration = 30

    @model_validator(mode="after")
    def _has_a_check_to_repeat(self) -> Self:
        if self.health_every and not self.health:
            raise problem_at("health_every", "it needs `health`, the command that checks the rig")
        return self

    @property
    def collecting_time(self) -> float:
        return self.collect_timeout or min(self.command_timeout, 60)


class File(_NamesSecrets):
    host: Handle | None = None
    image_cache: Size = IMAGE_CACHE
    templates: dict[Handle, dict[str, Any]] = {}
    rigs: dict[Handle, dict[str, Any]] = {}
