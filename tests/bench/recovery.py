"""From a restarted worker being ready to the run's next step.

Run it with `PYTHONPATH=tests .venv/bin/python tests/bench/recovery.py`.
"""

import statistics
import tempfile
import time
from pathlib import Path

from support.lab import fault, new_world


def recovery_seconds(folder, kills=15):
    """One figure a kill. Each falls in a capture, and the clock stops when the referee is started again."""
    seconds = []
    with new_world(folder) as world:
        for _ in range(kills):
            run, held = world.caught_at("in-capture", fault("plain"))
            world.worker.sigkill()
            held.release()
            world.lab.arm("in-capture")
            world.start_worker()
            ready = time.monotonic()
            held = world.lab.caught()
            seconds.append(time.monotonic() - ready)
            held.release()
            assert world.service.finished(run)["outcome"] == "passed"
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = recovery_seconds(Path(scratch))
    print(
        f"worker ready to next step: median {statistics.median(figures):.2f} s, "
        f"longest {max(figures):.2f} s, of {len(figures)} kills"
    )
