"""Fills a database with made-up runs that have finished, one a minute."""

from datetime import UTC, datetime, timedelta

from faultwright.store.runs import digest_of_name
from faultwright.store.tables import run_labels, runs

START = datetime(2026, 1, 1, tzinfo=UTC)


def fill(database, count, start=START, suite=None):
    """The last 5,000 are in the `suite`, if one is given."""
    names = {name: digest_of_name(name) for name in (f"scenario {number}" for number in range(40))}
    rows = [
        {
            "seq": seq,
            "id": f"{seq:016x}",
            "owner": "service",
            "name": (name := f"scenario {seq % 40}"),
            "name_digest": names[name],
            "submitted_by": "bench",
            "suite": suite if seq > count - 5000 else None,
            "state": "finished",
            "outcome": "incomplete" if seq % 100 == 0 else "failed" if seq % 10 == 0 else "passed",
            "rig": f"sled-{seq % 21}",
            "labels": {"branch": f"branch-{seq % 7}", "build": str(seq // 50)},
            "created_at": start + timedelta(minutes=seq),
            "finished_at": start + timedelta(minutes=seq + 0.5),
        }
        for seq in range(1, count + 1)
    ]
    labels = [
        {"seq": row["seq"], "key": key, "value": value}
        for row in rows
        for key, value in row["labels"].items()
    ]
    with database.write() as connection:
        connection.execute(runs.insert(), rows)
        connection.execute(run_labels.insert(), labels)
