"""Measures finished runs when they are first asked for. It makes no difference which release stored them."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from sqlalchemy import Connection

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.history.measures import Measured, Measures, measure
from faultwright.protocol.stored import Manifest
from faultwright.records.run import fold
from faultwright.records.wire import updated
from faultwright.service.runs import Runs
from faultwright.store import runs
from faultwright.store.history import finding, measures
from faultwright.store.runs import RunRow
from faultwright.syntax.located_errors import Document
from faultwright.system.evidence import digest_of

_AT_ONCE = 200


@dataclass
class Measurer:
    """For one request."""

    runs: Runs
    _known: dict[str, Measured] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._meaning: Callable[[str], str] = cache(self._read_meaning)

    def measured(self, ids: Sequence[str]) -> list[Measured]:
        """Those of the runs that are still stored."""
        new = [run for run in dict.fromkeys(ids) if run not in self._known]
        for start in range(0, len(new), _AT_ONCE):
            self._load(new[start : start + _AT_ONCE])
        return [self._known[run] for run in ids if run in self._known]

    def _load(self, ids: Sequence[str]) -> None:
        with self.runs.uow.read() as connection:
            rows, kept = finding.whole(connection, ids), measures.kept(connection, ids)
            originals = {row.id: finding.original(connection, row) for row in rows}
            unmeasured = [(row, _from_events(connection, row)) for row in rows if row.id not in kept]
        new = {row.id: self._with_inputs(row, found) for row, found in unmeasured}
        for row in rows:
            self._known[row.id] = self._described(row, originals[row.id], kept.get(row.id) or new[row.id])
        # Inputs that could not be read may be there for another process, or later.
        if whole := {
            row.id: new[row.id] for row, _ in unmeasured if new[row.id].revision or not row.manifest
        }:
            # The answer needs none of this, so a database that cannot be written still gives it.
            with suppress(Unavailable), self.runs.uow.write() as connection:
                measures.keep(connection, whole)

    def _described(self, row: RunRow, original: RunRow, found: Measures) -> Measured:
        """A rerun may be tied to a rig and a rejudge has none, so their identity is the original's."""
        asked, summary = original.needs or {"rig": original.rig}, self.runs.summary_of(row)
        return Measured(
            position=row.seq,
            summary=updated(summary, rig=original.rig) if row.rejudges else summary,
            measures=found,
            rig=asked.get("rig"),
            tags=tuple(asked.get("tags", ())),
            refused=not row.needs,
            rerun=bool(row.repeats),
        )

    def _with_inputs(self, row: RunRow, found: Measures) -> Measures:
        with suppress(FaultwrightError):  # Without its inputs, the run's revision is unknown.
            if row.manifest:
                manifest = Manifest.model_validate_json(self.runs.store.get(row.manifest))
                found = updated(found, revision=self._revision(manifest), file=manifest.label)
        return found

    def _revision(self, manifest: Manifest) -> str:
        """It has no file's name, since those depend on the checkout."""
        others = sorted(digest for name, digest in manifest.files.items() if name != manifest.scenario)
        return digest_of(" ".join([self._meaning(manifest.files[manifest.scenario]), *others]).encode())[:12]

    def _read_meaning(self, digest: str) -> str:
        """A scenario without its comments, layout and line endings."""
        data = self.runs.store.get(digest)
        try:
            return digest_of(json.dumps(Document.of(data, "").root.data(), sort_keys=True).encode())
        except FaultwrightError:
            return digest


def _from_events(connection: Connection, row: RunRow) -> Measures:
    needs, events = row.needs or {}, (event for _, event in runs.history(connection, row.id))
    found = measure(fold(runs.summary(row), events), needs.get("referees", ()))
    baseline = needs.get("baseline")
    return updated(found, tools={**found.tools, "baseline": baseline}) if baseline and found.tools else found
