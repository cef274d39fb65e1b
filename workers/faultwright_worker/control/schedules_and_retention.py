"""A service's slow chores: keeping Temporal's Schedules in step with ours, and retention."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
)
from temporalio.service import RPCError, RPCStatusCode

from faultwright.protocol.workflow import control_queue
from faultwright.service import retention
from faultwright.service.admin import Admin
from faultwright.service.runs import Desk
from faultwright.store import webhook_outbox
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow
from faultwright.system.clock import now
from faultwright.wording import count

_log = logging.getLogger(__name__)

_RPC = timedelta(seconds=5)
_CATCH_UP = timedelta(hours=1)
"""A time that passed while Temporal was down is made up for within this."""


class Housekeeper:
    def __init__(self, desk: Desk, client: Client, keep_for: float | None) -> None:
        self._desk, self._client, self._keep_for = desk, client, keep_for
        self._fresh, self._next_prune = True, 0.0

    @activity.defn(name="fire", no_thread_cancel_exception=True)
    def fire(self, schedule: str, occasion: str) -> str:
        return Admin(self._desk).fire(schedule, occasion)

    async def do_chores(self) -> None:
        for row in await asyncio.to_thread(self._out_of_step):
            await (self._create(row) if row.name else self._delete(row))
        if self._keep_for is not None and time.monotonic() >= self._next_prune:
            before = now() - timedelta(seconds=self._keep_for)
            if pruned := await asyncio.to_thread(
                retention.prune, self._desk.database, self._desk.store, before
            ):
                _log.info("Retention deleted %s", count(pruned, "run"))
            self._next_prune = time.monotonic() + min(self._keep_for / 10, 3600)

    def _out_of_step(self) -> list[ScheduleRow]:
        if self._fresh:
            # Temporal may be a new one, after an upgrade or a restore.
            with self._desk.database.write() as connection:
                schedules.sync_again(connection)
                webhook_outbox.start_again(connection)
            self._fresh = False
        with self._desk.database.read() as connection:
            return schedules.out_of_step(connection)

    async def _create(self, row: ScheduleRow) -> None:
        id, queue = _temporal_id(row), control_queue(self._desk.database.id)
        every = [ScheduleIntervalSpec(timedelta(seconds=row.every))] if row.every else []
        spec = ScheduleSpec(
            intervals=every, cron_expressions=[row.cron] if row.cron else [], time_zone_name=row.timezone
        )
        action = ScheduleActionStartWorkflow(
            "Scheduled", row.id, id=id, task_queue=queue, static_summary=row.name
        )
        policy = SchedulePolicy(ScheduleOverlapPolicy.SKIP, _CATCH_UP)
        change: dict[str, object] = {"synced": True}
        try:
            with suppress(ScheduleAlreadyRunningError):
                await self._client.create_schedule(id, Schedule(action, spec, policy), rpc_timeout=_RPC)
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            change["problem"] = f"Temporal refused it: {error.message}"

        def still_wanted() -> bool:
            with self._desk.database.write() as connection:
                schedules.change(connection, row.id, **change)
                return schedules.find(connection, row.id) is not None

        # Another replica may have removed it, from Temporal too, since the row was read.
        if not await asyncio.to_thread(still_wanted):
            await self._delete(row)

    async def _delete(self, row: ScheduleRow) -> None:
        try:
            await self._client.get_schedule_handle(_temporal_id(row)).delete(rpc_timeout=_RPC)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise

        def drop() -> None:
            with self._desk.database.write() as connection:
                schedules.drop(connection, row.id)

        await asyncio.to_thread(drop)


def _temporal_id(row: ScheduleRow) -> str:
    return f"faultwright-schedule-{row.id}"
