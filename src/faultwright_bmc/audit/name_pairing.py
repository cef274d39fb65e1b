"""Which declared subject `bmc-sensor-audit` takes each served sensor for, where their names differ."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from faultwright.vertical import Report
from faultwright_bmc.audit.entity_manager import Declared

_NOTE = re.compile(r"""matched to captured point ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") by """)


def paired(board: Sequence[Declared], report: Report) -> dict[str, tuple[str, ...]]:
    """A part's own name goes to its first rail without a word. Every other pairing has a note."""
    subjects_by_name: dict[str, list[str]] = defaultdict(list)
    for each in board:
        subjects_by_name[each.name].append(each.subject)
    subjects = {name: own[0] for name, own in subjects_by_name.items()}
    for finding in report.findings:
        if finding.kind == "matched_inexactly" and (note := _NOTE.match(finding.text)):
            subjects[ast.literal_eval(note[1])] = finding.subject
    # The rails of one template take its sensors in turn, so the loss of one moves all that follow.
    same_template = {subject: own for name, own in subjects_by_name.items() if "$" in name for subject in own}
    return {
        name: tuple(dict.fromkeys([subject, *same_template.get(subject, ())]))
        for name, subject in subjects.items()
        if name != subject
    }
