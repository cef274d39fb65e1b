"""A run: its summary, and its document, which is folded from its events."""

from faultwright.records.run.document import (
    Facts,
    Incident,
    NotRun,
    Outage,
    PhaseRecord,
    Run,
    Scorecard,
    changed_facts,
    not_run_within,
)
from faultwright.records.run.folding import INCIDENTS, fold, tally
from faultwright.records.run.summary import Links, RunPage, RunSummary, State, page_link, titles

__all__ = [
    "INCIDENTS",
    "Facts",
    "Incident",
    "Links",
    "NotRun",
    "Outage",
    "PhaseRecord",
    "Run",
    "RunPage",
    "RunSummary",
    "Scorecard",
    "State",
    "changed_facts",
    "fold",
    "not_run_within",
    "page_link",
    "tally",
    "titles",
]
