"""Suites of made-up runs."""

from collections import Counter

from faultwright.records.suite import Suite
from faultwright.reports.contents import ReportedSuite
from support.made_up_runs import START, at, capture, phase, run

_CODES = {"passed": 0, "failed": 1, "incomplete": 2}


def member(number, outcome, **fields):
    """A run of the suite `s1`. It is queued if it has no outcome."""
    ending = {"outcome": outcome, "exit_code": _CODES.get(outcome), "reason": f"reason {number}"}
    mismatches = [{"what": "exit", "expected": "1", "observed": "0"}] * (outcome == "failed")
    ending["phases"] = [phase(1, [capture(1)], outcome=outcome, mismatches=mismatches)]
    if outcome is None:
        ending = {"outcome": None, "state": "queued", "waiting_for": "a rig", "finished_at": None}
    return run(**{"id": f"r{number}", "name": "fans", "suite": "s1", **ending, **fields})


def suite(runs, outcome, **fields):
    about = {"id": "s1", "name": "nightly", "created_at": START, "finished_at": outcome and at(90)}
    ending = {
        "state": "finished" if outcome else "running",
        "outcome": outcome,
        "exit_code": _CODES.get(outcome),
    }
    counts = Counter(each.outcome or each.state for each in runs)
    return Suite(**{**about, **ending, "counts": counts, "runs": runs, **fields})


def reported(runs, outcome, *earlier, **fields):
    """The `suites` of a report."""
    return [ReportedSuite.of(suite(runs, outcome, **fields), {each.id: each for each in earlier}.__getitem__)]


def night(rigs=20, fans=15):
    """Most pass. One fan fails on every fourth rig, and the last rig is out of order."""
    runs = []
    for rig in range(1, rigs + 1):
        for fan in range(1, fans + 1):
            outcome = "incomplete" if rig == rigs else "failed" if fan == 3 and rig % 4 == 0 else "passed"
            variables = {"build": "2.14-rc1", "cycles": "50", "fan": str(fan)}
            runs.append(member(len(runs), outcome, rig=f"sled-{rig}", variables=variables))
    return runs
