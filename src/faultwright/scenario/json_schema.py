"""The JSON Schema of a scenario, with what the loaded verticals add.

It is for editors; `check` finds more.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.referee import Referee
from faultwright.scenario.expectations import Expect
from faultwright.scenario.json_schema_help import DESCRIPTIONS
from faultwright.scenario.model import MAX_ACTIONS, Anchors, ArmChoice, Phase, RefereeChoice, Scenario
from faultwright.scenario.sweep import Sweep
from faultwright.scenario.template.preamble import EXTENSION, VARIABLE_NAME
from faultwright.syntax.fields import NATIVE_FORMAT, Model

Json = dict[str, Any]

_MODEL = "x-model"
_NULL = {"type": "null"}
_DURATION = r"^ *(\d+(\.\d+)?|(\d+(\.\d+)? ?(ms|s|m|h|d) ?)+) *$"
_SWITCH = "^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"

_VARIABLE = r"\$\{.+\}"
_WITH_VARIABLE = {"type": "string", "pattern": _VARIABLE}
_TYPED = ("int", "float", "bool", "literal")
"""The kinds of pydantic's schemas that would refuse the text `${name}`."""


def _or_variable(schema: Json) -> Json:
    return {"anyOf": [schema, _WITH_VARIABLE]}


class _Generator(GenerateJsonSchema):
    """Accepts numbers and booleans for text, because an editor's YAML reader types what ours does not."""

    def __init__(self) -> None:
        super().__init__()
        self.models: dict[int, type[Any]] = {}

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        self.models[id(schema["cls"])] = schema["cls"]
        own = {key: value for key, value in super().model_schema(schema).items() if key != "title"}
        return {**own, _MODEL: id(schema["cls"])}

    def str_schema(self, schema: core_schema.StringSchema) -> Json:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> Json:
        return {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": _SWITCH}]}

    def generate_inner(self, schema: Any) -> Json:
        own = super().generate_inner(schema)
        if own.get("type") == ["string", "number"]:
            return {**own, "pattern": f"{_DURATION}|{_VARIABLE}"}
        return _or_variable(own) if schema["type"] in _TYPED else own

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> Json:
        """A vertical's own type may have no schema. Then anything is let through."""
        return {}


def scenario_schema(catalog: Catalog) -> Json:
    return _Builder(catalog).schema()


class _Builder:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._required: list[Json] = []
        """What a scenario must have, unless it includes a file that may have it."""
        roots: dict[type[Model], None] = dict.fromkeys(
            [
                Scenario,
                *(tier.setup for tier in catalog.tiers.values()),
                *catalog.actions.values(),
                *(referee.options for referee in catalog.referees.values()),
            ]
        )
        for model in roots:
            model.model_rebuild()
        generator = _Generator()
        _, definitions = generator.generate_definitions(
            [(model, "validation", model.__pydantic_core_schema__) for model in roots]
        )
        self._definitions: Json = {str(name): body for name, body in definitions.items()}
        self._names = {
            generator.models[body.pop(_MODEL)]: name
            for name, body in self._definitions.items()
            if _MODEL in body
        }

    def schema(self) -> Json:
        self._tiers()
        self._actions()
        self._swept_faults()
        self._referees()
        self._preamble()
        for model, name in self._names.items():
            for key, words in DESCRIPTIONS.get(model, {}).items():
                self._keys(model)[key]["description"] = words
            if issubclass(model, Model):
                self._definitions[name] = _as_written(model, self._definitions[name])
        root = self._definitions.pop(self._names[Scenario])
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "Faultwright scenario",
            **root,
            "$defs": dict(sorted(self._definitions.items())),
        }

    def _preamble(self) -> None:
        scenario = self._body(Scenario)
        scenario["patternProperties"] = {f"^{EXTENSION}": {"description": "Ignored: a place for anchors."}}
        self._keys(Scenario)["format"] = {"enum": list(get_args(Scenario.model_fields["format"].annotation))}
        for key in ("vars", "matrix"):
            self._keys(Scenario)[key]["propertyNames"] = {"pattern": f"^{VARIABLE_NAME}$"}
        self._required.append({"oneOf": [{"required": ["phases"]}, {"required": ["sweep"]}]})
        for key in scenario.pop("required"):
            self._required.append({"anyOf": [{"required": [name]} for name in _spelt(Scenario, key)]})
        scenario["allOf"].append({"if": {"required": ["include"]}, "else": {"allOf": self._required}})

    def _body(self, model: type[Any]) -> Json:
        body: Json = self._definitions[self._names[model]]
        return body

    def _keys(self, model: type[Any]) -> Json:
        keys: Json = self._body(model)["properties"]
        return keys

    def _ref(self, model: type[Any]) -> Json:
        return {"$ref": f"#/$defs/{self._names[model]}"}

    def _when(self, model: type[Model], key: str, value: Json, other: str, then: Json) -> None:
        """Where `key` fits `value`, `other` must fit `then`, however each is spelt."""
        cases = [{"required": [name], "properties": {name: value}} for name in _spelt(model, key)]
        rule = {"if": {"anyOf": cases}, "then": {"properties": dict.fromkeys(_spelt(model, other), then)}}
        self._body(model).setdefault("allOf", []).append(rule)

    def _tiers(self) -> None:
        tiers = self._catalog.tiers
        for model in (Scenario, Anchors):
            able = {name: tier for name, tier in tiers.items() if model is Scenario or tier.self_contained}
            self._keys(model)["substrate"] = _choice((name, tier.summary) for name, tier in able.items())
            for name, tier in able.items():
                self._when(model, "substrate", {"const": name}, "setup", _or_null(self._ref(tier.setup)))

    def _actions(self) -> None:
        verbs = {}
        for name, verb in self._catalog.actions.items():
            bare = not any(field.is_required() for field in verb.model_fields.values())
            parameters = _or_null(self._ref(verb)) if bare else self._ref(verb)
            verbs[name] = {**parameters, "description": _summary(verb)}
        wait = {**self._keys(Phase)["wait"], "description": DESCRIPTIONS[Phase]["wait"]}
        self._definitions["scenario.Action"] = _one_key({"wait": wait, **verbs})
        one = {"$ref": "#/$defs/scenario.Action"}
        several = {"type": "array", "items": one, "minItems": 1, "maxItems": MAX_ACTIONS}
        self._keys(Phase)["action"] = _or_null({"anyOf": [dict(one), several]})
        self._keys(Anchors)["fault"] = dict(one)

    def _swept_faults(self) -> None:
        given = {}
        for name, verb in self._catalog.verbs.items():
            if verb.knows("entity") or verb.sweepable():
                keys = {key: value for key, value in self._keys(verb).items() if key != "entity"}
                parameters = {"type": ["object", "null"], "properties": keys, "additionalProperties": False}
                given[name] = _with_spellings(verb, deepcopy(parameters))
        named = _choice((name, _summary(v)) for name, v in self._catalog.verbs.items() if v.sweepable())
        self._definitions["scenario.SweptFault"] = {"anyOf": [named, _one_key(given)]}
        fault = {"$ref": "#/$defs/scenario.SweptFault"}
        self._keys(Sweep)["faults"] = {"anyOf": [fault, {"type": "array", "items": fault, "minItems": 1}]}

    def _referees(self) -> None:
        referees = self._catalog.referees
        every_mode = sorted({mode for referee in referees.values() for mode in referee.modes})
        self._keys(RefereeChoice)["name"] = _choice(
            (name, f"Its modes: {', '.join(referee.modes)}") for name, referee in referees.items()
        )
        self._keys(ArmChoice)["options"] = _or_null(*(self._ref(each.options) for each in referees.values()))
        for model in (Scenario, ArmChoice):
            self._keys(model)["mode"] = _or_variable({"enum": [*every_mode, None]})
        needing: list[Json] = [{"properties": {"format": {"not": {"const": NATIVE_FORMAT}}}}]
        for name, referee in referees.items():
            options, exactly = _or_null(self._ref(referee.options)), {"const": name}
            chosen = {"anyOf": [exactly, {"type": "object", "properties": {"name": exactly}}]}
            self._when(RefereeChoice, "name", exactly, "options", options)
            self._when(ArmChoice, "referee", chosen, "options", options)
            for model in (Scenario, ArmChoice):
                self._when(model, "referee", chosen, "mode", _or_variable({"enum": [*referee.modes, None]}))
            needing += _needing_config(referee, chosen)
        self._required.append({"if": {"anyOf": needing}, "then": {"required": ["config"]}})
        of_referees = dict.fromkeys([*_spelt(Expect, "referee"), "arms"], _NULL)
        unjudged = {"items": {"properties": {"expect": {"properties": of_referees}}}}
        named_or_not_needed = [
            {"required": ["referee"]},
            {"required": ["arms"]},
            {"properties": {"format": {"const": "qa-scenario/1"}}},
            {"properties": {"format": {"const": NATIVE_FORMAT}, "sweep": _NULL, "phases": unjudged}},
        ]
        self._required.append({"anyOf": named_or_not_needed})


