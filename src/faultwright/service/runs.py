"""Submits, reads, follows, pauses, cancels and answers runs."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound
from faultwright.protocol.service import DEFAULT_PAUSE, LONGEST_PAUSE
from faultwright.protocol.workflow import RunControl
from faultwright.records.events import Answer, Event
from faultwright.records.requests import RulingRequest, RunFilter, RunOptions, SeenPause
from faultwright.records.run import Links, Run, RunPage, RunSummary, fold, page_link
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright.service.notifier import end_of
from faultwright.service.rulings import ruling_event
from faultwright.service.submitting.admission import Admission, Admitted, insert
from faultwright.service.submitting.validate import Validator
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import pauses, runs, suites, transitions, workflow_sync
from faultwright.store.database import lock_rigs
from faultwright.store.listing import of_runs
from faultwright.store.runs import RunRow
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now
from faultwright.system.evidence import Store, checked, digest_of
from faultwright.telemetry.base import Origin

SERVICE = "service"
"""The owner of a service's runs. Each local `run` command is an owner of its own."""


@dataclass(frozen=True, kw_only=True)
class Runs:
    """A `RunService` on the database."""

    uow: UnitOfWork
    store: Store
    validator: Validator
    owner: str
    """The owner of the runs that are submitted here. Any owner's runs can be read."""
    caller: str
    """The name that is recorded as having submitted, cancelled or decided."""
    attended: bool
    """Whether a run may wait for a person, if neither its scenario nor its options say."""
    is_interrupted: Callable[[str], bool]
    """Whether an owner's process has died."""
    workflows_url: str | None
    """The page of the Temporal UI that lists this owner's workflows."""
    names_workflows: bool
    """Whether a new run's workflow id may have the scenario's name, which Temporal would hold unencrypted."""
    public_url: str | None
    """Where a person's browser reaches the service."""

    def submit(
        self,
        bundle: Bundle,
        options: RunOptions,
        idempotency_key: str | None = None,
        origin: Origin | None = None,
    ) -> Run:
        """Queue a run. Nothing is stored for a submission that is refused."""
        began, admission = now(), self.admission()
        manifest = admission.manifest(bundle).encoded()
        fingerprint = digest_of(manifest + options.unsigned().model_dump_json(exclude_defaults=True).encode())
        with self.uow.read() as connection:
            row = runs.by_key(connection, self.caller, idempotency_key) if idempotency_key else None
        if row is None:
            admitted, trace = admission.admit(bundle, options), self.uow.telemetry.begin(origin)
            admission.store_files()
            row = self._add(
                admitted,
                idempotency_key=idempotency_key,
                fingerprint=fingerprint,
                trace=trace.model_dump() if trace else None,
            )
            if row.id == admitted.columns["id"]:
                self.uow.telemetry.submitted(runs.summary(row), trace, began, origin)
        if row.fingerprint != fingerprint:
            raise FaultwrightError(
                f"this Idempotency-Key was used for another request, which made run {row.id}"
            )
        return self.run(row.id)

    def refuse(self, name: str, reason: str, options: RunOptions, idempotency_key: str | None = None) -> Run:
        """Record a scenario that cannot be run as a finished run, with the outcome `incomplete`."""
        refused = self.admission().refuse(name, reason, options)
        return self.run(self._add(refused, idempotency_key=idempotency_key).id)

    def admission(self) -> Admission:
        return Admission(
            validator=self.validator,
            store=self.store,
            caller=self.caller,
            attended=self.attended,
            names_workflows=self.names_workflows,
            document=self.run,
        )

    def _add(self, admitted: Admitted, **columns: Any) -> RunRow:
        """The new run's row, or that of an earlier run with its idempotency key."""
        admitted.columns.update(columns)
        with self.uow.write(wake_reconciler=True) as connection:
            added = insert(connection, [admitted])
            row = added[0] if added else runs.by_key(connection, self.caller, columns["idempotency_key"])
        assert row
        return row

    def run(self, run: str) -> Run:
        with self.uow.read() as connection:
            row = runs.find(connection, run)
            return fold(self.summary_of(row), (event for _, event in runs.history(connection, row.id)))

    def summary(self, run: str) -> RunSummary:
        with self.uow.read() as connection:
            return self.summary_of(runs.find(connection, run))

    def unfinished(self) -> dict[str, list[str]]:
        """The ids of the runs that have not finished, by owner."""
        with self.uow.read() as connection:
            return runs.unfinished(connection)

    def owner_of(self, run: str) -> str:
        with self.uow.read() as connection:
            return str(runs.find(connection, run).owner)

    def of_owner(self, owner: str) -> list[str]:
        """The ids of all the owner's runs, oldest first."""
        with self.uow.read() as connection:
            return runs.of_owner(connection, owner)

    def submitted_with(self, idempotency_key: str) -> str | None:
        """The id of the run that the caller submitted, or had refused, under this key."""
        with self.uow.read() as connection:
            row = runs.by_key(connection, self.caller, idempotency_key)
        return str(row.id) if row else None

    def runs(self, wanted: RunFilter) -> RunPage:
        with self.uow.read() as connection:
            if wanted.suite:
                wanted = wanted.model_copy(update={"suite": suites.find(connection, wanted.suite).id})
            rows = of_runs.page(connection, wanted)
        shown = rows[: wanted.limit]
        cursor = of_runs.cursor_after(shown[-1], wanted) if len(rows) > len(shown) else None
        return RunPage(runs=[self.summary_of(row) for row in shown], next=cursor)

    def summary_of(self, row: RunRow) -> RunSummary:
        path = f"/v1/runs/{row.id}"
        links = Links(
            temporal_ui=self._temporal_link(row),
            self=path,
            events=f"{path}/events",
            junit=f"{path}/report.xml",
            report=f"{path}/report.html",
            page=page_link(self.public_url, row.id),
        )
        interrupted = row.state != "finished" and self.is_interrupted(row.owner)
        return updated(runs.summary(row, interrupted=interrupted), links=links)

    def _temporal_link(self, row: RunRow) -> str | None:
        """A live run's workflow is about to be started, if it has not been."""
        exists = row.workflow_id and (row.workflow_started or row.state != "finished")
        if self.workflows_url and exists and row.owner == self.owner:
            return f"{self.workflows_url}/{quote(row.workflow_id, safe='=')}"
        return None

    def events(self, run: str, after: int) -> tuple[list[tuple[int, Event]], bool]:
        """The events after this position, each with its own, and whether they are the run's last."""
        limit = 500
        with self.uow.read() as connection:
            row = runs.find(connection, run)
            found = runs.history(connection, row.id, after, limit)
        return found, row.state == "finished" and len(found) < limit

    def follow(self, run: str) -> Iterator[Event]:
        """Every event of the run, as it happens, until the run has finished."""
        after, ended = 0, False
        with self.uow.notifier.subscribe(run) as wait:
            while not ended:
                found, ended = self.events(run, after)
                yield from (event for _, event in found)
                if found:
                    after = found[-1][0]
                elif not ended:
                    wait()

    def subscribe_async(self, run: str) -> AbstractContextManager[Callable[[], Awaitable[None]]]:
        """Yields a function that waits until the run, given by its whole id, may have changed."""
        return self.uow.notifier.subscribe_async(run)

    def subscribe_to_end(self, run: str) -> AbstractContextManager[Callable[[], Awaitable[None]]]:
        """Like `subscribe_async`, for one who waits only for the outcome."""
        return self.uow.notifier.subscribe_async(end_of(run))

    def evidence(self, run: str, digest: str) -> bytes:
        checked(digest)
        with self.uow.read() as connection:
            row = runs.find(connection, run)
            if not runs.refers(connection, row.id, digest):
                raise NotFound(f"run {row.id} has no evidence {digest}")
        return self.store.get(digest)

    def locate(self, run: str, digest: str) -> str:
        """The path or description that tells a person where the evidence is."""
        return self.store.where(digest)

    def cancel(self, run: str, *, if_pause: SeenPause = None) -> Run:
        """A run that has finished stays as it is."""
        with self.uow.write(wake_reconciler=True) as connection:
            row = pauses.locked_as_seen(connection, run, if_pause)
            transitions.cancel(connection, [row], self.caller)
        return self.run(row.id)

    def stop(self, run: str, reason: str) -> None:
        """Like `cancel`, for a reason that is no person's wish."""
        with self.uow.write(wake_reconciler=True) as connection:
            transitions.stop(connection, runs.find(connection, run, lock=True), reason)

    def pause(
        self, run: str, seconds: float = DEFAULT_PAUSE, *, overrule: bool = True, if_pause: SeenPause = None
    ) -> Run:
        """Have the run stand still before its next step. Only with `overrule` is another's pause changed."""
        if not 1 <= seconds <= LONGEST_PAUSE:
            raise FaultwrightError(
                f"a pause lasts from 1s to {LONGEST_PAUSE // 3600}h, and not {show_duration(seconds)}. "
                "For more time, pause the run again before that is over"
            )
        with self.uow.write(wake_reconciler=True) as connection:
            row = pauses.locked_as_seen(connection, run, if_pause)
            self._check_own_pause(row, overrule)
            pauses.ask(connection, row, self.caller, timedelta(seconds=seconds))
        return self.run(row.id)

    def unpause(self, run: str, *, overrule: bool = True, if_pause: SeenPause = None) -> Run:
        """A live run that has no pause stays as it is."""
        with self.uow.write(wake_reconciler=True) as connection:
            row = pauses.locked_as_seen(connection, run, if_pause)
            self._check_own_pause(row, overrule)
            if why := row.reason or row.stop:
                state = "has finished" if row.outcome else "is stopping"
                raise Conflict(f"run {row.id} cannot go on, since it {state}: {why}")
            pauses.end(connection, row, f"unpaused by {self.caller}")
        return self.run(row.id)

    def _check_own_pause(self, row: RunRow, overrule: bool) -> None:
        if not overrule and (pause := runs.pause_of(row)) and pause.by != self.caller:
            raise Denied(
                f"run {row.id} was paused by {pause.by}, who may be working on its rig. "
                "Changing that pause needs the role operator"
            )

    def prioritize(self, run: str, priority: int) -> Run:
        with self.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            row = runs.find(connection, run, lock=True)
            if row.state != "queued":
                raise Conflict(
                    f"run {row.id} is {row.state}, and a priority only matters while a run is queued"
                )
            transitions.prioritize(connection, [row], priority, self.caller)
        return self.run(row.id)

    def controls(self, host: str) -> list[RunControl]:
        """The job, the token and any reason to stop, for each of our own live runs on this host."""
        with self.uow.read() as connection:
            return workflow_sync.controls(connection, self.owner, host)

    def decide(
        self,
        run: str,
        answer: Answer,
        note: str | None = None,
        about: str | None = None,
        *,
        any_kind: bool = True,
        if_pause: SeenPause = None,
    ) -> Run:
        """Without `any_kind`, only a mismatch is answered. The other answers vouch for the rig's state."""
        with self.uow.write(wake_reconciler=True) as connection:
            asked = pauses.locked_as_seen(connection, run, if_pause).question
            if asked and asked["kind"] != "mismatch" and not any_kind:
                raise Denied(
                    f"a submitter may answer only a mismatch, and this question's kind is {asked['kind']}. "
                    "It needs the role operator"
                )
            run = transitions.decide(connection, run, answer, self.caller, note, about)
        return self.run(run)

    def adjudicate(self, run: str, ruling: RulingRequest) -> Run:
        """Add a person's ruling on a mismatch. Earlier rulings are kept, and a repeat adds nothing."""
        found = self.run(run)
        with self.uow.write() as connection:
            event = ruling_event(found, ruling, self.caller, now())
            runs.find(connection, found.id, lock=True)
            runs.append(connection, found.id, [event] if event else [])
        return self.run(found.id)
