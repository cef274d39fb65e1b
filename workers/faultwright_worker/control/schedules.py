"""Deletes the Temporal Schedules that the first release made. The service fires their rows itself."""

import asyncio
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import schedules

_RPC_TIMEOUT = timedelta(seconds=5)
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
        self._all_deleted = True

    @activity.defn(name="fire")
    async def fire(self, schedule: str, occasion: str) -> str:
        """A Temporal Schedule fired before it was deleted, or an earlier replica has made it since."""
        await self._delete(schedule)
        return "left to the service"

    async def _delete(self, schedule: str) -> None:
        def pause() -> None:
            with self._uow.write() as connection:
                schedules.pause(connection, schedule, _PAUSED)

        try:
            handle = self._client.get_schedule_handle(schedules.temporal_id(schedule))
            if (await handle.describe(rpc_timeout=_RPC_TIMEOUT)).schedule.state.paused:
                await asyncio.to_thread(pause)
            await handle.delete(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
