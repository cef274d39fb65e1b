"""The front desk of a service: everything that people and lab hosts can ask, answered from the database.

It never talks to Temporal. It stores what was asked and rings for the reconciler, so a request that was
answered is never lost, whatever is down at the time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection

from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Offer, Welcome
from faultwright.protocol.service import MANIFEST
from faultwright.protocol.stored import Manifest
from faultwright.protocol.workflow import RunResult
from faultwright.records.event_types import RunSubmitted
from faultwright.records.events import Answer, Cleanup, Event
from faultwright.records.lab import Hold, Host, Rig
from faultwright.records.requests import RulingRequest, RunFilter, RunOptions
from faultwright.records.run import Links, Run, RunPage, RunSummary, fold
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright.service import new_run
from faultwright.service.notifier import WORK, Notifier
from faultwright.service.validate import ValidSubmission, examine
from faultwright.store import hosts, rigs, rulings, runs, transitions, workflow_sync
from faultwright.store.database import Database
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.system.evidence import Store, checked, digest_of
from faultwright.telemetry.base import Origin, Telemetry, Trace

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

SERVICE = "service"
"""The owner of a service's runs. Each local `run` command is an owner of its own."""


@dataclass(frozen=True)
class Desk:
    database: Database
    store: Store
    catalog: Catalog
    owner: str = SERVICE
    caller: str = "nobody"
    """Whose name goes on what is done through this desk."""
    attended: bool = True
    """Whether a run may wait for a person, where neither its scenario nor its options say."""
    destinations: WebhookAllowlist = field(default_factory=WebhookAllowlist)
    notifier: Notifier = field(default_factory=Notifier)
    interrupted: Callable[[str], bool] = lambda owner: False
    """Whether an owner's process has died."""
    telemetry: Telemetry = field(default_factory=Telemetry)
    webhook_secrets: Sequence[str] = ()
    """What a `callback_url`'s webhooks are signed with."""
    cipher: "Cipher | None" = None
    payload_key: str | None = None
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    temporal_ui: str | None = None

    def serving(self, caller: str) -> Self:
        return replace(self, caller=caller)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, after which those who follow its runs are told what it added."""
        news: dict[str, list[Event]] = {}
        with self.database.write() as connection:
            connection.info[runs.NEWS] = news
            try:
                yield connection
            finally:
                if not connection.invalidated:
                    del connection.info[runs.NEWS]
            rows = [runs.find(connection, run) for run in news]
        for row in rows:
            self.telemetry.recorded(runs.summary(row), row.trace and Trace(**row.trace), news[row.id])
        self.notifier.notify(*news)

    def examine(self, bundle: Bundle, options: RunOptions) -> ValidSubmission:
        """Raises for a submission that would be refused."""
        if options.callback_url:
            self.destinations.check(options.callback_url)
            if not self.webhook_secrets:
                raise FaultwrightError(
                    "callback_url: this service has no FAULTWRIGHT_WEBHOOK_SECRET to sign with"
                )
        with self.database.read() as connection:
            offers = [host.offer for host in hosts.known(connection, self.owner)]
        return examine(bundle, options, self.catalog, offers, trusted=self.owner != SERVICE)

    def submit(
        self,
        bundle: Bundle,
        options: RunOptions,
        idempotency_key: str | None = None,
        origin: Origin | None = None,
    ) -> Run:
        """Nothing is stored for a submission that is refused."""
        began, manifest = now(), Manifest.of(bundle).encoded()
        fingerprint = digest_of(manifest + options.model_dump_json(exclude_defaults=True).encode())
        with self.database.read() as connection:
            row = runs.by_key(connection, self.caller, idempotency_key) if idempotency_key else None
        if row is None:
            intake, trace = self.examine(bundle, options), self.telemetry.begin(origin)
            earlier = self._ties(intake, options)
            evidence = {f"input/{name}": self.store.put(data) for name, data in bundle.files.items()}
            evidence[MANIFEST] = self.store.put(manifest)
            values = new_run.queued_row(intake, options, self.owner, self.caller, attended=self.attended)
            values |= {
                **earlier.columns,
                "manifest": evidence[MANIFEST],
                "idempotency_key": idempotency_key,
                "fingerprint": fingerprint,
                "trace": trace.model_dump() if trace else None,
            }
            with self.database.write() as connection:
                row = runs.add(connection, earlier.digests, **values)
                if row.id == values["id"]:
                    queued = RunSubmitted(key="queued", message="submitted", evidence=evidence)
                    runs.append(connection, row.id, [queued.event()])
            self.notifier.notify(WORK)
            if row.id == values["id"]:
                self.telemetry.submitted(runs.summary(row), trace, began, origin)
        if row.fingerprint != fingerprint:
            raise FaultwrightError(
                f"this Idempotency-Key was used for another request, which made run {row.id}"
            )
        return self.run(row.id)

    def _ties(self, intake: ValidSubmission, options: RunOptions) -> new_run.EarlierRuns:
        if not options.rejudge:
            return new_run.link_baseline(self.database, intake.needs)
        if options.rig or options.baseline:
            raise FaultwrightError("a rejudge takes no rig and no baseline: both are as in the recording")
        return new_run.link_rejudged(self.database, self.store, intake.needs, options.rejudge, self.run)

    def adjudicate(self, run: str, ruling: RulingRequest) -> Run:
        found = self.run(run)
        with self.writing() as connection:
            rulings.add(connection, found, ruling, self.caller)
        return self.run(found.id)

    def refuse(self, name: str, reason: str, options: RunOptions, idempotency_key: str | None = None) -> Run:
        """Record a scenario that could not even be read as a run that proved nothing."""
        values = new_run.new_row(name, options, self.owner, self.caller)
        ending = RunResult(
            run=values["id"], outcome="incomplete", reason=reason, cleanup=Cleanup(state="not_needed")
        )
        with self.writing() as connection:
            row = runs.add(connection, [], **values, idempotency_key=idempotency_key)
            if row.id == ending.run:
                transitions.finish(connection, ending)
        self.notifier.notify(WORK)
        return self.run(row.id)

    def run(self, run: str) -> Run:
        with self.database.read() as connection:
            row = runs.find(connection, run)
            return fold(self._summary(row), (event for _, event in runs.history(connection, row.id)))

    def summary(self, run: str) -> RunSummary:
        with self.database.read() as connection:
            return self._summary(runs.find(connection, run))

    def unfinished(self) -> dict[str, list[str]]:
        """The ids of the runs that have not finished, by owner."""
        with self.database.read() as connection:
            return runs.unfinished(connection)

    def runs(self, wanted: RunFilter) -> RunPage:
        with self.database.read() as connection:
            rows = runs.page(connection, wanted)
        shown = rows[: wanted.limit]
        cursor = str(shown[-1].seq) if len(rows) > len(shown) else None
        return RunPage(runs=[self._summary(row) for row in shown], next=cursor)

    def _summary(self, row: RunRow) -> RunSummary:
        path = f"/v1/runs/{row.id}"
        shown = self.temporal_ui and row.workflow_id and row.owner == self.owner
        ui = f"{self.temporal_ui}/namespaces/{self.temporal_namespace}/workflows/{row.id}" if shown else None
        links = Links(
            temporal_ui=ui,
            self=path,
            events=f"{path}/events",
            junit=f"{path}/report.xml",
            report=f"{path}/report.html",
        )
        orphan = row.state != "finished" and self.interrupted(row.owner)
        waiting_for = f"`faultwright resume {row.id}`: its process has died" if orphan else row.waiting_for
        return updated(runs.summary(row), links=links, waiting_for=waiting_for)

    def events(self, run: str, after: int) -> tuple[list[tuple[int, Event]], bool]:
        """The next events with their positions, and whether none will follow them."""
        most = 500
        with self.database.read() as connection:
            row = runs.find(connection, run)
            found = runs.history(connection, row.id, after, most)
        return found, row.state == "finished" and len(found) < most

    def follow(self, run: str) -> Iterator[Event]:
        """Every event of the run, as it happens, until the run has finished."""
        after, ended = 0, False
        with self.notifier.subscribe(run) as wait:
            while not ended:
                found, ended = self.events(run, after)
                yield from (event for _, event in found)
                if found:
                    after = found[-1][0]
                elif not ended:
                    wait()

    def evidence(self, run: str, digest: str) -> bytes:
        checked(digest)
        with self.database.read() as connection:
            row = runs.find(connection, run)
            if not runs.refers(connection, row.id, digest):
                raise NotFound(f"run {row.id} has no evidence {digest}")
        return self.store.get(digest)

    def locate(self, run: str, digest: str) -> str:
        """Where a person finds the evidence."""
        return self.store.where(digest)

    def cancel(self, run: str) -> Run:
        """A run that has finished stays as it is."""
        with self.writing() as connection:
            row = runs.find(connection, run, lock=True)
            if row.state != "finished" and not row.stop:
                runs.change(connection, row.id, cancelled_by=self.caller)
            transitions.stop(connection, row, f"cancelled by {self.caller}")
        self.notifier.notify(WORK)
        return self.run(row.id)

    def decide(self, run: str, answer: Answer, note: str | None = None, about: str | None = None) -> Run:
        with self.writing() as connection:
            run = transitions.decide(connection, run, answer, self.caller, note, about)
        self.notifier.notify(WORK)
        return self.run(run)

    def hosts(self) -> list[Host]:
        with self.database.read() as connection:
            return [host.public() for host in hosts.known(connection, self.owner)]

    def rigs(self) -> list[Rig]:
        with self.database.read() as connection:
            return rigs.listed(connection)

    def quarantine(self, rig: str, reason: str) -> Rig:
        with self.database.write() as connection:
            rigs.quarantine(connection, rig, f"by {self.caller}: {reason}")
        return self._changed(rig)

    def release(self, rig: str) -> Rig:
        with self.database.write() as connection:
            rigs.release(connection, rig, self.caller)
        return self._changed(rig)

    def hold(self, rig: str, seconds: float, renew: str | None = None) -> Hold:
        with self.database.write() as connection:
            return rigs.hold(connection, rig, self.caller, seconds, renew)

    def end_hold(self, rig: str, hold: str) -> None:
        with self.database.write() as connection:
            rigs.end_hold(connection, rig, hold)
        self.notifier.notify(WORK)

    def _changed(self, name: str) -> Rig:
        self.notifier.notify(WORK)
        return next(rig for rig in self.rigs() if rig.name == name)

    def register(self, host: str, offer: Offer) -> Welcome:
        database = self.database.id
        with self.database.write() as connection:
            cleared = hosts.register(connection, self.owner, host, offer)
            live = workflow_sync.on_host(connection, self.owner, host)
        self.notifier.notify(WORK)
        return Welcome(
            database=database,
            temporal_address=self.temporal_address,
            temporal_namespace=self.temporal_namespace,
            payload_key=self.payload_key,
            cleared=cleared,
            workflows=live,
        )

    def needed_by(self, host: str, digest: str) -> bool:
        with self.database.read() as connection:
            return runs.needed_by(connection, host, digest)

    def download(self, digest: str) -> bytes:
        return self.store.get(digest)

    def missing(self, digests: Sequence[str]) -> list[str]:
        return self.store.missing(digests)

    def upload(self, data: bytes) -> None:
        self.store.put(data)
