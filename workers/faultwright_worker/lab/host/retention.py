"""Deletes a lab host's files of runs that ended long ago, and the evidence that no other run needs."""

import logging
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from faultwright.system.evidence import DIGEST, Evidence
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.run_folder import RunFolder

_log = logging.getLogger(__name__)

KEEP_FOR = timedelta(days=30)


def delete_old_runs(host: LabHost) -> None:
    """What cannot be read or deleted is left with a warning, and holds up nothing else."""
    before = host.clock.now() - KEEP_FOR
    needed: set[str] = set()
    unknown_until = 0.0
    for run in map(RunFolder, host.runs_folder.glob("*")):
        try:
            if _ended_before(run, before.timestamp()):
                _delete(run)
            elif not host.shares_evidence:
                needed |= _evidence_named(run)
        except OSError as error:
            _log.warning("the files of run %s are kept: %s", run.path.name, error)
            unknown_until = max(unknown_until, _last_written(run))
    if not host.shares_evidence:
        _delete_evidence(host.evidence, needed, unknown_until, before)


def _delete_evidence(evidence: Evidence, needed: set[str], unknown_until: float, before: datetime) -> None:
    """A run that cannot be read may need any evidence from before its last write, at `unknown_until`."""
    for digest in set(evidence.digests()) - needed:
        try:
            if evidence.path(digest).stat().st_mtime > unknown_until:
                evidence.discard([digest], before)
        except OSError as error:
            _log.warning("old evidence cannot be deleted: %s", error)


def _ended_before(run: RunFolder, moment: float) -> bool:
    # A host that only took batches of a run has no journal of it, and is never told that it has ended.
    ending = run.closed if run.journal.exists() else run.path
    return run.path.is_dir() and ending.exists() and ending.stat().st_mtime < moment


def _delete(run: RunFolder) -> None:
    """The journal goes first: one that is left without its `closed` file would be kept for ever."""
    try:
        with suppress(FileNotFoundError, IsADirectoryError):
            run.journal.unlink()
        shutil.rmtree(run.path)
    except OSError as error:
        _log.warning("the files of run %s cannot be deleted: %s", run.path.name, error)


def _evidence_named(run: RunFolder) -> set[str]:
    """Searched for as text, so that a damaged journal, or a later release's, keeps its evidence too."""
    named: set[str] = set()
    for journal in filter(
        Path.is_file, [run.journal, *run.path.glob("batch-*/journal"), *run.ledger.glob("*")]
    ):
        with journal.open(encoding="latin-1") as lines:
            named.update(digest for line in lines for digest in DIGEST.findall(line))
    return named


def _last_written(run: RunFolder) -> float:
    for path in (run.journal, run.path):
        with suppress(OSError):
            return path.stat().st_mtime
    return 0
