"""The tables. A change here needs a migration, and a test compares the two."""

from faultwright.store.tables.columns import LookupKey, SafeText, UtcDateTime, as_stored, metadata
from faultwright.store.tables.of_hosts import hosts, queues
from faultwright.store.tables.of_rigs import rigs
from faultwright.store.tables.of_runs import (
    events,
    run_evidence,
    run_labels,
    run_measures,
    runs,
    suite_labels,
    suites,
)
from faultwright.store.tables.of_service import blobs, meta, output, schedules, sign_ins, tokens
from faultwright.store.tables.of_webhooks import deliveries, host_outages, subscriptions

__all__ = [
    "LookupKey",
    "SafeText",
    "UtcDateTime",
    "as_stored",
    "blobs",
    "deliveries",
    "events",
    "host_outages",
    "hosts",
    "meta",
    "metadata",
    "output",
    "queues",
    "rigs",
    "run_evidence",
    "run_labels",
    "run_measures",
    "runs",
    "schedules",
    "sign_ins",
    "subscriptions",
    "suite_labels",
    "suites",
    "tokens",
]
