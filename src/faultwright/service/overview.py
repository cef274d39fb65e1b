"""Sums up the lab, and one rig's queue. No answer grows with the number of runs."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from faultwright.records.lab import LabOverview, RigQueue
from faultwright.records.requests import RunFilter
from faultwright.records.suite_requests import SuiteFilter
from faultwright.records.wire import updated
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.service.lab.rigs import Rigs
from faultwright.service.runs import Runs
from faultwright.service.suites import Suites
from faultwright.store import runs
from faultwright.store.listing import of_runs
from faultwright.system.clock import now

_QUESTIONS, _RUNS, _SUITES = 50, 15, 5


@dataclass(frozen=True)
class Overview:
    runs: Runs
    rigs: Rigs

    def lab(self, period: timedelta) -> LabOverview:
        since, listed = now() - period, self.rigs.rigs(with_queues=False)
        with self.runs.uow.read() as connection:
            counts = of_runs.counts(connection, since)
        return LabOverview(
            since=since,
            counts=counts,
            waiting=self.runs.runs(RunFilter(state="waiting", limit=_QUESTIONS)),
            running=self.runs.runs(RunFilter(state="running", limit=_RUNS)),
            failed=self.runs.runs(RunFilter(outcome="failed", finished_since=since, limit=_RUNS)),
            incomplete=self.runs.runs(RunFilter(outcome="incomplete", finished_since=since, limit=_RUNS)),
            suites=Suites(self.runs).suites(SuiteFilter(limit=_SUITES)),
            rig_counts=Counter(rig.state for rig in listed),
            quarantined=[rig for rig in listed if rig.state == "quarantined"],
            hosts=HostUpkeep(self.runs.uow, self.runs.caller).hosts(),
        )

    def queue(self, rig: str, start: int, limit: int) -> RigQueue:
        """`start` is how many runs to pass over."""
        found = self.rigs.rig(rig)
        with self.runs.uow.read() as connection:
            shown = runs.find_all(connection, found.queue[start : start + limit])
            running = runs.find_all(connection, [found.run] if found.run else [])
        return RigQueue(
            rig=updated(found, queue=[], hold_runs=[]),
            running=next(map(self.runs.summary_of, running), None),
            runs=[self.runs.summary_of(row) for row in shown],
            next=str(start + limit) if len(found.queue) > start + limit else None,
        )
