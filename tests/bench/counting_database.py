"""A plug-in that counts each process's work in SQLite. SIGUSR1 has a process print its counts so far."""

import json
import os
import signal
from collections import Counter

from sqlalchemy import Engine, event

from faultwright.vertical import Vertical

_STEPS = 100
_counts = Counter()


def _count_row(_, row):
    _counts["rows read"] += 1
    return row


def _count_steps():
    _counts["SQLite's steps"] += _STEPS


@event.listens_for(Engine, "connect")
def _count_reads(connection, _):
    connection.row_factory = _count_row
    connection.set_progress_handler(_count_steps, _STEPS)


@event.listens_for(Engine, "after_cursor_execute")
def _count_statement(_, cursor, *__):
    _counts["queries"] += 1
    _counts["rows written"] += max(cursor.rowcount, 0)


signal.signal(signal.SIGUSR1, lambda *_: os.write(1, f"counts {json.dumps(_counts)}\n".encode()))
vertical = Vertical(name="counting", version="1")
