"""Applies `FAULTWRIGHT_RETENTION` at intervals."""

import asyncio
import logging
import time
from datetime import timedelta

from faultwright.service.scheduling import retention
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.system.clock import now
from faultwright.system.evidence import Store
from faultwright.wording import count

_log = logging.getLogger(__name__)


class RetentionTimer:
    def __init__(self, uow: UnitOfWork, store: Store, keep_seconds: float) -> None:
        self._uow, self._store, self._keep_seconds = uow, store, keep_seconds
        self._next_prune = 0.0

    async def prune_if_due(self) -> None:
        if time.monotonic() >= self._next_prune:
            before = now() - timedelta(seconds=self._keep_seconds)
            if pruned := await asyncio.to_thread(retention.prune, self._uow, self._store, before):
                _log.info("Retention deleted %s", count(pruned, "run"))
            self._next_prune = time.monotonic() + min(self._keep_seconds / 10, 3600)
