"""Finds the runs that named an image."""

import re

from sqlalchemy import ColumnElement, or_

from faultwright.grading.images import SHORT_DIGEST
from faultwright.store.tables import runs


def of_build(build: str) -> ColumnElement[bool]:
    """`build` is its id, or as much of its digest as reports show, or more. No index serves this."""
    same: ColumnElement[bool] = runs.c.image["build"].as_string() == build
    digest = build.lower().removeprefix("sha256:")
    if re.fullmatch(f"[0-9a-f]{{{SHORT_DIGEST},}}", digest):
        return or_(same, runs.c.image["sha256"].as_string().startswith(digest))
    return same
