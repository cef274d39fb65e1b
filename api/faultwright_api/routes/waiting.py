"""Holds a request back until its run or suite has finished."""

import asyncio
from typing import Annotated

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool

from faultwright.service.runs import Runs
from faultwright.service.suites import Suites

LONGEST_WAIT = 3600
Wait = Annotated[float, Query(ge=0, le=LONGEST_WAIT)]


async def until_finished(resource: Runs | Suites, id: str, seconds: float, request: Request) -> str:
    """Also returns when the time is up or the client has left. Gives the id, made whole if it waited."""
    if seconds:
        id = await run_in_threadpool(lambda: resource.summary(id).id)
        deadline = asyncio.get_running_loop().time() + seconds
        with resource.subscribe_to_end(id) as changed:
            while await run_in_threadpool(lambda: resource.summary(id).state) != "finished":
                if asyncio.get_running_loop().time() >= deadline or await request.is_disconnected():
                    break
                await changed()
    return id
