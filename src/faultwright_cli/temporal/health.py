"""Keeps asking Temporal whether it is there, so that a scrape never waits for it."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

_EVERY, _TIMEOUT = 2, 5
"""Seconds between checks, and for one."""


class TemporalHealth:
    def __init__(self) -> None:
        self.up = False
        """Whether Temporal answered the last check. Before the first, it has not."""

    async def watch(self, client: Client) -> None:
        """Check until cancelled."""
        # Unlike gRPC's health check, this call needs our credentials and our namespace.
        request = DescribeNamespaceRequest(namespace=client.namespace)
        while True:
            answered = False
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(_TIMEOUT):
                    await client.workflow_service.describe_namespace(
                        request, timeout=timedelta(seconds=_TIMEOUT)
                    )
                answered = True
            self.up = answered
            await asyncio.sleep(_EVERY)
