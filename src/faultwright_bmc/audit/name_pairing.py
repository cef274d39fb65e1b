"""Matches a BMC's sensor names to the subjects in `bmc-sensor-audit`'s findings, where they differ."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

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


def sharing_a_template(
    board: Sequence[Declared], pairs: Mapping[str, Sequence[str]], served: Sequence[str]
) -> list[list[str]]:
    """For each template that is declared for several rails or parts, its sensors in the referee's order.

    The referee pins the loss of any of them on the last, so only that one is named when it is removed.
    """
    times = Counter(each.name for each in board)
    shared = {
        each.subject: (position, each.name)
        for position, each in enumerate(board)
        if "$" in each.name and times[each.name] > 1
    }
    places = {name: shared[subject] for name in served if (subject := pairs.get(name, [name])[0]) in shared}
    sensors: dict[str, list[str]] = defaultdict(list)
    for name in sorted(places, key=places.__getitem__):
        sensors[places[name][1]].append(name)
    return list(sensors.values())
