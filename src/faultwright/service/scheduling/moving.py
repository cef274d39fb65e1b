"""Decides whether a run that has met a sick rig gets another."""

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs
from faultwright.protocol.workflow import Move
from faultwright.records.events import Cleanup
from faultwright.records.wire import updated
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.store import moves, runs
from faultwright.store.database import lock_rigs
from faultwright.store.lab import rigs

MOST_MOVES = 3
"""A health check that fails everywhere, as when a switch is down, must not make one run close the lab."""


def move(connection: Connection, asked: Move) -> None:
    """Quarantine the rig and queue the run again, or else leave the run to end there. A repeat does nothing.

    A run under a hold stays, because the holder has prepared that rig for it.
    """
    lock_rigs(connection)
    row = runs.find(connection, asked.run, lock=True)
    if row.state != "running" or row.stop or not row.rig:
        return
    needs = Needs(**row.needs)
    if needs.moves != asked.moves or needs.moves >= MOST_MOVES or needs.rig or needs.hold:
        return
    needs = updated(needs, moves=needs.moves + 1)
    rigs.quarantine(connection, row.rig, f"after run {row.id}: {asked.reason}", row)
    # If the only other rig is an interrupted run's, the scheduler's next pass ends this run.
    if Scheduler(connection, row.owner, row.job["database"], is_interrupted=lambda _: False).has_prospect(
        needs
    ):
        rigs.end_lease(connection, row, Cleanup(state="not_needed"))
        moves.requeue(connection, row, needs, asked.reason)
