"""Tries something again, up to a number of attempts or a time limit."""

import math
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, retry_if_not_result, wait_fixed

from faultwright.system.clock import Clock

T = TypeVar("T")


def retry(
    attempt: Callable[[], T],
    clock: Clock,
    *,
    on: Callable[[BaseException], bool],
    attempts: float = math.inf,
    seconds: float = math.inf,
    pause: float = 0,
    before_retry: Callable[[BaseException], None] = lambda error: None,
) -> T:
    """Call `attempt` again while it raises an error that `on` accepts. At a limit, raise the last error."""
    deadline = clock.monotonic() + seconds

    def report(state: RetryCallState) -> None:
        if state.outcome and (error := state.outcome.exception()):
            before_retry(error)

    return Retrying(
        retry=retry_if_exception(on),
        stop=lambda state: state.attempt_number >= attempts or clock.monotonic() > deadline,
        wait=wait_fixed(pause),
        sleep=_sleep_on(clock),
        before_sleep=report,
        reraise=True,
    )(attempt)


def poll(holds: Callable[[], bool], clock: Clock, *, seconds: float, pause: float) -> bool:
    """Whether the condition came true in time. False comes only from a check that began after `seconds`."""
    began = clock.monotonic()
    deadline = began + seconds

    def check() -> bool:
        nonlocal began
        began = clock.monotonic()
        return holds()

    return Retrying(
        retry=retry_if_not_result(bool),
        stop=lambda state: began >= deadline,
        wait=wait_fixed(pause),
        sleep=_sleep_on(clock),
        retry_error_callback=lambda state: False,
    )(check)


def _sleep_on(clock: Clock) -> Callable[[float], None]:
    def sleep(seconds: float) -> None:
        clock.sleep(seconds)

    return sleep
