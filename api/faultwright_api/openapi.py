"""Adds to the OpenAPI document the schemas and examples that the routes' signatures do not give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from faultwright.plugins.catalog import Catalog
from faultwright.records.admin import ScheduleRequest
from faultwright.records.suite_requests import RerunRequest
from faultwright_api.problems import Problem


def complete(document: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(ScheduleRequest, "validation"), (RerunRequest, "validation"), (Problem, "serialization")],
        ref_template="#/components/schemas/{model}",
    )
    document["components"]["schemas"].update(schemas["$defs"])
    body = document["paths"]["/v1/runs"]["post"]["requestBody"]["content"]["application/json"]
    body["examples"] = {
        vertical.name: {
            "value": {"scenario": files[0].read_text(encoding="utf-8"), "files": _texts(files[1:])}
        }
        for vertical in catalog.verticals
        if (files := vertical.example)
    }
    return document


def _texts(files: Sequence[Path]) -> dict[str, str]:
    return {file.name: file.read_text(encoding="utf-8") for file in files}
