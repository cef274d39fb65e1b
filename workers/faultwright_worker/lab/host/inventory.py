"""A lab host's inventory: its rigs, their addresses, and the commands that fault and restore them."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.builtin.host_actions import Action
from faultwright.plugins.catalog import Catalog
from faultwright.syntax.encoding import decode, read_bytes
from faultwright.syntax.fields import Duration, Model, problem_at
from faultwright.syntax.located_errors import Where, first_problem
from faultwright.syntax.plain_text import is_word
from faultwright.wording import listing, suggest
from faultwright_worker.lab.host.secret_variables import (
    is_variable,
    names_a_secret,
    secret_variables,
    values_of,
)


def _handle(name: str) -> str:
    if not (len(name) <= 100 and name[:1].isalnum() and is_word(name, also="._-")):
        raise ValueError(f"{name[:100]!r} cannot be a name. Use letters, digits, '.', '_' and '-'")
    return name


def _positive(seconds: float) -> float:
    if not seconds:
        raise ValueError("it must be more than 0")
    return seconds


Handle = Annotated[str, AfterValidator(_handle)]
Arguments = Annotated[list[Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]], Field(min_length=1)]


_NOT_A_VARIABLE = "it must be the name of an environment variable, and not the secret"


class _NamesSecrets(Model):
    """A table that takes any `_env` key. `Inventory.secret_variables` has their values."""

    @model_validator(mode="wrap")
    @classmethod
    def _without_secrets(cls, raw: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(raw, dict):
            return validate(raw)
        for key in filter(names_a_secret, raw):
            if not is_variable(raw[key]):
                raise problem_at(key, _NOT_A_VARIABLE)
        return validate({key: value for key, value in raw.items() if not names_a_secret(key)})


class FaultCommands(_NamesSecrets):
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


class RigEntry(Model):
    """Keys beyond these are settings for the rig's tiers, or name secrets."""

    model_config = ConfigDict(extra="allow")

    tiers: Annotated[list[str], Field(min_length=1)]
    tags: list[Handle] = []
    restore: Arguments | None = None
    health: Arguments | None = None
    faults: dict[Handle, FaultCommands] = {}
    command_timeout: Annotated[Duration, AfterValidator(_positive)] = 300
    ready_timeout: Duration = 600
    restore_within: Duration = 30


class _File(_NamesSecrets):
    host: Handle | None = None
    rigs: dict[Handle, RigEntry] = {}


@dataclass(frozen=True)
class LabRig:
    name: str
    entry: RigEntry
    folder: Path
    """The inventory's folder: where its commands run, and what its paths are relative to."""
    equipment: tuple[str, ...]
    performs: Mapping[str, Action]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.entry.model_extra or {}


_NO_RIG = RigEntry(tiers=["any"])


def rig_settings(rig: LabRig | None) -> RigEntry:
    """A run with no rig has no commands, and the default timeouts."""
    return rig.entry if rig else _NO_RIG


@dataclass(frozen=True)
class Inventory:
    host: str | None = None
    rigs: Mapping[str, LabRig] = field(default_factory=dict)
    secret_variables: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: Path, catalog: Catalog) -> Self:
        reader = _Reader(path, catalog)
        file = reader.file(tables := reader.tables())
        if not (file.host or file.rigs):
            raise reader.error((), "it names no host and no rig. Add a [rigs.NAME] table")
        rigs = {name: reader.rig(name, entry) for name, entry in file.rigs.items()}
        owners: dict[str, str] = {}
        for rig in rigs.values():
            for address in rig.equipment:
                if (first := owners.setdefault(address, rig.name)) != rig.name:
                    raise reader.error(
                        ("rigs", rig.name),
                        f"rigs {first!r} and {rig.name!r} have one target, {address}. "
                        "Make them one rig: it may offer several tiers",
                    )
        return cls(file.host, rigs, tuple(sorted(set(secret_variables(tables)))))

    def secrets(self) -> list[str]:
        return values_of(self.secret_variables)


@dataclass(frozen=True)
class _Reader:
    path: Path
    catalog: Catalog

    def error(self, where: Where, problem: str) -> FaultwrightError:
        place = ".".join(str(part) for part in where if isinstance(part, str))
        return FaultwrightError(f"{self.path}: {place + ': ' if place else ''}{problem}")

    def tables(self) -> dict[str, Any]:
        try:
            return tomllib.loads(decode(read_bytes(self.path), str(self.path)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise self.error((), f"not valid TOML: {error}") from error

    def file(self, tables: dict[str, Any]) -> _File:
        try:
            return _File.model_validate(tables)
        except ValidationError as error:
            raise self.error(*first_problem(error)[:2]) from error

    def rig(self, name: str, entry: RigEntry) -> LabRig:
        where, folder, settings = ("rigs", name), self.path.absolute().parent, entry.model_extra or {}
        try:
            tiers = [self.catalog.tier(tier) for tier in entry.tiers]
        except Refusal as refusal:
            raise self.error((*where, "tiers"), str(refusal)) from refusal
        for key, value in settings.items():
            if any(tier.setup.knows(key) for tier in tiers):
                continue
            if names_a_secret(key) and not is_variable(value):
                raise self.error((*where, key), _NOT_A_VARIABLE)
            if not names_a_secret(key):
                known = [*RigEntry.model_fields, *(key for tier in tiers for key in tier.setup.model_fields)]
                aliases = {alias: meant for tier in tiers for alias, meant in tier.setup.spellings.items()}
                hint = suggest(key, known, aliases)
                raise self.error(where, f"unknown key {key!r} for {listing(entry.tiers)}. {hint}")
        addresses = set()
        for tier in tiers:
            if own := {key: value for key, value in settings.items() if tier.setup.knows(key)}:
                try:
                    addresses.add(tier.equipment(tier.setup.model_validate(own, context={"base": folder})))
                except ValidationError as error:
                    # What is missing here may come from the scenario.
                    if any(each["type"] != "missing" for each in error.errors()):
                        raise self.error(*first_problem(error, where)[:2]) from error
        equipment = tuple(sorted(filter(None, addresses))) or (f"rig:{name}",)
        return LabRig(name, entry, folder, equipment, self._performs(where, entry))

    def _performs(self, rig: Where, entry: RigEntry) -> dict[str, Action]:
        found: dict[str, Action] = {}
        for name, fault in entry.faults.items():
            where = (*rig, "faults", name, "performs")
            for verb, raw in (fault.performs or {}).items():
                try:
                    performed = self.catalog.action(verb).model_validate(raw)
                except Refusal as refusal:
                    raise self.error(where, str(refusal)) from refusal
                except ValidationError as error:
                    raise self.error(*first_problem(error, (*where, verb))[:2]) from error
                if twin := next((other for other, same in found.items() if same == performed), None):
                    raise self.error(where, f"{twin!r} performs the same. Keep one")
                found[name] = performed
        return found
