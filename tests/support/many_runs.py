"""Fills an SQLite database with made-up runs that have finished, one a minute."""

from datetime import UTC, datetime

from sqlalchemy import text

from faultwright.store.runs import digest_of_name

START = datetime(2026, 1, 1, tzinfo=UTC)
# The database makes the rows itself, since Python would take several times as long.
_RUNS = """
    INSERT INTO runs (
        seq, id, owner, name, name_digest, submitted_by, suite, state, outcome, rig, labels,
        created_at, finished_at, priority, abandoned, attention, workflow_started
    )
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
    SELECT
        n, printf('%016x', n), 'service', 'scenario ' || (n % 40), substr(:digests, 1 + n % 40 * 64, 64),
        'bench', iif(n > :count - 5000, :suite, NULL), 'finished',
        iif(n % 100 = 0, 'incomplete', iif(n % 10 = 0, 'failed', 'passed')), 'sled-' || (n % 21),
        printf('{"branch": "branch-%d", "build": "%d"}', n % 7, n / 50),
        datetime(:start + 60 * n, 'unixepoch') || '.000000',
        datetime(:start + 60 * n + 30, 'unixepoch') || '.000000', 0, false, false, false
    FROM numbers
"""
_LABELS = "INSERT INTO run_labels (seq, key, value) SELECT seq, key, value FROM runs, json_each(labels)"


def fill(database, count, start=START, suite=None):
    """The last 5,000 are in the `suite`, if one is given."""
    digests = "".join(digest_of_name(f"scenario {number}") for number in range(40))
    with database.write() as connection:
        connection.execute(
            text(_RUNS), {"count": count, "start": int(start.timestamp()), "suite": suite, "digests": digests}
        )
        connection.execute(text(_LABELS))
