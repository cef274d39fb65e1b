"""A run whose workflow has ended is noticed soon, however many others live."""

import asyncio

import pytest
from temporalio.client import Client

from faultwright.protocol.workflow import control_queue
from faultwright.service.runs import SERVICE
from faultwright_worker.control.ended_workflows import EndedWorkflows
from support.cluster import NAMESPACE, Temporal
from support.queues import queue
from support.services import open_in


@pytest.mark.needs_server
def test_a_terminated_workflow_need_not_wait_its_turn_and_lost_ones_are_all_found_at_once(tmp_path):
    async def check(service, temporal):
        client = await Client.connect(temporal.address, namespace=NAMESPACE)
        subject = EndedWorkflows(service.uow, client, SERVICE)
        live, lost = ([queue(service, workflow_started=True) for _ in range(count)] for count in (10, 20))
        for run in live:
            await client.start_workflow("Run", id=run, task_queue=control_queue(service.uow.database.id))

        def stopped():
            return {run: why for run in live + lost if (why := service.runs.summary(run).stopping)}

        await subject.check_some()
        await client.get_workflow_handle(live[-1]).terminate()
        async with asyncio.timeout(60):
            while not stopped():  # Temporal's list lags.
                await subject.check_listed()
                await asyncio.sleep(0.1)
        assert stopped() == {live[-1]: "terminated in the Temporal UI"}
        for _ in range(2):
            await subject.check_some()
        assert stopped().keys() == {live[-1], *lost}
        assert stopped()[lost[-1]] == "its workflow is gone from Temporal"

    with open_in(tmp_path) as service, Temporal(tmp_path / "temporal") as temporal:
        asyncio.run(check(service, temporal))
