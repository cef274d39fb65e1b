"""A sweep's scorecard as a grid: a row for each entity, and a column for each fault and arm."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from faultwright.records.events import Case, Score
from faultwright.records.run import Scorecard, tally
from faultwright.reports.html.excerpts import Excerpt, excerpt

_MOST_CELLS = 4000
_MOST_LISTED = 100
_SIGNS = {
    "caught": ("✓", "caught"),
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
    scores: dict[tuple[str, str | None], Score]
    differences: Excerpt[tuple[str, list[Cell]]]
    exceptions: Excerpt[Case]
    skipped: Excerpt[tuple[tuple[str | None, str], list[str]]]


def heat_map(card: Scorecard) -> HeatMap:
    faults = list(dict.fromkeys(case.fault for case in card.results))
    arms = list(dict.fromkeys(case.arm for case in card.results))
    columns: dict[tuple[str, str | None], list[Case]] = {(fault, arm): [] for fault in faults for arm in arms}
    entities_per_name = Counter(
        entity for entity, _ in {(case.entity, case.address) for case in card.results}
    )
    grid: dict[tuple[str, str], dict[tuple[str, str | None], Cell]] = defaultdict(dict)
    for case in card.results:
        name = f"{case.entity} ({case.address})" if entities_per_name[case.entity] > 1 else case.entity
        grid[name, case.entity][case.fault, case.arm] = _cell(case)
        columns[case.fault, case.arm].append(case)
    skips = {(skip.entity, skip.fault) for skip in card.skipped}
    rows, differences = [], []
    for (name, entity), found in grid.items():
        rows.append(Row(name, []))
        for fault in faults:
            empty = Cell("skipped" if (entity, fault) in skips else "unrun")
            cells = [found.get((fault, arm), empty) for arm in arms]
            rows[-1].cells.extend(cells)
            if len(set(cells)) > 1:
                differences.append((f"{fault} {name}", cells))
    reasons: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for skip in card.skipped:
        reasons[skip.fault, skip.reason.replace(repr(skip.entity), "it")].append(skip.entity)
    used = {cell for row in rows for cell in row.cells}
    explained = [case for case in card.results if case.false_alarms or case.result != "caught"]
    return HeatMap(
        faults=faults,
        arms=arms,
        rows=excerpt(rows, _MOST_CELLS // (len(columns) + 1), lambda row: min(map(_rank, row.cells))),
        legend=sorted(used, key=lambda cell: (cell.alarm, list(_SIGNS).index(cell.kind))),
        scores={column: tally(cases) for column, cases in columns.items()},
        differences=excerpt(differences, _MOST_LISTED),
        exceptions=excerpt(explained, _MOST_LISTED, lambda case: _rank(_cell(case))),
        skipped=excerpt(list(reasons.items()), _MOST_LISTED),
    )


def _cell(case: Case) -> Cell:
    kind = "known" if case.known and case.result == "missed" else case.result
    return Cell(kind if kind in _SIGNS else "incomplete", bool(case.false_alarms))


def _rank(cell: Cell) -> int:
    return 0 if cell.alarm else {"incomplete": 0, "missed": 1, "known": 2, "declined": 2}.get(cell.kind, 3)
