"""Measures work by counting it, which gives the same answer on a busy machine."""

import sys
from functools import wraps


def counting(function, calls):
    """The function, with each call counted under its name in the `Counter` `calls`."""

    @wraps(function)
    def counted(*arguments, **options):
        calls[function.__name__] += 1
        return function(*arguments, **options)

    return counted


def lines_run(work):
    """How many lines of Python `work` runs in this thread. Each turn of a comprehension is one."""
    lines, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return lines
