"""Stores the output of rigs' commands as lab hosts send it, and gives it to readers."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from faultwright.errors import Denied, FaultwrightError, NotFound
from faultwright.protocol.output import OutputChunk, OutputPage, OutputPiece
from faultwright.records.run import Run
from faultwright.service.lab import kept_output
from faultwright.service.runs import Runs
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import moves, runs
from faultwright.store.lab import output
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.wording import clip

LAST_OUTPUT_WITHIN = timedelta(seconds=10)
"""No run waits for its output to be sent. So a reader waits this long for what a finished run still owes."""
_POSITION = re.compile(r"(e?)([0-9]{0,9})")
"""The number of a chunk or, after `e`, of a file of evidence."""


def take_in(uow: UnitOfWork, host: str, run: str, chunk: OutputChunk) -> int:
    """Store the chunk if it is the next of its log. Returns how far the service has that log."""
    with uow.write() as connection:
        row = runs.find(connection, run, lock=True)
        if not _ran_on(connection, row, host, chunk.moves):
            raise Denied(f"run {row.id} is not a run of the host {host!r}")
        reached, complete = output.latest(connection, row.id, chunk.moves)
        if chunk.start != reached or complete or not (chunk.end > reached or chunk.last):
            return reached
        output.add(connection, row.id, chunk)
    return chunk.end


def _ran_on(connection: Connection, row: RunRow, host: str, moved: int) -> bool:
    if row.job and (row.job["host"], row.job.get("moves", 0)) == (host, moved):
        return True
    return runs.event(connection, row.id, moves.key(moved, host)) is not None


@dataclass(frozen=True)
class Outputs:
    """An `OutputService` on the database."""

    runs: Runs

    def output(self, run: str, after: str = "") -> OutputPage:
        if not (position := _POSITION.fullmatch(after)):
            raise FaultwrightError(f"after: {clip(after, 80)!r} is not the `next` of an earlier answer")
        number = int(position[2] or 0)
        if position[1]:
            return self._from_evidence(run, number)
        with self.runs.uow.read() as connection:
            row = runs.find(connection, run)
            owed = row.state == "finished" and _is_owed_output(connection, row)
            pieces, number, more = output.after(connection, row.id, number)
        ended = row.state == "finished" and not (more or owed)
        if ended and not number:
            return self._from_evidence(row.id, 0)
        waiting_for = self.runs.summary_of(row).waiting_for
        return OutputPage(
            pieces=pieces, next=str(number), more=more or owed, ended=ended, waiting_for=waiting_for
        )

    def _from_evidence(self, run: str, index: int) -> OutputPage:
        """For a run whose host has sent nothing, as the first release's never did."""
        document = self.runs.run(run)
        files = kept_output.files_of(document)
        pieces = self._kept(document, files[index]) if index < len(files) else []
        more = index + 1 < len(files)
        return OutputPage(pieces=pieces, next=f"e{min(index + 1, len(files))}", more=more, ended=not more)

    def _kept(self, run: Run, name: str) -> list[OutputPiece]:
        try:
            return list(kept_output.pieces(run, name, self.runs.store.get(run.evidence[name])))
        except NotFound as error:  # A client would take a 404 to mean that the route is missing.
            piece = partial(OutputPiece, at=run.created_at, number=0, step="evidence", command=name)
            return [piece(kind="began"), piece(kind="ended", text=str(error))]


def _is_owed_output(connection: Connection, row: RunRow) -> bool:
    if not (row.job and row.job.get("rig")) or now() > row.finished_at + LAST_OUTPUT_WITHIN:
        return False
    return bool(output.complete_logs(connection, row.id) <= row.job.get("moves", 0))
