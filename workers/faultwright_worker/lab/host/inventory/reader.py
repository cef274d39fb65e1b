"""Reads an inventory's file, and refuses one that has a mistake."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import Action, Inject
from faultwright.plugins.catalog import Catalog
from faultwright.syntax.fields import Model, Plain
from faultwright.syntax.located_errors import first_problem
from faultwright.syntax.toml_file import read_toml
from faultwright.wording import listing, suggest
from faultwright_worker.lab.host.inventory.braces import fill
from faultwright_worker.lab.host.inventory.rig import EXPORTER, LabRig, Variant, rig_values
from faultwright_worker.lab.host.inventory.sources import NOT_A_VARIABLE
from faultwright_worker.lab.host.inventory.tables import IMAGE_CACHE, FaultCommands, File, Provision, RigEntry
from faultwright_worker.lab.host.inventory.templates import RigTables, each_text, error_at
from faultwright_worker.lab.host.secret_variables import (
    is_variable,
    names_a_secret,
    secret_variables,
    values_of,
)

MOST_PERFORMED = 1000
"""The combinations of values of one fault that has `performs`."""


@dataclass(frozen=True)
class Inventory:
    host: str | None = None
    rigs: Mapping[str, LabRig] = field(default_factory=dict)
    secret_variables: tuple[str, ...] = ()
    image_cache: int = IMAGE_CACHE
    """How many bytes of images the host keeps."""

    @classmethod
    def load(cls, path: Path, catalog: Catalog) -> Self:
        try:
            return cls._of(path, read_toml(path), catalog)
        except RecursionError as error:
            raise error_at(path, (), "its tables are nested too deeply") from error

    @classmethod
    def _of(cls, path: Path, written: dict[str, Any], catalog: Catalog) -> Self:
        try:
            file = File.model_validate(written)
        except ValidationError as error:
            raise error_at(path, *first_problem(error)[:2]) from error
        if not (file.host or file.rigs):
            raise error_at(path, (), "it names no host and no rig. Add a [rigs.NAME] table")
        rigs, secrets = {}, set(filter(is_variable, secret_variables(written)))
        for name, own in file.rigs.items():
            tables = RigTables(path, name, own, _template_of(path, file, name))
            reader = _RigReader(tables, catalog)
            reader.check_keys()
            rigs[name] = reader.rig(merged := tables.merged())
            secrets.update(secret_variables(merged))
        _check_targets(path, rigs)
        return cls(file.host, rigs, tuple(sorted(secrets)), file.image_cache)

    def secrets(self) -> list[str]:
        return values_of(self.secret_variables)


def _template_of(path: Path, file: File, rig: str) -> Mapping[str, Any]:
    if (name := file.rigs[rig].get("template")) is None:
        return {}
    if not isinstance(name, str):
        raise error_at(path, ("rigs", rig, "template"), "it must be the name of one template, in quotes")
    if name not in file.templates:
        raise error_at(path, ("rigs", rig, "template"), str(UnknownName("template", name, file.templates)))
    if "template" in file.templates[name]:
        raise error_at(path, ("templates", name, "template"), "only a rig can have a template")
    return file.templates[name]


def _check_targets(path: Path, rigs: Mapping[str, LabRig]) -> None:
    owners: dict[str, str] = {}
    for rig in rigs.values():
        for address in rig.equipment:
            if (first := owners.setdefault(address, rig.name)) != rig.name:
                shared = rig.entry.template and rig.entry.template == rigs[first].entry.template
                way_out = "Give each its own" if shared else "Make them one rig: it may offer several tiers"
                problem = f"rigs {first!r} and {rig.name!r} have one target, {address}. {way_out}"
                raise error_at(path, ("rigs", rig.name), problem)


@dataclass(frozen=True)
class _RigReader:
    tables: RigTables
    catalog: Catalog

    def check_keys(self) -> None:
        """It comes first, since a misspelt key makes others look wrong or missing."""
        table, error_at = self.tables.written(), self.tables.error
        named = table.get("tiers")
        try:
            tiers = [self.catalog.tier(str(each)) for each in (named if isinstance(named, list) else ())]
        except Refusal as refusal:
            raise error_at(("tiers",), str(refusal)) from refusal
        setups = [tier.setup for tier in tiers or self.catalog.tiers.values()]
        for key in _unknown(table, RigEntry, *setups):
            if key == EXPORTER:
                if not (isinstance(table[key], str) and table[key].strip()):
                    raise error_at((key,), "it must be a URL or the path of a .toml file, in quotes")
                continue
            known = [
                EXPORTER,
                *RigEntry.model_fields,
                *(key for setup in setups for key in setup.model_fields),
            ]
            aliases = {alias: meant for setup in setups for alias, meant in setup.spellings.items()}
            whose = f" for {listing(tier.name for tier in tiers)}" if tiers else ""
            raise error_at(
                (key,), f"unknown key {key!r}{whose}. {suggest(key, known, aliases)}", names_key=True
            )
        faults = table.get("faults")
        for name, fault in faults.items() if isinstance(faults, dict) else ():
            for key in _unknown(fault, FaultCommands):
                hint = suggest(key, FaultCommands.model_fields)
                raise error_at(("faults", name, key), f"unknown key {key!r}. {hint}")
        for key in _unknown(table.get("provision"), Provision):
            hint = suggest(key, Provision.model_fields)
            raise error_at(("provision", key), f"unknown key {key!r}. {hint}")

    def rig(self, merged: Mapping[str, Any]) -> LabRig:
        name, folder = self.tables.name, self.tables.file.absolute().parent
        try:
            entry = RigEntry.model_validate(merged, context={"base": folder})
        except ValidationError as error:
            raise self.tables.error(*first_problem(error)[:2]) from error
        equipment = self._addresses(entry, folder) or (f"rig:{name}",)
        return LabRig(name, entry, folder, equipment, self._performs(entry))

    def _addresses(self, entry: RigEntry, folder: Path) -> tuple[str, ...]:
        """It also checks the settings of the rig's tiers."""
        settings, error_at = entry.model_extra or {}, self.tables.error
        tiers = [self.catalog.tier(tier) for tier in entry.tiers]
        for key in filter(names_a_secret, settings):
            if not (is_variable(settings[key]) or any(tier.setup.knows(key) for tier in tiers)):
                raise error_at((key,), NOT_A_VARIABLE)
        addresses = set()
        for tier in tiers:
            if own := {key: value for key, value in settings.items() if tier.setup.knows(key)}:
                try:
                    addresses.add(tier.equipment(tier.setup.model_validate(own, context={"base": folder})))
                except ValidationError as error:
                    # What is missing here may come from the scenario.
                    if any(each["type"] != "missing" for each in error.errors()):
                        raise error_at(*first_problem(error)[:2]) from error
        return tuple(sorted(filter(None, addresses)))

    def _performs(self, entry: RigEntry) -> dict[Variant, Action]:
        found: dict[Variant, Action] = {}
        performers: dict[tuple[str, str], Variant] = {}
        for variant, verb, raw in self._performed(entry):
            where = ("faults", variant.fault, "performs")
            try:
                found[variant] = performed = self.catalog.action(verb).model_validate(raw)
            except Refusal as refusal:
                raise self.tables.error(where, str(refusal)) from refusal
            except ValidationError as error:
                raise self.tables.error(*first_problem(error, (*where, verb))[:2]) from error
            if (twin := performers.setdefault((performed.verb, repr(performed)), variant)) != variant:
                way_out = "Name every parameter in it" if twin.fault == variant.fault else "Keep one"
                label = Inject.of(twin.fault, dict(twin.values)).label
                raise self.tables.error(where, f"{label!r} performs the same. {way_out}")
        return found

    def _performed(self, entry: RigEntry) -> Iterator[tuple[Variant, str, Any]]:
        """Each variant of each fault that has `performs`, with the verb and what the verb is given."""
        known = rig_values(self.tables.name, entry.model_extra or {})
        for name, fault in entry.faults.items():
            for verb, raw in (fault.performs or {}).items():
                if math.prod(map(len, fault.parameters.values())) > MOST_PERFORMED:
                    problem = f"with `performs`, the limit is {MOST_PERFORMED:,} combinations of values"
                    raise self.tables.error(("faults", name, "parameters"), problem)
                for chosen in product(*map(dict.fromkeys, fault.parameters.values())):
                    values = dict(zip(fault.parameters, chosen, strict=True))
                    yield Variant.of(name, values), verb, _with_values(raw, known | values) if values else raw


def _unknown(table: object, *models: type[Model]) -> Iterator[str]:
    for key in table if isinstance(table, dict) else ():
        if not (names_a_secret(key) or any(model.knows(key) for model in models)):
            yield key


def _with_values(raw: Any, values: Mapping[str, str]) -> Any:
    """A value that stands alone is read as in a scenario, so `to = "{volts}"` gives a number."""
    alone = {f"{{{name}}}": Plain(value) for name, value in values.items()}
    return each_text(raw, (), lambda _, text: alone[text] if text in alone else fill(text, values))
