"""Listing and filtering, over HTTP, with few stored runs and with many."""

from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial

from bench.measuring import Row, interleaved
from faultwright.store.database import Database
from faultwright_migrations import upgrade
from support.many_runs import START, fill
from support.processes import Faultwright


def _fill(home, count):
    with closing(Database(f"sqlite:///{home / 'faultwright.db'}")) as database:
        upgrade(database)
        fill(database, count)


def _queries(count):
    def at(minutes):
        return (START + timedelta(minutes=minutes)).isoformat()

    return {
        "newest": {},
        "deep cursor": {"cursor": 500},
        "outcome": {"outcome": "incomplete"},
        "rig": {"rig": "sled-3"},
        "rig and outcome": {"rig": "sled-3", "outcome": "failed"},
        "common label": {"label": "branch=branch-2"},
        "old label": {"label": "build=3"},
        "two labels": {"label": ["branch=branch-2", "build=3"]},
        "no match": {"label": "branch=none"},
        "since": {"since": at(count - 30)},
        "since long ago": {"since": at(0)},
        "until long ago": {"until": at(500)},
        "until lately": {"until": at(count - 30)},
        "latest": {"order": "latest"},
        "latest that did not pass": {"order": "latest", "not_passed": True},
        "a day": {"since": at(1000), "until": at(2440)},
    }


def listing(folder, few=10_000, many=100_000):
    works = {}
    with ExitStack() as stack:
        for count in (few, many):
            faultwright = stack.enter_context(Faultwright(folder / str(count)))
            _fill(faultwright.home, count)
            http = faultwright.up("--no-worker").http
            for name, query in _queries(count).items():
                works[f"{count} {name}"] = partial(
                    lambda http, query: http.get("/v1/runs", params=query).raise_for_status(), http, query
                )
        times = interleaved(21, **works)
    worst = max(_queries(few), key=lambda name: times[f"{many} {name}"] / times[f"{few} {name}"])
    ours, theirs = (times[f"{count} {worst}"] * 1000 for count in (many, few))
    note = f"the worst of {len(_queries(few))} queries: {worst}"
    yield Row(f"listing among {many:,} runs", ours, f"among {few:,}", theirs, 2, "ms", note)
