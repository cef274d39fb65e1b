"""What a client sends to start, list and rerun suites."""

from typing import Annotated

from pydantic import Field

from faultwright.records.events import Outcome
from faultwright.records.requests import Cursor, HoldIds, Labels, Line, Request, Word
from faultwright.records.run import State


class RerunRequest(Request):
    failed: bool = Field(False, description="Repeat only the runs that did not pass.")
    callback_url: Line | None = Field(None, description="Replaces the first suite's.")
    labels: Labels = Field({}, description="Added to the first suite's and to its runs'.")
    hold: HoldIds | None = Field(None, description="As for a run. The first suite's holds are not kept.")


class SuiteFilter(Request):
    """Which suites to list. Every condition must hold."""

    name: Word | None = None
    state: State | None = None
    outcome: Outcome | None = None
    label: Annotated[
        list[Line], Field(max_length=16, description="`KEY=VALUE`, or `KEY` for any value.")
    ] = []
    cursor: Cursor | None = None
    limit: int = Field(50, ge=1, le=500)
