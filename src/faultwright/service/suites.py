"""Submits, reads, cancels and reruns suites."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from faultwright.errors import Conflict, FaultwrightError
from faultwright.grading.suite import worst
from faultwright.protocol.stored import StoredSuite
from faultwright.records.run import Links, Run, page_link
from faultwright.records.suite import NewSuite, RefusedMember, Suite, SuitePage, SuiteSummary
from faultwright.records.suite_requests import RerunRequest, SuiteFilter
from faultwright.records.wire import updated
from faultwright.service.notifier import end_of
from faultwright.service.runs import SERVICE, Runs
from faultwright.service.submitting import members, other_image
from faultwright.service.submitting.admission import Admission, Admitted, insert
from faultwright.store import runs, suites, transitions
from faultwright.store.database import lock_rigs
from faultwright.store.listing import of_suites
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of
from faultwright.telemetry.base import Origin, Trace
from faultwright.wording import clip


@dataclass(frozen=True)
class Suites:
    """A `SuiteService` on the database. New suites have the owner and the caller of `runs`."""

    runs: Runs

    def submit_suite(
        self, new: NewSuite, idempotency_key: str | None = None, origin: Origin | None = None
    ) -> Suite:
        """Queue all of the runs in one transaction. Nothing is stored for a suite that is refused."""
        new, admission = members.expanded(new), self.runs.admission()
        fingerprint = digest_of(StoredSuite.of(members.unsigned(new), admission.digest_of).encoded())
        if not (earlier := self._repeated(idempotency_key, fingerprint)):
            request = {"idempotency_key": idempotency_key, "fingerprint": fingerprint}
            earlier = self._add(new, admission, members.admit_all(admission, new), origin, **request)
        return self.suite(earlier)

    def refuse(self, new: NewSuite, reason: str, idempotency_key: str) -> Suite:
        """Record a suite that was refused whole as one `incomplete` run, so that its webhook still fires."""
        if earlier := self.submitted_with(idempotency_key):
            return self.suite(earlier)
        admission = self.runs.admission()
        only = members.refused(admission, RefusedMember(new.name, reason), new)
        return self.suite(
            self._add(new, admission, [only], None, idempotency_key=idempotency_key, fingerprint="")
        )

    def rerun(
        self,
        suite: str,
        asked: RerunRequest | None = None,
        idempotency_key: str | None = None,
        origin: Origin | None = None,
        *,
        keep_callbacks: bool = True,
    ) -> Suite:
        """A new suite from the stored inputs, which are checked again as any new submission of ours is."""
        asked = asked or RerunRequest()
        with self.runs.uow.read() as connection:
            first = suites.find(connection, suite)
            rows = runs.of_suite(connection, first.id)
        request = asked.unsigned().model_dump_json(exclude_defaults=True)
        fingerprint = digest_of(f"rerun {first.id} {request}".encode())
        if earlier := self._repeated(idempotency_key, fingerprint):
            return self.suite(earlier)
        if first.owner == SERVICE != self.runs.owner:
            # A local run is trusted, and what was sent to the service is not.
            raise Conflict(f"suite {first.id} belongs to the service. Rerun it there, with --server")
        if not first.outcome:
            raise Conflict(f"suite {first.id} has not finished. Wait for it, or cancel it")
        if not (repeated := [row for row in rows if not (asked.failed and row.outcome == "passed")]):
            raise Conflict(f"every run of suite {first.id} passed, so there is nothing to rerun")
        self.runs.validator.check_image(asked.image)
        keep_labels = True
        if asked.image and other_image.lacking(repeated, asked.image):
            with self.runs.uow.read() as connection:
                other_image.check_no_pass_is_kept(connection, first, len(repeated), asked.image)
            # Labels may name the earlier image's commit, and callbacks wait for a verdict on it.
            keep_labels = keep_callbacks = False
        new = StoredSuite(
            name=first.name,
            members=members.to_repeat(
                repeated, asked, keep_labels=keep_labels, keep_callbacks=keep_callbacks
            ),
            callback_url=asked.callback_url or (first.callback_url if keep_callbacks else None),
            labels=members.merged_labels(first.labels if keep_labels else {}, asked.labels),
            keep_going=True,
        ).restore(self.runs.store.get)
        new, admission = members.expanded(new), self.runs.admission()
        columns = {
            "idempotency_key": idempotency_key,
            "fingerprint": fingerprint,
            "reruns": first.id,
            "earlier_outcome": worst(first.outcome, first.earlier_outcome or "passed"),
        }
        return self.suite(self._add(new, admission, members.admit_all(admission, new), origin, **columns))

    def _repeated(self, key: str | None, fingerprint: str) -> str | None:
        """The id of the suite that the same request has made."""
        with self.runs.uow.read() as connection:
            row = suites.by_key(connection, self.runs.caller, key) if key else None
        if row and row.fingerprint != fingerprint:
            raise FaultwrightError(
                f"this Idempotency-Key was used for another request, which made suite {row.id}"
            )
        return str(row.id) if row else None

    def _add(
        self,
        new: NewSuite,
        admission: Admission,
        admitted: list[Admitted],
        origin: Origin | None,
        **columns: Any,
    ) -> str:
        uow, id, began = self.runs.uow, suites.new_id(), now()
        for each in admitted:
            trace = uow.telemetry.begin(origin)
            each.columns.update(suite=id, trace=trace and trace.model_dump())
        admission.store_files()
        with uow.write(wake_reconciler=True) as connection:
            added = suites.add(
                connection,
                **columns,
                id=id,
                owner=self.runs.owner,
                name=clip(new.name, 200),
                labels=new.labels or {},
                callback_url=admission.validator.stored_callback(new.callback_url),
                submitted_by=self.runs.caller,
                created_at=began,
            )
            rows = insert(connection, admitted) if added else []
        for row in rows:
            uow.telemetry.submitted(runs.summary(row), row.trace and Trace(**row.trace), began, origin)
        return id if added else str(self._repeated(columns["idempotency_key"], columns["fingerprint"]))

    def submitted_with(self, idempotency_key: str) -> str | None:
        """The id of the suite that the caller submitted or reran under this key."""
        with self.runs.uow.read() as connection:
            row = suites.by_key(connection, self.runs.caller, idempotency_key)
        return str(row.id) if row else None

    def suite(self, suite: str) -> Suite:
        with self.runs.uow.read() as connection:
            [summary] = suites.summaries(connection, [suites.find(connection, suite)])
            rows = runs.of_suite(connection, summary.id)
        return Suite(**dict(self._linked(summary)), runs=[self.runs.summary_of(row) for row in rows])

    def with_documents(self, suite: str) -> tuple[Suite, list[Run]]:
        """For a report. The suite is read first, so a finished one has only finished runs."""
        found = self.suite(suite)
        return found, [self.runs.run(run.id) for run in found.runs]

    def summary(self, suite: str) -> SuiteSummary:
        with self.runs.uow.read() as connection:
            return self._linked(*suites.summaries(connection, [suites.find(connection, suite)]))

    def owner_of(self, suite: str) -> str:
        with self.runs.uow.read() as connection:
            return str(suites.find(connection, suite).owner)

    def suites(self, wanted: SuiteFilter) -> SuitePage:
        with self.runs.uow.read() as connection:
            rows = of_suites.page(connection, wanted)
            shown = suites.summaries(connection, rows[: wanted.limit])
        cursor = str(rows[wanted.limit - 1].seq) if len(rows) > len(shown) else None
        return SuitePage(suites=[self._linked(each) for each in shown], next=cursor)

    def subscribe_to_end(self, suite: str) -> AbstractContextManager[Callable[[], Awaitable[None]]]:
        """Yields a function that waits until the suite, given by its whole id, may have finished."""
        return self.runs.uow.notifier.subscribe_async(end_of(suite))

    def cancel_suite(self, suite: str) -> Suite:
        """Cancel each run that has not finished. The suite finishes once they have been restored."""
        caller = self.runs.caller
        with self.runs.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)  # Every transaction that locks several runs takes this first.
            row = suites.find(connection, suite)
            if not (row.outcome or row.cancelled_by):
                suites.change(connection, row.id, cancelled_by=caller)
            transitions.cancel(connection, runs.of_suite(connection, row.id, lock_live=True), caller)
        return self.suite(row.id)

    def prioritize_suite(self, suite: str, priority: int) -> Suite:
        """Give each of its queued runs a new place."""
        with self.runs.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            row = suites.find(connection, suite)
            live = runs.of_suite(connection, row.id, lock_live=True)
            if not (queued := [each for each in live if each.state == "queued"]):
                raise Conflict(f"suite {row.id} has no queued run, and a priority only matters in the queue")
            transitions.prioritize(connection, queued, priority, self.runs.caller)
        return self.suite(row.id)

    def finish_left_over(self) -> None:
        """Finish each suite whose last run was ended by a replica of a release that knows no suites."""
        with self.runs.uow.read() as connection:
            left = suites.without_live_runs(connection)
        for suite in left:
            with self.runs.uow.write(wake_reconciler=True) as connection:
                lock_rigs(connection)
                transitions.finish_suite(connection, suite)

    def _linked(self, summary: SuiteSummary) -> SuiteSummary:
        path, page = f"/v1/suites/{summary.id}", page_link(self.runs.public_url, summary.id)
        links = Links(self=path, junit=f"{path}/report.xml", report=f"{path}/report.html", page=page)
        return updated(summary, links=links)
