"""Clears a lab host's state folder of runs that ended long ago."""

import shutil
from contextlib import suppress
from datetime import timedelta

from faultwright.system.clock import now
from faultwright_worker.lab.host.host import LabHost

KEEP_FOR = timedelta(days=30)


def forget_old_runs(station: LabHost) -> None:
    before, live = now() - KEEP_FOR, False
    for run in (station.folder / "runs").glob("*"):
        opened = (run / "journal").exists()
        live = live or (opened and not (run / "closed").exists())
        # A host that only took batches of a run has no journal of it, and is never told that it has ended.
        with suppress(OSError):
            if (run / "closed" if opened else run).stat().st_mtime < before.timestamp():
                shutil.rmtree(run)
    if not (live or station.shares_evidence):
        station.evidence.discard(station.evidence.digests(), before)
