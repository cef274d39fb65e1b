"""Finds the ways in which a scenario could pass and prove nothing. It runs no referee and touches no rig."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.lint_rules import RULES, Severity, doubts
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.selection import Selected
from faultwright.scenario.template.combinations import Variables, said_once
from faultwright.scenario.template.substitution import REFERENCE
from faultwright.scenario.template.template import Template
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.located_errors import Document
from faultwright.syntax.yaml_tree import Node, Place

_Spot = tuple[str, int, int, str]
"""A file, a line, a column and a rule."""

_UNREPLACED, _REPLACED_PHASES = "unreplaced-variable", "replaced-phases"
_OTHER_REFERENCE = re.compile(r"\$(\w+)|(?<!\$)\{\{? ?([\w-]+) ?\}\}?")
"""How a shell, an inventory or Jinja names a variable."""
_BACKSLASH_FIX = "Use single quotes, or double the backslash"
_REFUSALS = {
    "double-quoted-backslash": (r"not valid YAML: .*a backslash is special", _BACKSLASH_FIX),
    "syntax": (
        r"not valid YAML|which YAML keeps|is not valid UTF-|is not allowed in YAML",
        "Correct the YAML here",
    ),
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
_DOUBLE_QUOTED = re.compile(r'(?:[&!]\S*\s+)*"((?>[^"\\]|\\.)*+)"', re.DOTALL)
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
    return {
        _UNREPLACED,
        _REPLACED_PHASES,
        *_REFUSALS,
        *RULES,
        *(each.rule for vertical in catalog.verticals for each in vertical.cautions),
    }


def lint_selected(selected: Selected, catalog: Catalog) -> list[Remark]:
    """Of all its combinations. Raises `ScenarioError` only if the path cannot be read."""
    if error := selected.error:
        if isinstance(error.__cause__, OSError):
            raise error
        return [_refused(error)]
    template, total = selected.combinations[0].template, len(selected.combinations)
    found: dict[_Spot, list[tuple[Variables, Remark]]] = defaultdict(list)
    for scenario in selected.combinations:
        for remark in _once_each(_of_plan(partial(scenario.plan, catalog), catalog)):
            found[_spot(remark)].append((scenario.variables, remark))
    remarks = [
        replace(alike[0][1], message=said_once([(values, each.message) for values, each in alike], total))
        for alike in found.values()
    ]
    written = [remark for layer in template.layers for remark in _backslashes(layer.document)]
    return _once_each([*written, *_unreplaced(template), *_replaced_phases(template), *remarks])


def lint(document: Document, catalog: Catalog, compile_it: Callable[[], Plan]) -> list[Remark]:
    """For a document that has no includes and no variables."""
    return _once_each([*_backslashes(document), *_of_plan(compile_it, catalog)])


def _of_plan(compile_it: Callable[[], Plan], catalog: Catalog) -> list[Remark]:
    remarks = []
    try:
        plan = compile_it()
        for doubt in doubts(plan, catalog):
            file, place = plan.document.origin(doubt.where).file, plan.document.place(doubt.where, key=True)
            severity = RULES.get(doubt.rule, "warning")
            remarks.append(Remark(file, *place, severity, doubt.rule, doubt.message, doubt.fix))
        dry_run(plan)
    except ScenarioError as error:
        remarks.append(_refused(error))
    return remarks


def _once_each(remarks: Sequence[Remark]) -> list[Remark]:
    """In each file's order. A phase that repeats gets each rule's remark once."""
    return sorted({_spot(each): each for each in reversed(remarks)}.values())


def _spot(remark: Remark) -> _Spot:
    return remark.file, remark.line, remark.column, remark.rule


def _unreplaced(template: Template) -> Iterator[Remark]:
    """The first text that looks like a variable, and is kept as it is."""
    body, variables = template.body, template.variables
    if not isinstance(body.root.value, dict):
        return
    for key, node in body.root.value.items():
        remark = partial(Remark, body.origin((key,)).file)
        for text, place in _scalars(node):
            if variables is None and (found := REFERENCE.search(text)):
                message = f"{found[0]} stays as it is typed, because the scenario has no 'vars' or 'matrix'"
                fix = f"If {found[1]!r} is meant as a variable, add it to 'vars'"
                yield remark(*place, "info", _UNREPLACED, message, fix)
                return
            for found in _OTHER_REFERENCE.finditer(text):
                if (name := found[1] or found[2]) in (variables or ()):
                    message = f"{found[0]} stays as it is typed, though {name!r} is a variable"
                    yield remark(*place, "warning", _UNREPLACED, message, f"Write ${{{name}}}")
                    return


def _replaced_phases(template: Template) -> Iterator[Remark]:
    """Shared phases look like a preamble to the scenario's own, and are none."""
    for layer, later in pairwise(each for each in template.layers if "phases" in each.keys):
        yield Remark(
            later.document.file,
            *later.document.place(("phases",), key=True),
            "warning",
            _REPLACED_PHASES,
            f"these phases replace those of {layer.document.file}, which are not run",
            "Copy the ones that should run, or take them out of that file",
        )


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
    for line, column in {place for _, place in _scalars(document.root)}:
        if not (scalar := _DOUBLE_QUOTED.match(text, starts[line - 1] + column - 1)):
            continue
        if escape := next((each for each in _ESCAPE.finditer(scalar[1]) if each[1] not in _DELIBERATE), None):
            message = f"inside double quotes, {escape[0]} is an escape and not the two characters as typed"
            yield Remark(
                document.file, line, column, "warning", "double-quoted-backslash", message, _BACKSLASH_FIX
            )


def _scalars(node: Node) -> Iterator[tuple[str, Place]]:
    """The keys and the values below the node, or its own value."""
    if isinstance(node.value, str):
        yield node.value, node.place
    elif isinstance(node.value, list):
        for each in node.value:
            yield from _scalars(each)
    else:
        for key, each in node.value.items():
            yield key, each.key_place or each.place
            yield from _scalars(each)
