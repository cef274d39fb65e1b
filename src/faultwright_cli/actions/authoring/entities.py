"""What `entities` does: it reads a substrate once, and lists what a scenario can name there."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.errors import FaultwrightError
from faultwright.plugins.authoring import SubstrateRequest
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Entity, Tier
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.selection import Selection, select
from faultwright.scenario.template.combinations import Variables, describe_all, naming
from faultwright.syntax.fields import Model
from faultwright.wording import clip, show_number
from faultwright_cli.actions.authoring.drafting.substrate import choose_substrate
from faultwright_cli.actions.authoring.rigs import Lab
from faultwright_cli.actions.authoring.session import fault_for, opened, redactor_for
from faultwright_cli.output import terminal
from faultwright_worker.lab.host.inventory import LabRig


@dataclass(frozen=True)
class Source:
    tier: Tier[Any]
    setup: Model
    configs: Sequence[Path] = ()
    rig: LabRig | None = None
    rigs_that_fit: int = 0


@dataclass(frozen=True)
class Row:
    entity: Entity
    ambiguous: bool
    verbs: list[str]


def from_flags(catalog: Catalog, request: SubstrateRequest) -> Source:
    chosen = choose_substrate(catalog, request)
    return Source(chosen.tier, chosen.valid_setup())


def from_scenario(
    catalog: Catalog, path: Path, selection: Selection, lab: Path | None, rig: str | None
) -> list[tuple[Source, list[Variables]]]:
    """Each substrate that the scenario's combinations use, with those that use it."""
    [selected] = select([path], selection)
    if selected.error:
        raise selected.error
    inventory = Lab.load(lab, catalog, rig) if lab else None
    found: list[tuple[Source, list[Variables]]] = []
    for scenario in selected.combinations:
        with naming(scenario.variables):
            source = _source(path, scenario, scenario.plan(catalog), inventory, rig)
        if (users := next((users for each, users in found if each == source), None)) is None:
            found.append((source, users := []))
        users.append(scenario.variables)
    return found


def _source(path: Path, scenario: OnDisk, plan: Plan, lab: Lab | None, rig: str | None) -> Source:
    if not (rig or plan.scenario.rig):
        return Source(plan.tier, plan.setup, plan.paths)
    if not lab:
        wanted = f"rig {rig!r}" if rig else plan.scenario.rig
        raise FaultwrightError(f"{path} runs on {wanted}. Give --lab FILE, the inventory that has it")
    rigs = lab.rigs_for(plan)
    return Source(plan.tier, lab.plan_on(rigs[0], scenario).setup, plan.paths, rigs[0], len(rigs))


def show_each(catalog: Catalog, sources: Sequence[tuple[Source, list[Variables]]], *, as_json: bool) -> None:
    for source, combinations in sources:
        if source.rig and source.rigs_that_fit > 1:
            first = f"the first of {source.rigs_that_fit} that fit"
            terminal.err(f"This is rig {source.rig.name!r}, {first}. --rig names another.")
        show(read_rows(catalog, source), source, combinations if sources[1:] else (), as_json=as_json)


def read_rows(catalog: Catalog, source: Source) -> list[Row]:
    tier = source.tier
    if not tier.session.enumerable:
        raise FaultwrightError(f"the {tier.name} tier cannot list its entities. It is only asked by name")
    verbs = [
        each for each in dict.fromkeys(catalog.verbs.values()) if each.sweepable() and tier.accepts(each)
    ]
    performed: dict[str, list[str]] = {}
    for action in source.rig.performs.values() if source.rig and tier.wired else ():
        for name in action.targets():
            performed.setdefault(name, []).append(action.verb)
    with opened(tier, source.setup, source.configs) as session:
        entities = session.entities()
        names = Counter(each.name for each in entities)
        rows = []
        for entity in entities:
            own = [verb.verb for verb in verbs if fault_for(session, verb, entity)]
            wired = [verb for name in (entity.name, entity.address) for verb in performed.get(name or "", ())]
            rows.append(Row(entity, names[entity.name] > 1, list(dict.fromkeys([*own, *wired]))))
        return rows


def show(rows: Sequence[Row], source: Source, combinations: Sequence[Variables], *, as_json: bool) -> None:
    """`combinations` are given if others of the matrix have another substrate."""
    redact = redactor_for(source.setup).text
    which = {"combinations": combinations} if combinations else {}
    if which and not as_json:
        terminal.out(f"With {describe_all(combinations)}:")
    if as_json:
        terminal.out(*(redact(json.dumps(_document(row) | which)) for row in rows))
    elif rows:
        heading = ("NAME", "KIND", "STATE", "VALUE", "LOW", "HIGH", "VERBS", "OTHER NAMES")
        terminal.table([heading, *([redact(cell) for cell in _cells(row)] for row in rows)])
    if not rows:
        terminal.err("No entities.")
    elif shared := [] if as_json else [row.entity.name for row in rows if row.ambiguous]:
        terminal.err(
            f"Several entities share a name, such as {shared[0]!r}. Write the address of such a one."
        )


def _document(row: Row) -> dict[str, Any]:
    entity = row.entity
    # JSON has no NaN and no Infinity, so they become text.
    value, low, high = json.loads(json.dumps([entity.value, entity.low, entity.high]), parse_constant=str)
    return {
        "name": entity.name,
        "kind": entity.kind,
        "part": entity.part,
        "state": entity.presence,
        "value": value,
        "low": low,
        "high": high,
        "aliases": entity.aliases,
        "address": entity.address,
        "ambiguous": row.ambiguous,
        "verbs": row.verbs,
    }


def _cells(row: Row) -> list[str]:
    entity = row.entity
    address = [entity.address] if row.ambiguous and entity.address else []
    return [
        entity.name,
        entity.kind or "-",
        entity.presence,
        *map(_value, (entity.value, entity.low, entity.high)),
        ",".join(row.verbs) or "-",
        ", ".join([*address, *entity.aliases]),
    ]


def _value(value: object) -> str:
    if isinstance(value, float):
        return show_number(value, 10)
    return "-" if value is None else clip(json.dumps(value, ensure_ascii=False), 30)
