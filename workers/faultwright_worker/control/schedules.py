"""Deletes the Temporal Schedules that the first release made. The service fires their rows itself."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity
from temporalio.client import Client, ScheduleActionStartWorkflow
from temporalio.service import RPCError, RPCStatusCode

from faultwright.protocol.workflow import control_queue
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import schedules
from faultwright_worker.control.ended_workflows import RPC_TIMEOUT

_log = logging.getLogger(__name__)

_PAUSED = "it was paused in Temporal, so it starts no runs. To resume it, remove it and add it again"


class TemporalSchedules:
    def __init__(self, uow: UnitOfWork, client: Client) -> None:
        self._uow, self._client = uow, client
        self._all_deleted = False

    async def delete_all(self) -> None:
        """Call it before firing, since it finds those that were paused. It does its work once."""
        if self._all_deleted:
            return

        def ids() -> list[str]:
            with self._uow.read() as connection:
                return schedules.every_id(connection)

        def drop_removed() -> None:
            with self._uow.write() as connection:
                schedules.drop_removed(connection)

        for schedule in await asyncio.to_thread(ids):
            await self._delete(schedule)
        await asyncio.to_thread(drop_removed)
        await self._delete_unlisted()
        self._all_deleted = True

    @activity.defn(name="fire")
    async def fire(self, schedule: str, occasion: str) -> str:
        """A Temporal Schedule fired before it was deleted, or an earlier replica has made it since."""
        await self._delete(schedule)
        return "left to the service"

    async def _delete_unlisted(self) -> None:
        """A restored backup has no row for the schedules that were added after it."""
        prefix, queue = schedules.temporal_id(""), control_queue(self._uow.database.id)
        try:
            listed = [each.id async for each in await self._client.list_schedules(rpc_timeout=RPC_TIMEOUT)]
        except RPCError as error:
            _log.warning(
                "Temporal did not list its schedules, so any of ours is deleted when it fires: %s", error
            )
            return
        for id in (each for each in listed if each.startswith(prefix)):
            with _unless_gone():
                found = await self._client.get_schedule_handle(id).describe(rpc_timeout=RPC_TIMEOUT)
                # The service of another database may use the same namespace.
                action = found.schedule.action
                if isinstance(action, ScheduleActionStartWorkflow) and action.task_queue == queue:
                    await self._delete(id.removeprefix(prefix))

    async def _delete(self, schedule: str) -> None:
        def pause() -> None:
            with self._uow.write() as connection:
                schedules.pause(connection, schedule, _PAUSED)

        with _unless_gone():
            handle = self._client.get_schedule_handle(schedules.temporal_id(schedule))
            if (await handle.describe(rpc_timeout=RPC_TIMEOUT)).schedule.state.paused:
                await asyncio.to_thread(pause)
            await handle.delete(rpc_timeout=RPC_TIMEOUT)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
