"""How often the reconciler signals a workflow that is slow to read, with a stand-in for Temporal."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from temporalio.service import RPCError, RPCStatusCode

from faultwright.service.runs import SERVICE
from faultwright_worker.control import reconciler
from support import services
from support.clocks import SimulatedClock
from support.queues import queue


@pytest.mark.parametrize(
    ("down_until", "expected"), [(0, [0, 1, 2, 4, 8, 16, 32, 62]), (60, [60, 61, 63, 67])]
)
def test_a_signal_is_repeated_ever_more_rarely_once_temporal_has_it(
    tmp_path, monkeypatch, down_until, expected
):
    clock, accepted = SimulatedClock(), []
    monkeypatch.setattr(reconciler, "time", clock)

    async def signal(*_, **__):
        if clock.elapsed < down_until:
            raise RPCError("down", RPCStatusCode.UNAVAILABLE, b"")
        accepted.append(clock.elapsed)

    async def pass_each_second(subject):
        while clock.elapsed < 70:
            with suppress(RPCError):
                await subject._reconcile()
            clock.sleep(1)

    temporal = SimpleNamespace(get_workflow_handle=lambda _: SimpleNamespace(signal=signal))
    with services.open_in(tmp_path) as service:
        service.runs.cancel(queue(service, workflow_started=True))
        timeouts = {"host_timeout": 60, "rig_host_timeout": 60}
        asyncio.run(pass_each_second(reconciler.Reconciler(service.uow, temporal, SERVICE, bool, **timeouts)))
    assert accepted == expected
