"""A sweep's cases one by one: as a list, and as a grid of entities by fault and arm."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from faultwright.records.case_groups import by_case, entity_labels
from faultwright.records.events import Case, Score
from faultwright.records.run import Scorecard
from faultwright.reports.html.excerpts import Excerpt, excerpt
from faultwright.reports.scorecard import Said, said

_MOST_CELLS = 4000
_MOST_LISTED = 1000
_TABLE_ROWS, _TABLE_COLUMNS = 26, 12
_SIGNS = {
    "caught": ("✓", "caught"),
    "noticed": ("~", "noticed"),
    "missed": ("✗", "missed"),
    "known": ("(✗)", "known miss"),
    "declined": ("○", "declined"),
    "incomplete": ("?", "incomplete"),
    "skipped": ("/", "left out"),
    "unrun": ("·", "not run"),
}


@dataclass(frozen=True)
class Cell:
    kind: str
    alarm: bool = False

    @property
    def sign(self) -> str:
        return _SIGNS[self.kind][0] + ("!" if self.alarm else "")

    @property
    def words(self) -> str:
        return _SIGNS[self.kind][1] + (", with a false alarm" if self.alarm else "")


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]


@dataclass(frozen=True)
class HeatMap:
    """`arms` is `[None]` for a single referee."""

    faults: list[str]
    arms: list[str | None]
    rows: Excerpt[Row]
    legend: list[Cell]
    cases: Excerpt[tuple[str, Said]]
    """Each with its entity's name."""

    def tables(self) -> Iterator[tuple[list[str], list[Row]]]:
        """The grid in parts that fit a phone, each with its faults."""
        arms, shown = len(self.arms), self.rows.shown
        step = max(1, _TABLE_COLUMNS // arms)
        for top in range(0, len(shown), _TABLE_ROWS):
            for left in range(0, len(self.faults), step):
                columns = slice(left * arms, (left + step) * arms)
                rows = [Row(row.name, row.cells[columns]) for row in shown[top : top + _TABLE_ROWS]]
                yield self.faults[left : left + step], rows


def heat_map(card: Scorecard) -> HeatMap:
    faults = list(dict.fromkeys(case.fault for case in card.results))
    arms = list(dict.fromkeys(case.arm for case in card.results))
    labels = entity_labels(card.results)
    grid: dict[tuple[str, str | None], dict[tuple[str, str | None], Cell]] = defaultdict(dict)
    for case in card.results:
        grid[case.entity, case.address][case.fault, case.arm] = cell_of(case)
    skips = {(skip.entity, skip.fault) for skip in card.skipped}
    rows = []
    for (entity, address), found in grid.items():
        rows.append(Row(name := labels[entity, address], []))
        for fault in faults:
            empty = Cell("skipped" if {(entity, fault), (name, fault)} & skips else "unrun")
            rows[-1].cells.extend(found.get((fault, arm), empty) for arm in arms)
    used = {cell for row in rows for cell in row.cells}
    listed = [
        (labels[each.case.entity, each.case.address], each)
        for case in by_case(card.results)
        for each in said(case)
    ]
    most_rows = _MOST_CELLS // (len(faults) * len(arms) + 1)
    return HeatMap(
        faults=faults,
        arms=arms,
        rows=excerpt(rows, most_rows, lambda row: min(map(_rank, row.cells))),
        legend=sorted(used, key=lambda cell: (cell.alarm, list(_SIGNS).index(cell.kind))),
        cases=excerpt(listed, _MOST_LISTED, lambda entry: _rank(cell_of(entry[1].case))),
    )


def cell_of(case: Case) -> Cell:
    kind = "known" if case.known and case.result == "missed" else case.result
    return Cell(kind if kind in _SIGNS else "incomplete", bool(case.false_alarms))


def tone_of(score: Score) -> str:
    """The result that all of the cases have, or `mixed`. A false alarm spoils a clean sheet."""
    results = ("caught", "noticed", "missed", "declined", "incomplete")
    tone = next((result for result in results if getattr(score, result) == score.cases), "mixed")
    return "mixed" if tone == "caught" and score.false_alarms else tone


def _rank(cell: Cell) -> int:
    ranks = {"incomplete": 0, "missed": 1, "known": 2, "noticed": 2, "declined": 2}
    return 0 if cell.alarm else ranks.get(cell.kind, 3)
