"""Announces that a lab host has gone offline, and that it is back. Any number of replicas may do so."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from faultwright.records.host_outage import HostOutage, StrandedRun
from faultwright.service.lab.stuck import IdleLab, in_service, own_rigs
from faultwright.service.runs import SERVICE
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs, scheduling, webhook_outbox
from faultwright.store.database import lock_rigs
from faultwright.store.lab import backlog, hosts, outages, rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.system.clock import Clock
from faultwright.wording import clip

_log = logging.getLogger("faultwright.hosts")

ALARM_AFTER = 30
"""Seconds of silence that make an outage. A worker restarts in less."""
_LONGEST_GAP = 10
"""After more seconds than this between two checks, hosts may have been unable to register."""
_MOST_RUNS, _LONGEST_TITLE = 20, 200


class HostAlarms:
    """Counts a host's silence only while this process is listening, and by its own monotonic clock.

    So neither an absence of the service or the database, nor another replica's clock, raises an alarm.
    """

    def __init__(self, uow: UnitOfWork, is_interrupted: Callable[[str], bool], clock: Clock) -> None:
        self._uow, self._is_interrupted, self._clock = uow, is_interrupted, clock
        self._last_check = clock.monotonic()
        self._heard: dict[str, tuple[datetime, float]] = {}
        """For each host that is not drained: its `last_seen`, and when this process first read that."""

    def check(self) -> None:
        """Call it every second or so."""
        with self._uow.read() as connection:
            known, announced = hosts.known(connection, SERVICE), outages.announced(connection, SERVICE)
        silences = self._silences(known)
        # Registering needs the lock. Taking it well before an alarm shows whether a silent host could have.
        suspect = any(seconds > _LONGEST_GAP for name, seconds in silences.items() if name not in announced)
        if suspect or any(_has_returned(host, announced) for host in known):
            with self._uow.write() as connection:
                lock_rigs(connection)
                news = self._announce(connection)
            for type, outage in news:
                level = logging.INFO if outage.returned_at else logging.WARNING
                state = "online again" if outage.returned_at else "offline"
                _log.log(level, "host %s is %s", outage.host, state, extra={"event": type})
        self._last_check = self._clock.monotonic()

    def _silences(self, known: Sequence[KnownHost]) -> dict[str, float]:
        moment = self._clock.monotonic()
        before = self._heard if moment - self._last_check <= _LONGEST_GAP else {}
        self._heard = {}
        for host in known:
            if not host.drained:
                last_seen, since = before.get(host.name, (None, moment))
                self._heard[host.name] = host.last_seen, since if last_seen == host.last_seen else moment
        return {name: moment - since for name, (_, since) in self._heard.items()}

    def _announce(self, connection: Connection) -> list[tuple[str, HostOutage]]:
        known, announced = hosts.known(connection, SERVICE), outages.announced(connection, SERVICE)
        silences, news = self._silences(known), []
        for host in known:
            if _has_returned(host, announced):
                outages.end(connection, host)
                news.append(("host.online", self._describe(connection, host, known, announced[host.name])))
            elif host.name not in announced and silences.get(host.name, 0) >= ALARM_AFTER:
                outages.begin(connection, host)
                news.append(("host.offline", self._describe(connection, host, known, host.last_seen)))
        for type, outage in news:
            webhook_outbox.announce(connection, type, outage.model_dump(mode="json", exclude={"links"}), None)
        return news

    def _describe(
        self, connection: Connection, host: KnownHost, known: Sequence[KnownHost], last_seen: datetime
    ) -> HostOutage:
        others = [each for each in known if each is not host]
        with_it, without_it = (
            IdleLab(connection, [*others, each], self._is_interrupted)
            for each in (in_service(host), replace(host, online=False))
        )
        live = sorted(scheduling.live_on(connection, SERVICE, [host.name]), key=lambda row: row.seq)
        return HostOutage(
            host=host.name,
            last_seen=last_seen,
            returned_at=None if host.last_seen == last_seen else host.last_seen,
            rigs=[rig.name for rig in own_rigs(host, rigs.every(connection))],
            running=len(live),
            stranded=[
                StrandedRun(id=run.id, title=clip(run.title, _LONGEST_TITLE), rig=run.rig)
                for run in map(runs.summary, live[:_MOST_RUNS])
            ],
            queued=sum(
                each.size
                for each in backlog.queued(connection, SERVICE)
                if with_it.can_start(each.needs) and not without_it.can_start(each.needs)
            ),
        )


def _has_returned(host: KnownHost, announced: dict[str, datetime]) -> bool:
    return host.name in announced and host.last_seen != announced[host.name]
