"""Adds to the OpenAPI document the schemas, tags and examples that the routes' signatures do not give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from faultwright.plugins.catalog import Catalog
from faultwright.records.admin import ScheduleRequest
from faultwright.records.suite_requests import RerunRequest
from faultwright_api.problems import Problem

_TAGS = {
    "runs": "Start a scenario, follow it, act on it, and fetch its reports and evidence.",
    "suites": "Start many runs together, with one outcome and one report.",
    "history": "A scenario's past results, and what changed between two suites.",
    "lab": "What needs a person now.",
    "rigs": "The equipment that runs take turns on: queues, holds and quarantine.",
    "hosts": "List and drain lab hosts. The other routes are those that a worker calls.",
    "schedules": "Start a run or a suite at set times.",
    "webhooks": "Subscriptions to events, and the log of their deliveries.",
    "tokens": "Who may call the API, and in which role.",
    "sign-in": "How a browser signs in to the console.",
    "health": "Probes and metrics.",
}
"""In the order in which a viewer shows them. A tag that is not here follows, with no description."""

_BODIES: dict[str, dict[str, Any]] = {
    "decide_run": {"decision": "abort", "note": "Nobody is in the lab today"},
    "pause_run": {"for": "15m"},
    "prioritize_run": {"priority": 10},
    "adjudicate_run": {"ruling": "real", "reason": "Reproduced on a second rig"},
    "prioritize_suite": {"priority": 10},
    "rerun_suite": {"failed": False},
    "quarantine_rig": {"reason": "A cable is loose"},
    "release_rig": {},
    "hold_rig": {"seconds": 600},
    "queue_hold": {"rig": "bench-1", "seconds": 600},
    "drain_host": {"reason": "Kernel upgrade"},
    "subscribe": {"url": "https://ci.example.com/hooks/faultwright", "events": ["run.finished"]},
    "rotate_secret": {"overlap": "24h"},
    "create_token": {"name": "ci", "role": "submitter"},
    "sign_in": {"once": False},
}
"""Examples by operation. Without one, a viewer fills every field with `"string"`, which is refused."""


def complete(document: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(ScheduleRequest, "validation"), (RerunRequest, "validation"), (Problem, "serialization")],
        ref_template="#/components/schemas/{model}",
    )
    document["components"]["schemas"].update(schemas["$defs"])
    operations = [each for path in document["paths"].values() for each in path.values()]
    used = {tag for each in operations for tag in each.get("tags", [])}
    document["tags"] = [{"name": tag, "description": text} for tag, text in _TAGS.items() if tag in used]
    bodies = {
        each["operationId"]: each["requestBody"]["content"].get("application/json")
        for each in operations
        if "requestBody" in each
    }
    for operation in bodies.keys() & _BODIES.keys():
        bodies[operation]["example"] = _BODIES[operation]
    for vertical in catalog.verticals:
        for operation, body in _bodies_that_run(vertical.example).items():
            bodies[operation].setdefault("examples", {})[vertical.name] = {"value": body}
    return document


def _bodies_that_run(example: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """Examples by operation, from a vertical's scenario and the files that it names."""
    if not example:
        return {}
    scenario, *files = example
    run = {
        "scenario": scenario.read_text(encoding="utf-8"),
        "files": {file.name: file.read_text(encoding="utf-8") for file in files},
    }
    return {
        "submit_run": run,
        "submit_suite": {"name": "example", "runs": [run]},
        "create_schedule": {"name": "nightly", "cron": "0 2 * * *", "run": run},
    }
