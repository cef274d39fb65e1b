"""`make chaos`: seeded trials, in several worlds side by side, until enough kills have been made."""

import argparse
import itertools
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chaos.plans import KINDS, draw
from chaos.rigs import whole_world
from chaos.trials import VIOLATIONS, Checker


def main():
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", default=secrets.token_hex(4))
    parser.add_argument("--worlds", type=int, default=4)
    parser.add_argument("--trial", type=int, help="repeat this trial alone")
    options = parser.parse_args()
    alone = options.trial is not None
    numbers = iter([options.trial]) if alone else itertools.count(1)
    folder, began = Path(tempfile.mkdtemp(prefix="faultwright-chaos-")), time.monotonic()
    figures, checker, lock, stop = Counter(), Checker(), threading.Lock(), threading.Event()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The worlds must be ended too.
    print(f"seed {options.seed}", flush=True)

    def live(name):
        with whole_world(folder / f"world-{name}") as world:
            while figures["kills"] < options.kills and not stop.is_set() and (number := next(numbers, 0)):
                trial = draw(options.seed, number)
                again = f"{trial}\n  repeat it with: make chaos SEED={options.seed} TRIAL={number}"
                try:
                    result = checker.check(world, trial)
                except Exception:
                    stop.set()
                    print(f"BROKE DOWN in {world.faultwright.folder}: {again}", flush=True)
                    raise
                with lock:
                    figures.update(result.figures)
                    run = result.document
                    print(
                        f"{figures['kills']:4} kills  trial {number} on {trial.rig}: {run['outcome']}",
                        flush=True,
                    )
                    if result.violations:
                        print(f"FAILED ({', '.join(result.violations)}): {again}")
                        print(f"  run {run['id']} in world-{name}: {run['reason']}; {run['cleanup']}")

    worlds = 1 if alone else options.worlds
    with ThreadPoolExecutor(worlds) as pool:
        try:
            list(pool.map(live, range(worlds)))
        finally:
            stop.set()
    headline = ("kills", "kills between intent and done", *VIOLATIONS)
    print(f"\nseed {options.seed}, {time.monotonic() - began:.0f} s")
    kinds = [f"{kind}: {what}" for kind in dict.fromkeys(KINDS.values()) for what in ("runs", "kills")]
    for name in (*headline, *kinds, *sorted(figures.keys() - {*headline, *kinds})):
        print(f"{figures[name]:6}  {name}")
    if any(figures[name] for name in VIOLATIONS):
        return f"The guarantee was broken. The logs and journals are in {folder}"
    shutil.rmtree(folder, ignore_errors=True)
    if not alone and 3 * figures["kills between intent and done"] < figures["kills"]:
        return "Fewer than a third of the kills fell between intent and done, so this proves too little"
    if not alone and (lacking := [name for name in (*kinds, "by cut") if not figures[name]]):
        return f"These figures are 0, so this proves too little: {', '.join(lacking)}. Raise KILLS"
    return 0


if __name__ == "__main__":
    sys.exit(main())
