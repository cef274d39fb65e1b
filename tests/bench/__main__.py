"""Prints each row as it is measured. Name parts to run only those."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from bench.against_peer import overhead, scenarios, start_up
from bench.alert_rules import alert_rules
from bench.burst import burst
from bench.capacity import large_lab, step_cost
from bench.history import history
from bench.idle import idle
from bench.listing import listing
from bench.long_queue import long_queue
from bench.long_run import long_run
from bench.measuring import Missing
from bench.placing import placing
from bench.recovery import recovery
from bench.scenario_growth import capture_growth, undo_growth
from bench.sweep import grade, sweep, sweep_growth

PARTS = {
    part.__name__: part
    for part in (
        *(scenarios, start_up, overhead, sweep, grade, sweep_growth, alert_rules, burst, idle, placing),
        *(
            step_cost,
            large_lab,
            listing,
            history,
            long_queue,
            undo_growth,
            capture_growth,
            long_run,
            recovery,
        ),
    )
}

if unknown := [name for name in sys.argv[1:] if name not in PARTS]:
    sys.exit(f"There is no part {unknown[0]!r}. The parts are: {', '.join(PARTS)}")
print(
    f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}; medians, "
    "then their ratio"
)
left_out = []
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory(prefix="faultwright-bench-", ignore_cleanup_errors=True) as folder:
        try:
            for row in PARTS[name](Path(folder)):
                print(row, flush=True)
        except Missing as missing:
            left_out.append(f"{name} was not measured: {missing}")
sys.exit("\n".join(left_out) or None)
