"""The time from a restarted worker being ready to the run's next step."""

import statistics
import time

from bench.measuring import Row
from support.lab import fault, new_world


def recovery(folder, kills=15):
    """Each kill falls in a capture, and the clock stops when the referee is started again."""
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
    note = f"the longest of {kills} kills took {max(seconds):.2f} s"
    yield Row("restarted worker to the next step", statistics.median(seconds), "allowed", 2, 1, note=note)