def _needing_config(referee: Referee[Any], chosen: Json) -> list[Json]:
    """Scenarios of this referee that surely need a config of their own, if it has any such."""
    free = [name for name, mode in referee.modes.items() if not mode.needs_config]
    if len(free) == len(referee.modes):
        return []
    may_be_free = _or_variable({"enum": free})
    needing = {"not": may_be_free}
    own_keys = {"anyOf": [{"required": ["config"]}, {"required": ["referee"]}]}
    may_do_without = {
        "if": {"type": "object"},
        "then": {"anyOf": [own_keys, {"required": ["mode"], "properties": {"mode": may_be_free}}]},
        "else": may_be_free,
    }
    arms = {"type": ["array", "object"], "items": may_do_without, "additionalProperties": may_do_without}
    required = ["referee", "mode"] if next(iter(referee.modes)) in free else ["referee"]
    return [{"required": required, "properties": {"referee": chosen, "mode": needing, "arms": {"not": arms}}}]


def _summary(verb: type[Model]) -> str:
    return (verb.__doc__ or "").strip().partition("\n")[0]


def _choice(described: Iterable[tuple[str, str]]) -> Json:
    choices = [{"const": name, "description": words} for name, words in described]
    return {"anyOf": [*choices, _WITH_VARIABLE]}


