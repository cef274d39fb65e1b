"""Timing things side by side, and the rows that are printed."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


class Missing(Exception):
    """A part needs data or a program that is not ours. The message says which."""


def shared_data(name):
    folder = os.environ.get("FAULTWRIGHT_TEST_DATA")
    if not (folder and (path := Path(folder, name).absolute()).exists()):
        raise Missing(f"FAULTWRIGHT_TEST_DATA must name the folder that holds {name}")
    return path


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    beside: str
    theirs: float
    target: float | None
    unit: str = "s"
    note: str = ""

    @property
    def ratio(self):
        return self.ours / self.theirs

    def __str__(self):
        verdict = ""
        if self.target:
            verdict = f"at most {self.target:g}: {'met' if self.ratio <= self.target else 'MISSED'}"
        figures = f"{self.ours:.3g} {self.unit} / {self.theirs:.3g} {self.unit} {self.beside}"
        line = f"{self.work:<52}{figures:<56}{self.ratio:>6.2f}  {verdict}"
        return line.rstrip() + (f"\n    {self.note}" if self.note else "")


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def interleaved(rounds, **works):
    """The median time of each function. They take turns, so a slowdown of the machine affects all alike."""
    times = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            times[name].append(seconds(work))
    return {name: statistics.median(each) for name, each in times.items()}


def call(*arguments, exits=(0,), **options):
    """Run a command, and raise on an unexpected exit code so that a failure is never timed."""
    done = subprocess.run(
        list(map(str, arguments)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert done.returncode in exits, f"{arguments} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done
