"""A scenario with the files that it names, as one value that can travel to a lab host."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from faultwright.errors import FaultwrightError, Refusal, UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.model import Scenario
from faultwright.scenario.named_files import MAX_FILE_BYTES, MAX_FILES, NamedFiles, find, suggest_file
from faultwright.scenario.planning.plan import Plan, compile_plan
from faultwright.scenario.template.combinations import Variables, naming
from faultwright.scenario.template.template import Template
from faultwright.syntax.encoding import ScenarioError, read_bytes
from faultwright.syntax.located_errors import Document
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip


@dataclass(frozen=True)
class Bundle:
    scenario: str
    """The scenario's own name among `files`. It names the others relative to its folder."""
    files: Mapping[str, bytes]
    label: str
    """What messages call the scenario."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The values that were chosen from outside the file: by `--var`, and as one combination of a matrix."""

    def __post_init__(self) -> None:
        if len(self.files) > MAX_FILES:
            raise FaultwrightError(f"{self.label}: more than the limit of {MAX_FILES:,} files")
        check_names(self.files)
        if self.scenario not in self.files:
            raise FaultwrightError(f"{self.label}: the scenario {self.scenario!r} is not among its files")

    def document(self) -> Document:
        """With its includes and variables. It is refused if the matrix still stands for several runs."""
        return self.template.document(self.variables)

    def combinations(self) -> list[Self]:
        """One bundle for each run that the scenario stands for. They share its files."""
        return [self._with(variables) for variables in self.template.combinations(self.variables)]

    def values(self) -> dict[str, str]:
        """The value of every variable: from `variables`, or else from the scenario."""
        return {name: str(value) for name, value in self.template.values(self.variables).items()}

    @cached_property
    def template(self) -> Template:
        """Private to Faultwright: the parsed scenario, before its variables are replaced."""
        document = Document.of(self.files[self.scenario], self.label)
        return Template.of(document, posixpath.basename(self.scenario), self._included, Scenario)

    def _included(self, name: str) -> bytes:
        if (data := self.files.get(str(self.locate(Path(), name)))) is None:
            raise _not_a_file(name)
        return data

    def _with(self, variables: Variables) -> Self:
        other = copy(self)  # A copy keeps the parsed scenario, and its names are not checked again.
        object.__setattr__(other, "variables", variables)
        return other

    def unpack(self, root: Path) -> None:
        for name, data in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)

    def locate(self, root: Path, name: str) -> Path:
        """Where `unpack(root)` puts what the scenario calls `name`. It is always under `root`."""
        inside = posixpath.normpath(posixpath.join(posixpath.dirname(self.scenario), name)).lstrip("/")
        if inside.split("/")[0] == "..":
            raise Refusal(f"{name!r} is outside the files that were sent. Name it relative to the scenario")
        if inside == "." or inside in self.files or any(f.startswith(inside + "/") for f in self.files):
            return root / inside
        others = [file for file in self.files if file != self.scenario]
        raise Refusal(
            f"{name!r} is not among the files that were sent. Send it as {inside!r}"
            + (f". {suggest_file(inside, others)}" if others else "")
        )


def _not_a_file(name: str) -> Refusal:
    return Refusal(f"{name!r} is a folder. Name the files to include")


def check_names(names: Collection[str]) -> None:
    """Refuse a name that could land outside a folder, or that no folder could hold."""
    for name in names:
        parts = name.split("/")
        if (
            {"", ".", ".."} & set(parts)
            or re.search("[\0\ud800-\udfff]", name)
            or len(os.fsencode(name)) > 2000
            or any(len(os.fsencode(part)) > 255 for part in parts)
        ):
            raise FaultwrightError(
                f"{clip(name, 200)!r} cannot name a file. Use a relative path with no '..', like rules/a.json"
            )
        if clash := next((str(each) for each in PurePosixPath(name).parents if str(each) in names), None):
            raise FaultwrightError(f"{clash!r} is sent both as a file and as a folder")


