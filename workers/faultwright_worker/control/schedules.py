"""Connects the service's schedules to Temporal, which decides when they fire."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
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
from faultwright.service.schedules import Schedules
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import webhook_outbox
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow

_RPC_TIMEOUT = timedelta(seconds=5)
_CATCH_UP = timedelta(hours=1)
"""A firing time that Temporal missed while it was down still fires, if it is no older than this."""


@dataclass(frozen=True)
class ScheduleActivities:
    schedules: Schedules

    @activity.defn(name="fire", no_thread_cancel_exception=True)
    def fire(self, schedule: str, occasion: str) -> str:
        return self.schedules.fire(schedule, occasion)


class ScheduleSync:
    """Creates and deletes Temporal's Schedules, so that they match the database's."""

    def __init__(self, uow: UnitOfWork, client: Client) -> None:
        self._uow, self._client = uow, client
        self._first_time = True

    async def sync(self) -> None:
        for row in await asyncio.to_thread(self._unsynced):
            await (self._create(row) if row.name else self._delete(row))

    def _unsynced(self) -> list[ScheduleRow]:
        if self._first_time:
            # Temporal may have lost its state in an upgrade or a restore. Have every schedule created again,
            # and the workflow of every pending webhook started again.
            with self._uow.write() as connection:
                schedules.mark_all_unsynced(connection)
                webhook_outbox.start_again(connection)
            self._first_time = False
        with self._uow.read() as connection:
            return schedules.unsynced(connection)

    async def _create(self, row: ScheduleRow) -> None:
        id, queue = _temporal_id(row), control_queue(self._uow.database.id)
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
                await self._client.create_schedule(
                    id, Schedule(action, spec, policy), rpc_timeout=_RPC_TIMEOUT
                )
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            change["problem"] = f"Temporal refused it: {error.message}"

        def still_wanted() -> bool:
            with self._uow.write() as connection:
                schedules.change(connection, row.id, **change)
                return schedules.find(connection, row.id) is not None

        # Another replica may have removed the schedule, from Temporal too, since the row was read.
        if not await asyncio.to_thread(still_wanted):
            await self._delete(row)

    async def _delete(self, row: ScheduleRow) -> None:
        try:
            await self._client.get_schedule_handle(_temporal_id(row)).delete(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise

        def drop() -> None:
            with self._uow.write() as connection:
                schedules.drop(connection, row.id)

        await asyncio.to_thread(drop)


def _temporal_id(row: ScheduleRow) -> str:
    return f"faultwright-schedule-{row.id}"
