"""Scenarios at one size and at ten times that: does the work grow any faster than they do? Linux only."""

import json
import os
import shutil
import statistics
from contextlib import contextmanager
from pathlib import Path

from bench.measuring import Row
from support.processes import Faultwright

_TIMES, _TARGET = 10, 12
_CAPTURE_BYTES = 300_000
_CLEAN = {"expect": {"referee": {"exit": 0}}}
_REFEREE = """\
name = "newest"
executable = "sh"
configs_are_paths = false
capture = {{arguments = ["-c", "date +%s%N; head -c {size} /dev/zero", "{{address}}"], output = "stdout"}}
judge.only = {{arguments = ["-c", 'cat "$0" > /dev/null; echo []', "{{capture}}"]}}
report = {{findings = ".", subject = "subject", text = "text"}}
"""


def undo_growth(folder, checked=4_900, run=100):
    def scenario(size):
        faults = {"action": {"set": {"entity": "INLET", "to": 1}}, "repeat": size}
        phases = [faults, {"action": {"undo": "last"}, "repeat": size}, _CLEAN]
        setup = {"entities": [{"name": "INLET", "reading": 30}]}
        return {"format": "faultwright/1", "substrate": "mock", "setup": setup, "phases": phases}

    yield from _growth(folder, "check", scenario, checked, "faults and undos", capture_bytes=1, rounds=5)
    yield from _growth(folder, "run", scenario, run, "faults and undos", capture_bytes=1, rounds=1)


def capture_growth(folder, phases=100):
    def scenario(size):
        setup = {"entities": ["probe"]}
        return {"format": "qa-scenario/2", "substrate": "memory", "setup": setup, "phases": [_CLEAN] * size}

    yield from _growth(folder, "run", scenario, phases, "verdicts", _CAPTURE_BYTES, rounds=1)


def _growth(folder, command, scenario, size, what, capture_bytes, rounds):
    """The work at size 1 is taken from both sides, or start-up would flatter the ratio.

    The machine's speed drifts, so the two short sizes take turns for as long as the long one runs.
    """
    (folder / "newest.toml").write_text(_REFEREE.format(size=capture_bytes))
    measured = {1: [], size: [], size * _TIMES: []}

    @contextmanager
    def running(each):
        with Faultwright(folder / f"{command}-{each}") as faultwright:
            file = faultwright.folder / "scenario.yaml"
            file.write_text(json.dumps({"referee": "newest", "config": "none", **scenario(each)}))
            yield (process := faultwright.start(f"--plugin={folder / 'newest.toml'}", command, file))
            measured[each].append(_work(process))
        shutil.rmtree(faultwright.folder)

    for _ in range(rounds):
        with running(size * _TIMES) as long:
            while not os.waitid(os.P_PID, long.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                for short in (1, size):
                    with running(short):
                        pass
    start_up, small, large = (
        {name: statistics.mean(each[name] for each in results) for name in results[0]}
        for results in measured.values()
    )
    # `check` reads and writes next to nothing beyond its start-up.
    for name in ["CPU"] if command == "check" else small:
        unit = "s" if name == "CPU" else "MB"
        yield Row(
            f"{command}, {size * _TIMES:,} {what}: {name}",
            large[name] - start_up[name],
            f"for {size:,}",
            small[name] - start_up[name],
            _TARGET,
            unit,
            note=f"beyond {start_up[name]:.3g} {unit} of start-up; {len(measured[size])} short runs",
        )


def _work(process):
    """That of the process and of every descendant that was waited for: Temporal and the referee."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    counters = dict(line.split(": ") for line in Path(f"/proc/{process.pid}/io").read_text().splitlines())
    before = os.times()
    assert process.wait() == 0, process.out[-2000:] + process.err
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"CPU": seconds, "read": int(counters["rchar"]) / 1e6, "written": int(counters["wchar"]) / 1e6}
