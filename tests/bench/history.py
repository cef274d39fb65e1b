"""`history` and `compare`, over HTTP, after few nights and after many. Every scenario runs on every night."""

from contextlib import ExitStack, closing
from datetime import timedelta
from functools import cache, partial
from itertools import product

from bench.measuring import Row, interleaved
from faultwright.protocol.stored import Manifest
from faultwright.store import runs as stored_runs
from faultwright.store.database import Database
from faultwright.store.tables import events, run_measures, runs, suites
from faultwright.system.evidence import Evidence, digest_of
from faultwright_migrations import upgrade
from support.made_up_runs import START
from support.nights import Made, member
from support.processes import Faultwright

_NIGHT = [*product((f"scenario {n}" for n in range(10)), "12345", ("sled-1", "sled-2"))]
"""Each run's name, variable and rig."""


def _suite(night):
    return f"s{night:015x}"


@cache
def _events(build, slow):
    made = Made(facts={"build": str(build)}, ready=(90 if slow else 60,) * 3)
    return [(each.key, each.model_dump_json(exclude_defaults=True)) for each in made.events()]


def _manifest(evidence):
    bundle = member(Made()).bundle
    evidence.put(bundle.files[bundle.scenario])
    return evidence.put(Manifest.of(bundle).encoded())


def _fill(home, database, nights):
    """On the last night, five runs fail and five are slower."""
    manifest = _manifest(Evidence(home / "evidence"))
    for night in range(nights):
        at, last = START + timedelta(days=night), night == nights - 1
        common = {"owner": "service", "submitted_by": "bench", "labels": {}, "created_at": at}
        rows = [
            {
                **common,
                "id": stored_runs.new_id(),
                "name": name,
                "name_digest": digest_of(name.encode()),
                "variables": {"fan": fan},
                "needs": {"rig": rig},
                "rig": rig,
                "manifest": manifest,
                "suite": _suite(night),
                "state": "finished",
                "outcome": "failed" if last and number % 20 == 0 else "passed",
                "finished_at": at + timedelta(minutes=number * 7 % len(_NIGHT)),
            }
            for number, (name, fan, rig) in enumerate(_NIGHT)
        ]
        told = [
            {"run": row["id"], "key": key, "body": body}
            for number, row in enumerate(rows)
            for key, body in _events(night // 5, last and number % 20 == 1)
        ]
        suite = {**common, "id": _suite(night), "name": "nightly", "fingerprint": "", "outcome": "passed"}
        with database.write() as connection:
            for table, values in ((suites, [suite]), (runs, rows), (events, told)):
                connection.execute(table.insert(), values)


def _requests(nights):
    """By row of the result."""

    def day(night):
        return (START + timedelta(days=night)).isoformat()

    def compare(before):
        return f"/v1/suites/{_suite(before)}/compare/{_suite(nights - 1)}", {}

    name = {"name": "scenario 2"}
    histories = {"all": name, "variable": {**name, "var": "fan=2"}, "rig": {**name, "rig": "sled-2"}}
    lists = {
        "name": name,
        "name and rig": {**name, "rig": "sled-2"},
        "name and state": {**name, "state": "finished"},
        "old suite": {"suite": _suite(3)},
        "suite and outcome": {"suite": _suite(3), "outcome": "passed"},
        "suite and name": {"suite": _suite(3), **name},
        "finished lately": {"finished_since": day(nights - 1)},
        "finished ever": {"finished_since": day(0)},
        "finished long ago": {"finished_until": day(5)},
        "finished, and name": {"finished_since": day(0), **name},
        "finished, and state": {"finished_since": day(0), "state": "finished"},
        "finished, and outcome": {"finished_since": day(nights - 1), "outcome": "passed"},
    }
    return {
        "history": {title: ("/v1/history", query) for title, query in histories.items()},
        "compare": {"with the night before": compare(nights - 2), "with the first night": compare(0)},
        "listing": {title: ("/v1/runs", query) for title, query in lists.items()},
    }


def _get(http, path, query, forget=None):
    if forget:
        with forget.write() as connection:
            connection.execute(run_measures.delete())
    assert http.get(path, params=query).raise_for_status().json()


def history(folder, few=10_000, many=100_000):
    works = {
        row: {} for row in ("history", "history, first time", "compare", "compare, first time", "listing")
    }
    with ExitStack() as stack:
        for count in (few, many):
            faultwright = stack.enter_context(Faultwright(folder / str(count)))
            database = stack.enter_context(closing(Database(f"sqlite:///{faultwright.home}/faultwright.db")))
            upgrade(database)
            _fill(faultwright.home, database, count // len(_NIGHT))
            http = faultwright.up("--no-worker").http
            for row, own in works.items():
                kind, _, first_time = row.partition(",")
                for title, request in _requests(count // len(_NIGHT))[kind].items():
                    own[f"{count} {title}"] = partial(_get, http, *request, database if first_time else None)
        for row, own in works.items():
            times = interleaved(7, **own)
            titles = [key.partition(" ")[2] for key in own if key.startswith(f"{few} ")]
            worst = max(titles, key=lambda title: times[f"{many} {title}"] / times[f"{few} {title}"])
            ours, theirs = (times[f"{count} {worst}"] * 1000 for count in (many, few))
            note = f"the worst of {len(titles)} requests: {worst}"
            yield Row(f"{row} among {many:,} runs", ours, f"among {few:,}", theirs, 2, "ms", note)