class OnDisk:
    """A scenario on this machine. It notes which files the scenario names, to bundle them."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        """With `data`, it is a scenario that is not written yet, as it would be at `path`."""
        self._label = str(path)
        self._data = read_bytes(path) if data is None else data
        # A scenario that is a symbolic link names its files relative to the link's target.
        self._path = path.resolve()
        self._named: set[str] = set()
        self._files = NamedFiles(self._path)
        self._contents: dict[str, bytes] = {}
        """By normalised path. Its combinations share this, so each file is read and held once."""
        self._own = Document.of(self._data, self._label)
        self.variables: Variables = {}
        """As in a `Bundle`."""
        self.included: list[Path] = []
        """The files that `template` has read, even if it then failed."""

    @cached_property
    def template(self) -> Template:
        return Template.of(self._own, self._path.name, self._include, Scenario)

    @property
    def document(self) -> Document:
        return self.template.document(self.variables)

    def given(self, variables: Variables) -> Self:
        """The same scenario with these variables. It notes its own files, and parses nothing again."""
        template, other = self.template, copy(self)
        other.template, other.variables = template, variables
        other._named, other._files = set(self._named), self._files.copy()
        return other

    def combinations(self) -> list[Self]:
        return [self.given(variables) for variables in self.template.combinations(self.variables)]

    def plan(
        self, catalog: Catalog, rig: Mapping[str, Any] | None = None, rig_base: Path | None = None
    ) -> Plan:
        """It refuses all that `bundle` would, so that `check` and `run` agree. `rig` is a rig's settings."""
        return self._plan(self.document, catalog, rig, rig_base)

    def for_service(self, catalog: Catalog) -> Bundle:
        """The bundle to submit, with the files of all its combinations.

        An unknown tier, verb or referee is let through: the service may have it.
        """
        self._files.for_request = True
        for variables in self.template.combinations(self.variables):
            with naming(variables):
                document = self.template.document(variables)
                try:
                    self._plan(document, catalog)
                except ScenarioError as error:
                    if not isinstance(error.__cause__, UnknownName):
                        raise
                    self._note_configs(document)
        return self.bundle()

    def bundle(self) -> Bundle:
        """The files keep their places relative to each other, under the deepest folder that holds all.

        Their names travel as text, so a byte that is not UTF-8 is spelt out.
        """
        names = self._names()
        files = {names[spot]: self._content(spot, file) for spot, file in sorted(self._files.sources.items())}
        scenario = names[str(self._path)]
        return Bundle(scenario, files | {scenario: self._data}, self._label, self.variables)

    def _plan(
        self,
        document: Document,
        catalog: Catalog,
        rig: Mapping[str, Any] | None = None,
        rig_base: Path | None = None,
    ) -> Plan:
        plan = compile_plan(
            document, catalog, self._locate, rig=rig, rig_base=rig_base, may_have_earlier_run=False
        )
        check_names(set(self._names().values()))
        return plan

    def _note_configs(self, document: Document) -> None:
        scenario = Scenario.of(document)
        of_arms = [name for arm in scenario.arms or () for name in arm.config or ()]
        for where, names in ((("config",), scenario.config), (("arms",), of_arms)):
            for config in (document.path(where, name) for name in names):
                # A config that is not here may be no path at all.
                with suppress(Refusal):
                    path = find(self._path.parent, config)
                    with document.at(where):
                        self._note(config, path)

    def _include(self, name: str) -> bytes:
        if (path := find(self._path.parent, name)).is_dir():
            raise _not_a_file(name)
        self.included.append(self._note(name, path))
        return self._content(os.path.normpath(path), path)

    def _content(self, spot: str, file: Path) -> bytes:
        if spot not in self._contents:
            self._contents[spot] = read_bytes(file, MAX_FILE_BYTES)
        return self._contents[spot]

    def _names(self) -> dict[str, str]:
        """What the bundle calls each file, by its normalised path."""
        folders = [str(self._path.parent)]
        for name in self._named:
            # A name such as ../../a/b.json passes through folders above the file's own.
            climbs = os.path.normpath(name).split("/").count("..")
            folders.append("/" if name.startswith("/") else os.path.normpath(folders[0] + "/.." * climbs))
        root = os.path.commonpath(folders)
        names = {
            spot: as_unicode(os.path.relpath(spot, root)) for spot in (*self._files.sources, str(self._path))
        }
        [(commonest, times)] = Counter(names.values()).most_common(1)
        if times > 1:
            raise ScenarioError(self._label, f"two files would be sent as {commonest}. Rename one of them")
        return names

    def _locate(self, name: str) -> Path:
        return self._note(name, find(self._path.parent, name))

    def _note(self, name: str, path: Path) -> Path:
        self._named.add(name)
        return self._files.add(name, path)
