"""One rig of an inventory, with its template applied."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import Action
from faultwright.wording import clip, listing
from faultwright_worker.lab.host.inventory.braces import fill
from faultwright_worker.lab.host.inventory.tables import ROLES, FaultCommands, Provision, RigEntry
from faultwright_worker.lab.host.secret_variables import names_a_secret

EXPORTER = "exporter"
"""A setting that any rig may have, whatever its tiers."""


class Variant(NamedTuple):
    """A fault, with a value for each of its parameters."""

    fault: str
    values: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, fault: str, values: Mapping[str, str]) -> Self:
        return cls(fault, tuple(sorted(values.items())))


@dataclass(frozen=True)
class LabRig:
    name: str
    entry: RigEntry
    folder: Path
    """The inventory's folder: where its commands run, and what its paths are relative to."""
    equipment: tuple[str, ...]
    performs: Mapping[Variant, Action]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.entry.model_extra or {}

    @property
    def exporter(self) -> Path | str | None:
        """The URL of one that is running, or the file that describes one."""
        if not isinstance(written := self.settings.get(EXPORTER), str):
            return None
        return written if "://" in written else self.folder / written

    def fault(self, name: str, values: Mapping[str, str]) -> FaultCommands:
        """With these values in its commands. Raises `Refusal` unless the inventory lists each of them."""
        if (fault := self.entry.faults.get(name)) is None:
            raise UnknownName("fault", name, self.entry.faults, f"on rig {self.name!r}")
        of_fault = f"the fault {name!r} of rig {self.name!r}"
        for key in values:
            if key not in fault.parameters:
                raise UnknownName("parameter", key, fault.parameters, f"in {of_fault}")
        for key, listed in fault.parameters.items():
            if values.get(key) not in listed:
                wrong = (
                    f"cannot take {clip(values[key], 80)!r} for" if key in values else "needs, under `with`,"
                )
                raise Refusal(
                    f"{of_fault} {wrong} {key!r}. The inventory lists: {listing(map(repr, listed))}"
                )
        if not fault.parameters:
            return fault
        known = {**rig_values(self.name, self.settings), **values}
        commands = {
            role: [fill(each, known) for each in getattr(fault, role) or ()] or None for role in ROLES
        }
        return fault.model_copy(update=commands)

    def collect(self, name: str, out: Path) -> list[str]:
        """The arguments of a `collect` command that is to leave its files in `out`."""
        known = rig_values(self.name, self.settings) | collect_values(self.folder, out)
        return [fill(each, known) for each in self.entry.collect[name]]

    def provision(self, image: Path, sha256: str) -> Provision:
        """With the commands that install this file, and that probe for it."""
        if (provision := self.entry.provision) is None:
            raise Refusal(f"rig {self.name!r} cannot install an image. Give it `provision` in the inventory")
        known = rig_values(self.name, self.settings) | image_values(image.absolute(), strict_digest(sha256))
        commands = {
            role: [fill(each, known) for each in getattr(provision, role) or ()] or None
            for role in ("install", "probe")
        }
        return provision.model_copy(update=commands)


def rig_values(name: str, settings: Mapping[str, Any]) -> dict[str, str]:
    """What braces stand for in any of a rig's commands: its name, and the plain settings of its tiers."""
    plain = {
        key: str(value)
        for key, value in settings.items()
        if type(value) in (str, int) and not names_a_secret(key) and key not in RigEntry.model_fields
    }
    return plain | {"rig": name}


def collect_values(folder: Path, out: Path) -> dict[str, str]:
    return {"here": str(folder), "out": str(out)}


def image_values(image: Path, sha256: str) -> dict[str, str]:
    return {"image": str(image), "sha256": sha256}


def strict_digest(sha256: str) -> str:
    """A submitter's digest reaches commands and file names, so the lab host checks it for itself."""
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Refusal(f"the image's sha256 must be 64 lower-case hex digits, not {clip(sha256, 80)!r}")
    return sha256


_NO_RIG = RigEntry(tiers=["any"])


def rig_settings(rig: LabRig | None) -> RigEntry:
    """A run with no rig has no commands, and the default timeouts."""
    return rig.entry if rig else _NO_RIG
