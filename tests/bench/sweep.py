"""The whole `remove` and `disable` sweep of a real board."""

import json
import os
import shutil
import time
from pathlib import Path

from bench.floor import Floor
from bench.measuring import Row, call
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
    data = os.environ.get("FAULTWRIGHT_TEST_DATA")
    assert data, "FAULTWRIGHT_TEST_DATA must name the folder that holds boards/mtjade.json"
    with Faultwright(folder) as faultwright:
        shutil.copy(Path(data) / "boards/mtjade.json", folder / "board.json")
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
