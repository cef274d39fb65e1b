"""Reads rule files as users have them: plain ones, `PrometheusRule` manifests, and folders of either."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from faultwright.vertical import Model, Refusal, YamlDocument, load_yaml, problem_at

MOST_RULES = 5000
_SUFFIXES = (".yml", ".yaml", ".rules", ".json")
_LARGE = 256 << 10
_GROUPS_KEY = re.compile(rb'groups"?[ \t]*:')
_NOTHING = ("", "~", "null")

Where = tuple[str | int, ...]
_Texts = Annotated[dict[str, str], BeforeValidator(lambda raw: {} if raw in _NOTHING else raw)]
_Items = Annotated[list[Any], BeforeValidator(lambda raw: [] if raw in _NOTHING else raw)]


class _RuleKeys(Model):
    """promtool checks the values, so they stay text."""

    alert: str | None = None
    record: str | None = None
    expr: str
    pending: str | None = Field(None, alias="for")
    keep_firing_for: str | None = None
    labels: _Texts = {}
    annotations: _Texts = {}

    @model_validator(mode="after")
    def _one_sort(self) -> Self:
        if bool(self.alert) == bool(self.record):
            raise problem_at("alert", "a rule needs either 'alert' or 'record'")
        return self


class _GroupKeys(Model):
    name: str
    interval: str | None = None
    query_offset: str | None = None
    limit: int | None = None
    labels: _Texts = {}
    rules: _Items = []
    partial_response_strategy: str | None = Field(None, exclude=True)
    """Thanos's. The operator takes it out for Prometheus."""


class _FileKeys(Model):
    groups: _Items = []


@dataclass(frozen=True, eq=False)
class Group:
    keys: Mapping[str, Any]
    """As they were written, less the rules."""
    place: str
    document: int
    """Prometheus loads each file, and each manifest, apart from the others."""


@dataclass(frozen=True, eq=False)
class Rule:
    number: int
    keys: Mapping[str, Any]
    place: str
    group: Group

    @property
    def is_alert(self) -> bool:
        return "alert" in self.keys

    @property
    def name(self) -> str:
        return str(self.keys.get("alert") or self.keys["record"])

    @property
    def expr(self) -> str:
        return str(self.keys["expr"])

    @property
    def labels(self) -> Mapping[str, str]:
        return {**self.group.keys.get("labels", {}), **self.keys.get("labels", {})}

    @cached_property
    def fixed_labels(self) -> Mapping[str, str]:
        """Those that every series which it writes has. An alert's other labels are templates."""
        plain = {name: text for name, text in self.labels.items() if text and "{{" not in text}
        return plain | {"alertname": self.name} if self.is_alert else plain


def rule_files(configs: Sequence[str]) -> list[Path]:
    files: list[Path] = []
    for path in map(Path, configs):
        inside = (each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file())
        shown = (each for each in inside if not any(p.startswith(".") for p in each.relative_to(path).parts))
        files += sorted(filter(_may_hold_rules, shown)) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _may_hold_rules(file: Path) -> bool:
    """A folder of manifests may also have dashboards, which are too large to be read as YAML."""
    return file.stat().st_size < _LARGE or bool(_GROUPS_KEY.search(file.read_bytes()))


def read_rules(configs: Sequence[str]) -> dict[Group, list[Rule]]:
    """Raises `Refusal`, with the place, for a file that Prometheus could not load."""
    groups: dict[Group, list[Rule]] = {}
    numbers = count()
    holders = (each for path in rule_files(configs) for each in _holders(path, named=str(path) in configs))
    for number, (document, where, holder) in enumerate(holders):
        for index, raw in enumerate(document.validate(_FileKeys, holder, where).groups):
            at = (*where, "groups", index)
            written = document.validate(_GroupKeys, raw, at)
            group = Group(
                written.model_dump(exclude_defaults=True, exclude={"rules"}), document.place(*at), number
            )
            groups[group] = []
            for position, each in enumerate(written.rules):
                keys = document.validate(_RuleKeys, each, (*at, "rules", position))
                place = document.place(*at, "rules", position)
                rule = Rule(
                    next(numbers), keys.model_dump(exclude_defaults=True, by_alias=True), place, group
                )
                if rule.number == MOST_RULES:
                    raise Refusal(f"{place}: there are more than the limit of {MOST_RULES:,} rules")
                groups[group].append(rule)
    if not any(each.is_alert for rules in groups.values() for each in rules):
        raise Refusal(f"{', '.join(configs)}: there is no alerting rule, so there is nothing to grade")
    return groups


def _holders(path: Path, *, named: bool) -> Iterator[tuple[YamlDocument, Where, Any]]:
    """Each mapping of the file that should have `groups`. In a folder, other Prometheus files are skipped."""
    for position, document in enumerate(load_yaml(path)):
        if (data := document.data()) in _NOTHING:  # As a mixin with no alerts is rendered.
            continue
        if isinstance(data, dict) and "kind" in data:
            yield from ((document, *each) for each in _specs(data, ()))
        elif isinstance(data, dict) and data.keys() & {"rule_files", "scrape_configs", "global"}:
            if named:
                what = "a test of rules" if "tests" in data else "Prometheus's own config"
                raise Refusal(f"{document.place()}: this is {what}. Give the files that its rule_files names")
        elif position:
            raise Refusal(
                f"{document.place()}: Prometheus reads only the first document of a rule file, so these "
                "rules would never be loaded. Move them to a file of their own"
            )
        else:
            yield document, (), data


def _specs(manifest: Any, where: Where) -> Iterator[tuple[Where, Any]]:
    if not isinstance(manifest, dict):
        return
    if manifest.get("kind") == "PrometheusRule":
        yield (*where, "spec"), manifest.get("spec", {})
    elif isinstance(items := manifest.get("items"), list):
        for index, item in enumerate(items):
            yield from _specs(item, (*where, "items", index))
