"""Deletes the Temporal Schedules that the first release made. The service fires their rows itself."""

import asyncio
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import schedules

_RPC_TIMEOUT = timedelta(seconds=5)


class TemporalSchedules:
    def __init__(self, uow: UnitOfWork, client: Client) -> None:
        self._uow, self._client = uow, client

    async def delete_all(self) -> None:
        def ids() -> list[str]:
            with self._uow.read() as connection:
                return schedules.every_id(connection)

        def drop_removed() -> None:
            with self._uow.write() as connection:
                schedules.drop_removed(connection)

        for schedule in await asyncio.to_thread(ids):
            await self._delete(schedule)
        await asyncio.to_thread(drop_removed)

    @activity.defn(name="fire")
    async def fire(self, schedule: str, occasion: str) -> str:
        """A Temporal Schedule fired before it was deleted, or an earlier replica has made it since."""
        await self._delete(schedule)
        return "left to the service"

    async def _delete(self, schedule: str) -> None:
        try:
            handle = self._client.get_schedule_handle(schedules.temporal_id(schedule))
            await handle.delete(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
