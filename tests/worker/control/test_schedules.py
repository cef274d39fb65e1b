"""Temporal Schedules of the first release, after a restore has lost their rows."""

import asyncio
from datetime import timedelta

import pytest
from temporalio.client import Schedule, ScheduleActionStartWorkflow, ScheduleIntervalSpec, ScheduleSpec
from temporalio.service import RPCError

from faultwright.protocol.workflow import control_queue
from faultwright.store.admin import schedules
from faultwright_worker.control.schedules import TemporalSchedules
from support.cluster import NAMESPACE, Temporal
from support.services import open_in


@pytest.mark.needs_server
def test_a_schedule_with_no_row_is_deleted_unless_it_is_another_databases(tmp_path):
    async def check(service, temporal):
        client = await temporal.connect(namespace=NAMESPACE)

        async def add(id, database):
            queue = control_queue(database)
            action = ScheduleActionStartWorkflow("Scheduled", id, id=id, task_queue=queue)
            daily = ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(days=1))])
            return await client.create_schedule(schedules.temporal_id(id), Schedule(action, daily))

        async def assert_gone(handle):
            with pytest.raises(RPCError, match=r"not found|already completed"):
                await handle.describe()

        database, subject = service.uow.database.id, TemporalSchedules(service.uow, client)
        lost, theirs = await add("lost", database), await add("theirs", "another")
        for _ in range(900):
            if len([each async for each in await client.list_schedules()]) == 2:
                break
            await asyncio.sleep(0.1)
        await subject.delete_all()
        await assert_gone(lost)
        assert (await theirs.describe()).id == theirs.id
        # Temporal's list may lag, so one that it left out is deleted when it fires.
        missed = await add("missed", database)
        await subject.fire("missed", "now")
        await assert_gone(missed)

    with open_in(tmp_path) as service, Temporal(tmp_path / "temporal") as temporal:
        asyncio.run(check(service, temporal))
