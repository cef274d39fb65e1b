"""Runs a service's control worker and keeps its gauges, for `faultwright serve` and `faultwright up`."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from temporalio.client import Client

from faultwright.config.settings import Settings
from faultwright.service.lab import gauges
from faultwright.service.resources import Resources
from faultwright_cli import compose
from faultwright_cli.stacks import daemon
from faultwright_cli.temporal.health import TemporalHealth


async def run_control(
    settings: Settings,
    storage: compose.Storage,
    resources: Resources,
    connect: Callable[[], Awaitable[Client | None]],
    stop: asyncio.Event,
    catch_up: timedelta | None = None,
) -> None:
    """`catch_up` limits how late a scheduled run may start."""
    temporal = TemporalHealth()
    read_lab = partial(gauges.read, resources.rigs, resources.runs.is_interrupted)
    storage.uow.telemetry.watch(read_lab, lambda: temporal.up)
    storage.uow.listen()
    await daemon.retry_until_available(partial(asyncio.to_thread, resources.rigs.check_lock_folders), stop)
    if client := await connect():
        async with asyncio.TaskGroup() as group:
            checking = group.create_task(temporal.watch(client))
            await compose.make_service_control_worker(settings, storage, client, resources, catch_up).run(
                stop
            )
            checking.cancel()
