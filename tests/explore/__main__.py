"""`make explore`: every short schedule of troubles, and many seeded longer ones, on the simulated devices."""

import argparse
import gc
import secrets
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool

from explore import stand_ins
from explore.search import Exhaustive, Found, seeded, shortened
from explore.setups import SETUPS

_CHUNK = 5000


def every_schedule(troubles, name):
    search = Exhaustive(name)
    with stand_ins.installed():
        try:
            return name, search.up_to(troubles), search.states, None
        except Found as found:
            return name, Counter(), search.states, found.failure


def some_schedules(seed, numbers):
    lengths, outcomes = Counter(), Counter()
    with stand_ins.installed():
        for number in numbers:
            length, outcome, failure = seeded(seed, number)
            if failure:
                return lengths, outcomes, (number, shortened(failure))
            lengths[length] += 1
            outcomes[outcome] += 1
    return lengths, outcomes, None


def in_words(outcomes):
    same = outcomes.total() - outcomes["incomplete"]
    return f"{outcomes.total():,} schedules: {same:,} gave the undisturbed verdict, and the rest `incomplete`"


def main():
    parser = argparse.ArgumentParser(prog="explore", description=__doc__)
    parser.add_argument("--troubles", type=int, default=3, help="try every schedule of up to this many")
    parser.add_argument("--schedules", type=int, default=1_000_000, help="how many seeded ones to try")
    parser.add_argument("--seed", default=secrets.token_hex(4))
    options, began = parser.parse_args(), time.monotonic()
    # Collecting garbage less often saves a fifth of the time.
    with Pool(initializer=gc.set_threshold, initargs=(50_000,)) as pool:
        print(f"Every schedule of up to {options.troubles} troubles", flush=True)
        for name, outcomes, states, failure in pool.imap(partial(every_schedule, options.troubles), SETUPS):
            if failure:
                return f"FAILED. No shorter schedule fails there.\n{failure}"
            print(f"  {name}: {states:,} states, {in_words(outcomes)}", flush=True)

        print(f"Seeded schedules, with the seed {options.seed}", flush=True)
        numbers, lengths, outcomes = range(options.schedules), Counter(), Counter()
        chunks = (numbers[first : first + _CHUNK] for first in numbers[::_CHUNK])
        for more_lengths, more, failed in pool.imap(partial(some_schedules, options.seed), chunks):
            if failed:
                again = f"make explore TROUBLES=0 SEED={options.seed} SCHEDULES={failed[0] + 1}"
                return f"FAILED. Repeat it with: {again}\n{failed[1]}"
            lengths, outcomes = lengths + more_lengths, outcomes + more
            if outcomes.total() % (20 * _CHUNK) == 0 or outcomes.total() == options.schedules:
                print(f"  {in_words(outcomes)}", flush=True)
    if lengths:
        print("  by their number of troubles:", ", ".join(f"{n}: {lengths[n]:,}" for n in sorted(lengths)))
    print(f"No violation, in {time.monotonic() - began:.0f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
