"""Lays a rig's table over its template's, and replaces the braces whose values the inventory alone gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.errors import FaultwrightError, Refusal
from faultwright.syntax.located_errors import Where
from faultwright_worker.lab.host.inventory.braces import fill, names
from faultwright_worker.lab.host.inventory.rig import collect_values, image_values, rig_values
from faultwright_worker.lab.host.inventory.tables import RigEntry
from faultwright_worker.lab.host.secret_variables import names_a_secret

_NO_PARAMETERS = ". If a scenario gives the value, list it under the fault's `parameters`"
_NO_BUILD = (
    "{build} is not offered: a build's id is its submitter's free text, which no command is given. "
    "Use {sha256} or {image}"
)


@dataclass(frozen=True)
class RigTables:
    """What an inventory says of one rig. Each `where` starts inside the rig's table."""

    file: Path
    name: str
    own: Mapping[str, Any]
    template: Mapping[str, Any]

    def error(self, where: Where, problem: str, *, names_key: bool = False) -> FaultwrightError:
        """It names the table in which the key is written. `names_key` says that the problem names it."""
        if self._inherited(where):
            place, problem = ("templates", self.own["template"]), f"for rig {self.name!r}: {problem}"
        else:
            place = ("rigs", self.name)
        return error_at(self.file, (*place, *(where[:-1] if names_key else where)), problem)

    def written(self) -> dict[str, Any]:
        """With its braces."""
        return _overlay(self.template, self.own, ())

    def merged(self) -> dict[str, Any]:
        """Braces that a run replaces are only checked: in `collect`, `provision` and a fault's commands."""
        table = self.written()
        settings = {key: value for key, value in table.items() if key not in RigEntry.model_fields}
        settings = each_text(settings, (), lambda where, text: self._filled(where, text, {"rig": self.name}))
        known = rig_values(self.name, settings)

        def filled(where: Where, text: str) -> str:
            match where:
                case ("collect", *_):
                    self._fill(where, text, known | collect_values(Path(), Path()))
                case ("provision", "install" | "probe", *_):
                    if "build" in names([text]) - known.keys():
                        raise self.error(where, _NO_BUILD)
                    self._fill(where, text, known | image_values(Path(), ""))
                case ("provision", *_):
                    return self._fill(where, text, known)
                case ("faults", fault, str(key), *_) if not (key == "parameters" or names_a_secret(key)):
                    if not (parameters := table["faults"][fault].get("parameters")):
                        return self._filled(where, text, known, _NO_PARAMETERS)
                    if isinstance(parameters, dict):
                        self._fill(where, text, known | dict.fromkeys(parameters, ""))
                case _:
                    return self._filled(where, text, known)
            return text

        rest = {key: value for key, value in table.items() if key not in settings}
        return {**each_text(rest, (), filled), **settings}

    def _filled(self, where: Where, text: str, values: Mapping[str, str], hint: str = "") -> str:
        return self._fill(where, text, values, hint) if self._inherited(where) else text

    def _fill(self, where: Where, text: str, values: Mapping[str, str], hint: str = "") -> str:
        try:
            return fill(text, values)
        except Refusal as refusal:
            raise self.error(where, f"{refusal}{hint}") from refusal

    def _inherited(self, where: Where) -> bool:
        return _depth(self.template, where) > _depth(self.own, where)


def error_at(file: Path, where: Where, problem: str) -> FaultwrightError:
    place = ".".join(str(part) for part in where if isinstance(part, str))
    return FaultwrightError(f"{file}: {place + ': ' if place else ''}{problem}")


def each_text(value: Any, where: Where, change: Callable[[Where, str], str]) -> Any:
    """A copy of nested tables and lists, with every text but the keys changed."""
    if isinstance(value, dict):
        return {key: each_text(each, (*where, key), change) for key, each in value.items()}
    if isinstance(value, list):
        return [each_text(each, (*where, index), change) for index, each in enumerate(value)]
    return change(where, value) if isinstance(value, str) else value


def _overlay(template: Mapping[str, Any], own: Mapping[str, Any], where: Where) -> dict[str, Any]:
    """Tables merge key by key, but for `performs`, which is one verb.

    `false` drops a table, a list or `health_every`.
    """
    table = dict(template)
    for key, value in own.items():
        below = table.get(key)
        if value is False and (isinstance(below, dict | list) or (*where, key) == ("health_every",)):
            table.pop(key, None)
        elif isinstance(value, dict) and isinstance(below, dict) and (len(where), key) != (2, "performs"):
            table[key] = _overlay(below, value, (*where, key))
        else:
            table[key] = value
    return table


def _depth(table: Any, where: Where) -> int:
    """How many of the keys lead on in this table. Anything but a table is taken whole, so it has them all."""
    for depth, key in enumerate(where):
        if not isinstance(table, dict):
            break
        if key not in table:
            return depth
        table = table[key]
    return len(where)
