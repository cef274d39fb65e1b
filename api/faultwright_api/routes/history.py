"""The routes that look across runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from faultwright.records.history import History, HistoryFilter, SuiteComparison
from faultwright_api.routes.dependencies import HistoriesForViewer

router = APIRouter(tags=["history"])


@router.get("/history")
def get_history(histories: HistoriesForViewer, wanted: Annotated[HistoryFilter, Query()]) -> History:
    """A scenario's newest runs, as one series for each combination of its variables and rig."""
    return histories.history(wanted)


@router.get("/suites/{suite}/compare/{later}")
def compare_suites(histories: HistoriesForViewer, suite: str, later: str) -> SuiteComparison:
    """What is newly failing, fixed and slower in the second suite. Both must have finished."""
    return histories.compare(suite, later)
