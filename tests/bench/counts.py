"""Reads the counts of `counting_database.py` from a running service."""

import json
import re
import signal
from collections import Counter
from pathlib import Path

from bench.cpu import python_processes
from support.processes import wait_for

COUNTING = f"--plugin={Path(__file__).with_name('counting_database.py')}"


def counts_of(process):
    """The sums over its processes that have the database open."""

    def reports():
        return re.findall(r"^counts (.*)\n", process.out, re.MULTILINE)

    earlier = len(reports())
    users = [each for each in python_processes(process) if any(".db" in f.path for f in each.open_files())]
    for each in users:
        each.send_signal(signal.SIGUSR1)
    wait_for(lambda: len(reports()) == earlier + len(users), "the counts")
    return sum((Counter(json.loads(each)) for each in reports()[earlier:]), Counter())
