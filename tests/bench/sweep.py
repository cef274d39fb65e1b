"""Sweeps: of a real board, of a real server's recording, and of boards with very many sensors."""

import json
import os
import shutil
import time
from pathlib import Path
from statistics import fmean

from bench.cpu import Cpu
from bench.floor import PATH, Floor
from bench.measuring import Missing, Row, call, shared_data
from support.processes import COMMAND, Faultwright

_SWEEP = """\
format: faultwright/1
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: board.json
setup: {from_config: true}
sweep: {entities: ["*"], faults: [remove, disable]}
"""


def sweep(folder):
    with Faultwright(folder) as faultwright:
        shutil.copy(shared_data("boards/mtjade.json"), folder / "board.json")
        (folder / "sweep.yaml").write_text(_SWEEP)
        floor = Floor(folder / "sweep.yaml", folder / "floor")
        clock = [time.perf_counter()]
        sampled = floor.cases(every=11)
        clock.append(time.perf_counter())
        done = call(COMMAND, "run", "--json", folder / "sweep.yaml", exits=(0, 1), env=faultwright.env)
        clock.append(time.perf_counter())
        sampled += floor.cases(every=11)
        clock.append(time.perf_counter())
    card = json.loads(done.stdout)["scorecard"]
    serial = (clock[1] - clock[0] + clock[3] - clock[2]) / sampled * card["cases"]
    note = (
        f"{card['caught']} of {card['cases']} caught; the floor is scaled from {sampled} cases, before "
        "and after"
    )
    yield Row(
        f"sweep of mtjade.json, {os.cpu_count()} cores",
        clock[2] - clock[1],
        "serial floor",
        serial,
        0.8,
        note=note,
    )


def grade(folder):
    dell = shared_data("vendor-dumps/dell-idrac")
    if not (release := os.environ.get("CHECK_REDFISH_2_0")):
        raise Missing("CHECK_REDFISH_2_0 must name the check_redfish.py of its release 2.0.0")
    program, saved = Path(release).absolute(), folder / "grade.yaml"
    with Faultwright(folder) as faultwright:
        environment = faultwright.env | {"PATH": os.pathsep.join([str(program.parent), PATH])}
        began = time.perf_counter()
        arguments = ("grade", "check_redfish", "--mockup", dell, "--save", saved, "--json")
        done = call(COMMAND, *arguments, exits=(0, 1), env=environment)
        took = time.perf_counter() - began
    card = json.loads(done.stdout)["scorecard"]
    sample = list(Floor(saved, folder / "floor", program).checks(card["results"][::5]))
    note = f"{card['caught']} of {card['cases']} caught; the floor is scaled from {len(sample)} cases"
    work = f"grade check_redfish on the Dell, {os.cpu_count()} cores"
    yield Row(work, took, "serial floor", fmean(sample) * card["cases"], 0.65, note=note)


def sweep_growth(folder, sizes=(5_000, 500), few=2, many=10):
    """The sweep of a few sensors is subtracted from that of many, so that set-up cannot hide growth."""
    with Faultwright(folder) as faultwright:
        service = faultwright.up()

        def used(sensors, cases):
            names = [f"TEMP_{number:04}" for number in range(sensors)]
            board = {"Name": "Big", "Type": "Board", "Exposes": [{"Name": n, "Type": "TMP75"} for n in names]}
            scenario = _SWEEP.replace('["*"]', json.dumps(names[:: sensors // cases][: cases // 2]))
            before = Cpu.of(service.process)
            run = service.finished(service.submit(scenario, {"board.json": json.dumps(board)}), 1800)
            assert run["scorecard"]["caught"] == cases, run["reason"]
            return (Cpu.of(service.process) - before).ours

        used(few * 10, few)
        large, small = ((used(size, many) - used(size, few)) / (many - few) / size * 1e6 for size in sizes)
    work = f"our CPU for each of {sizes[0]:,} sensors in a case"
    yield Row(work, large, f"with {sizes[1]}", small, 1.5, "µs")