def _or_null(*schemas: Json) -> Json:
    return {"anyOf": [*schemas, _NULL]}


def _one_key(keys: Json) -> Json:
    exactly_one = {"minProperties": 1, "maxProperties": 1}
    known = {"properties": keys, "patternProperties": {_VARIABLE: {}}, "additionalProperties": False}
    return {"type": "object", **known, **exactly_one}


def _spelt(model: type[Model], key: str) -> list[str]:
    return [key, *(other for other, meant in model.spellings.items() if meant == key)]


def _with_spellings(model: type[Model], body: Json) -> Json:
    for other, key in model.spellings.items():
        if key not in body["properties"]:
            continue
        body["properties"][other] = {
            **body["properties"][key],
            "description": f"Another spelling of `{key}`.",
        }
        body.setdefault("dependentSchemas", {})[other] = {"not": {"required": [key]}}
        if key in body.get("required", ()):
            body["required"].remove(key)
            body.setdefault("allOf", []).append({"anyOf": [{"required": [n]} for n in _spelt(model, key)]})
    return body


def _as_written(model: type[Model], body: Json) -> Json:
    body = _with_spellings(model, body)
    if not model.shorthand:
        return body
    described = {"description": body.pop("description")} if "description" in body else {}
    bare = body["properties"][model.shorthand]
    return {**described, "if": {"type": "object"}, "then": body, "else": bare}
