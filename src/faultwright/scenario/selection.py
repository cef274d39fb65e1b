"""Chooses which of the files on a command line are scenarios to run, and gives them their variables."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from faultwright.errors import FaultwrightError, UnknownName, WithDetails
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.template.template import Template
from faultwright.syntax.encoding import ScenarioError, decode, read_bytes
from faultwright.wording import listing, suggest

_INCLUDE = re.compile(r"^include *:(.*(?:\n[ \t#-].*)*)", re.MULTILINE)
_FILE_NAME = re.compile(r"""#.*|"([^"\n]+)"|'([^'\n]+)'|([^\s,\[\]]+)""")


@dataclass(frozen=True)
class Selection:
    variables: Mapping[str, str] = field(default_factory=dict)
    """Each goes to the scenarios that have it, and one of them must."""
    tags: Collection[str] = ()
    """A scenario needs one of them, if there are any."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    """An earlier run's variables. No scenario need have them."""


@dataclass(frozen=True)
class Selected:
    path: Path
    combinations: Sequence[OnDisk] = ()
    error: ScenarioError | None = None
    """Why the file could not be read as far as its combinations."""

    def attributed(self, error: ScenarioError) -> str:
        """An error in an included file may depend on the scenario, so it names that too."""
        return str(error) if error.file == str(self.path) else f"{error} (read for {self.path})"


@dataclass(frozen=True)
class _File:
    path: Path
    scenario: OnDisk | None
    template: Template | None
    error: ScenarioError | None

    @property
    def real_path(self) -> str:
        return os.path.realpath(self.path)

    @cached_property
    def includes(self) -> set[str]:
        """The real paths of its includes. A mistake in a file must not turn them into scenarios."""
        read = map(os.path.realpath, self.scenario.included if self.scenario else ())
        return {*read, *(_seemingly_included(self.real_path) if self.error else ())} - {self.real_path}


def select(
    paths: Sequence[Path], selection: Selection, note: Callable[[str], None] = lambda _: None
) -> list[Selected]:
    """Raises `FaultwrightError` if nothing is selected, or if no selected scenario has one of the variables.

    A file that cannot be read is always selected, since its tags are not known. `note` is told of what is
    left out although the user may expect it.
    """
    every, tags = [_read(path) for path in paths], selection.tags
    files = _not_included(every)
    for hidden, including in _included_scenarios(every, files, tags):
        note(f"{hidden} is not run by itself, because {including} includes it")
    chosen = [each for each in files if not (tags and each.template) or _may_have(each.template, tags)]
    known = {tag for each in files if each.template for tag in each.template.tags}
    if unused := [tag for tag in tags if tag not in known]:
        message = f"--tag: no scenario is tagged {listing(unused)}. {suggest(min(unused), known)}"
        if not chosen:
            raise FaultwrightError(message)
        if known.intersection(tags):
            note(message)
    templates = [each.template for each in chosen if each.template]
    declared = {name for template in templates for name in template.variables or ()}
    if templates and (unknown := [name for name in selection.variables if name not in declared]):
        unreadable = (str(each.error) for each in chosen if each.error)
        problem = UnknownName("variable", unknown[0], declared, "in the selected scenarios")
        raise WithDetails(*unreadable, f"--var: {problem}")
    return [_selected(each, {**selection.inherited, **selection.variables}) for each in chosen]


def _read(path: Path) -> _File:
    scenario = None
    try:
        scenario = OnDisk(path)
        return _File(path, scenario, scenario.template, None)
    except ScenarioError as error:
        return _File(path, scenario, None, error)


def _seemingly_included(path: str) -> set[str]:
    """The real paths that follow `include:` in a file that may not be YAML, and in those files in turn."""
    found, pending = set(), [Path(path)]
    while pending:
        with suppress(OSError, ScenarioError):
            if (file := pending.pop()).is_file() and (real := os.path.realpath(file)) not in found:
                found.add(real)
                for listed in _INCLUDE.findall(decode(read_bytes(file), real)):
                    pending += [file.parent / "".join(name) for name in _FILE_NAME.findall(listed)]
    return found


def _not_included(files: Sequence[_File]) -> list[_File]:
    """Only a file that stays can hide another, so the files of a cycle stay, and are refused."""
    included = {path for each in files for path in each.includes}
    hidden = {path for each in files if each.real_path not in included for path in each.includes}
    return [each for each in files if each.real_path not in hidden]


def _included_scenarios(
    every: Sequence[_File], kept: Sequence[_File], tags: Collection[str]
) -> Iterator[tuple[Path, Path]]:
    """Each file that would be selected and has phases or a sweep, with the file that includes it."""
    including = {path: each.path for each in reversed(kept) if each.template for path in each.includes}
    for path, file in {each.real_path: each for each in every}.items():
        if path in including and file.template and (not tags or _may_have(file.template, tags)):
            keys = file.template.body.root.value
            if isinstance(keys, dict) and keys.keys() & {"phases", "sweep"}:
                yield file.path, including[path]


def _may_have(template: Template, tags: Collection[str]) -> bool:
    return any(tag in tags for tag in template.tags) or (not template.tags and any(_near_misses(template)))


def _near_misses(template: Template) -> Iterator[str]:
    """Misspelt keys that were meant to bring tags. Such a file is selected, so that it is refused."""
    keys = template.body.root.value
    for key in keys if isinstance(keys, dict) else ():
        yield from get_close_matches(key[:80].casefold(), ("tags", "include"), cutoff=0.75)


def _selected(file: _File, variables: Mapping[str, str]) -> Selected:
    if not (file.scenario and file.template):
        return Selected(file.path, error=file.error)
    try:
        return Selected(file.path, file.scenario.given(file.template.declared(variables)).combinations())
    except ScenarioError as error:
        return Selected(file.path, error=error)
