"""Matches a BMC's sensor names to the subjects in `bmc-sensor-audit`'s findings, where they differ."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from faultwright.vertical import Report
from faultwright_bmc.audit.entity_manager import Declared

_NOTE = re.compile(r"""matched to captured point ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") by """)


def paired(board: Sequence[Declared], report: Report) -> dict[str, tuple[str, ...]]:
    """For each sensor that findings call something else, the subjects that may stand for it.

    The referee matches a part's own name to the part's first rail, and does not report that. It reports
    every other match in a `matched_inexactly` note.
    """
    subjects_by_name: dict[str, list[str]] = defaultdict(list)
    for each in board:
        subjects_by_name[each.name].append(each.subject)
    subjects = {name: own[0] for name, own in subjects_by_name.items()}
    for finding in report.findings:
        if finding.kind == "matched_inexactly" and (note := _NOTE.match(finding.text)):
            subjects[ast.literal_eval(note[1])] = finding.subject
    # The referee assigns sensors to a template's rails in order, so removing one shifts all later ones.
    same_template = {subject: own for name, own in subjects_by_name.items() if "$" in name for subject in own}
    return {
        name: tuple(dict.fromkeys([subject, *same_template.get(subject, ())]))
        for name, subject in subjects.items()
        if name != subject
    }
