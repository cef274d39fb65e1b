"""Lints one file in this process, as `faultwright lint` does."""

from faultwright.scenario.lint import lint_selected
from faultwright.scenario.selection import Selection, select


def lint_file(path, catalog):
    [selected] = select([path], Selection())
    return lint_selected(selected, catalog)
