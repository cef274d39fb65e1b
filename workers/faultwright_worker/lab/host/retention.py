"""Deletes a lab host's files of runs that ended long ago."""

import shutil
from contextlib import suppress
from datetime import timedelta

from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.run_folder import RunFolder

KEEP_FOR = timedelta(days=30)


def delete_old_runs(host: LabHost) -> None:
    before, live = host.clock.now() - KEEP_FOR, False
    for run in map(RunFolder, host.runs_folder.glob("*")):
        opened = run.journal.exists()
        live = live or (opened and not run.closed.exists())
        # A host that only took batches of a run has no journal of it, and is never told that it has ended.
        with suppress(OSError):
            if (run.closed if opened else run.path).stat().st_mtime < before.timestamp():
                shutil.rmtree(run.path)
    if not (live or host.shares_evidence):
        host.evidence.discard(host.evidence.digests(), before)
