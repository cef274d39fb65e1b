"""Finds the ways in which a scenario could pass and prove nothing. It runs no referee and touches no rig."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.lint_rules import RULES, Severity, doubts
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.located_errors import Document
from faultwright.syntax.yaml_tree import Node, Place

_BACKSLASH_FIX = "Use single quotes, or double the backslash"
_REFUSALS = {
    "double-quoted-backslash": (r"not valid YAML: .*a backslash is special", _BACKSLASH_FIX),
    "syntax": (r"not valid YAML|is not valid UTF-|is not allowed in YAML", "Correct the YAML here"),
    "duplicate-key": (r"duplicate key|mean the same|two spellings of one thing", "Keep one"),
    "near-miss-key": (r"unknown key .*Did you mean", "Correct the key"),
    "unknown-key": (r"unknown key", "Remove the key"),
    "unknown-name": (r"\bno [\w ]+ named |matches no entity", "Use a name that exists"),
    "asserts-nothing": (
        r"asserts nothing|expects nothing|could never fail",
        "Say under 'expect' what the referee must report",
    ),
    "unjudged-arm": (r"would never be judged", "Expect something of the arm, or remove it"),
    "cannot-evaluate": (
        r"cannot be evaluated|tier cannot|needs an action that interrupts|baseline needs|before the baseline",
        "Remove it, or choose a mode, tier or action that has it",
    ),
    "too-few-captures": (r"'within' is \d+, and", "Take at least as many 'captures' as 'within' allows"),
    "invalid": ("", "Correct it: `run` refuses the file as it stands"),
}
"""An error of `check` gets the first rule whose pattern it matches, and that fix if it names none."""
_SENTENCE_END = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(\. )(?=[A-Z])""")
_DOUBLE_QUOTED = re.compile(r'(?:[&!]\S*\s+)*"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_DELIBERATE = '\\"/uU\n'


@dataclass(frozen=True, order=True)
class Remark:
    """One line of `lint`. One whose severity is `info` never changes the exit code."""

    file: str
    line: int
    column: int
    severity: Severity
    rule: str
    message: str
    fix: str

    def lines(self) -> tuple[str, str]:
        place = f"{self.file}:{self.line}:{self.column}"
        return f"{place}: {self.severity}: {self.message} [{self.rule}]", f"  fix: {self.fix}"

    def fails(self, *, strict: bool) -> bool:
        return self.severity == "error" or (strict and self.severity == "warning")


def rule_names(catalog: Catalog) -> set[str]:
    return {*_REFUSALS, *RULES, *(each.rule for vertical in catalog.verticals for each in vertical.cautions)}


def lint_file(path: Path, catalog: Catalog) -> list[Remark]:
    """Raises `ScenarioError` only if the path cannot be read."""
    try:
        on_disk = OnDisk(path)
    except ScenarioError as error:
        if isinstance(error.__cause__, OSError):
            raise
        return [_refused(error)]
    return lint(on_disk.document, catalog, lambda: on_disk.plan(catalog))


def lint(document: Document, catalog: Catalog, compile_it: Callable[[], Plan]) -> list[Remark]:
    """The remarks come in the file's order. A phase that repeats gets each rule's remark once."""
    remarks = list(_backslashes(document))
    try:
        plan = compile_it()
        for doubt in doubts(plan, catalog):
            line, column = document.place(doubt.where, key=True)
            severity = RULES.get(doubt.rule, "warning")
            remarks.append(
                Remark(document.file, line, column, severity, doubt.rule, doubt.message, doubt.fix)
            )
        dry_run(plan)
    except ScenarioError as error:
        remarks.append(_refused(error))
    return sorted({(each.line, each.column, each.rule): each for each in reversed(remarks)}.values())


def _refused(error: ScenarioError) -> Remark:
    message = error.problem
    rule, fix = next((rule, fix) for rule, (words, fix) in _REFUSALS.items() if re.search(words, message))
    if end := next((found for found in _SENTENCE_END.finditer(message) if found[1]), None):
        message, fix = message[: end.start()], message[end.end() :]
    return Remark(error.file, error.line or 1, error.column or 1, "error", rule, message, fix)


def _backslashes(document: Document) -> Iterator[Remark]:
    """Values that YAML accepts, and quietly turns into something else."""
    text = document.text
    if "\\" not in text:
        return
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for line, column in set(_scalars(document.root)):
        if not (scalar := _DOUBLE_QUOTED.match(text, starts[line - 1] + column - 1)):
            continue
        if escape := next((each for each in _ESCAPE.finditer(scalar[1]) if each[1] not in _DELIBERATE), None):
            message = f"inside double quotes, {escape[0]} is an escape and not the two characters as typed"
            yield Remark(
                document.file, line, column, "warning", "double-quoted-backslash", message, _BACKSLASH_FIX
            )


def _scalars(node: Node) -> Iterator[Place]:
    if node.key_place:
        yield node.key_place
    if isinstance(node.value, str):
        yield node.place
    else:
        for each in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from _scalars(each)
