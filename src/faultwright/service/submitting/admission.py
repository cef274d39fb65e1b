"""Makes the runs of one request ready to store. Nothing is stored until every one has been checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from sqlalchemy import Connection

from faultwright.errors import FaultwrightError
from faultwright.protocol.service import MANIFEST
from faultwright.protocol.stored import Manifest
from faultwright.protocol.ui_text import named_workflow
from faultwright.records.event_types import RunSubmitted
from faultwright.records.events import Event
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.scenario.bundle import Bundle
from faultwright.service.submitting import earlier_runs, new_run
from faultwright.service.submitting.validate import Validator, ValidSubmission
from faultwright.store import runs, transitions
from faultwright.store.runs import RunRow
from faultwright.system.evidence import Store, digest_of


@dataclass(frozen=True)
class Admitted:
    """A new run. It has either its first event or a refusal."""

    columns: dict[str, Any]
    submitted: Event | None = None
    refusal: str = ""
    digests: Sequence[str] = ()
    """Evidence of earlier runs that it refers to."""


def insert(connection: Connection, admitted: Sequence[Admitted]) -> list[RunRow]:
    """Store the runs, end those that were refused, and return the rows that `runs.add_all` inserted."""
    by_id = {each.columns["id"]: each for each in admitted}
    rows = runs.add_all(connection, [(each.columns, each.digests) for each in admitted])
    runs.append_new(connection, {row.id: [first] for row in rows if (first := by_id[row.id].submitted)})
    transitions.refuse(
        connection, {row.id: each.refusal for row in rows if not (each := by_id[row.id]).submitted}
    )
    return rows


@dataclass(kw_only=True)
class Admission:
    """For one request. A file that many of its runs share is hashed and stored once."""

    validator: Validator
    store: Store
    caller: str
    attended: bool
    names_workflows: bool
    document: Callable[[str], Run]
    """Gives an earlier run by its id."""
    digest_of: Callable[[bytes], str] = field(default_factory=lambda: cache(digest_of))
    _files: set[bytes] = field(default_factory=set)

    def manifest(self, bundle: Bundle) -> Manifest:
        return Manifest.of(bundle, self.digest_of)

    def admit(self, bundle: Bundle, options: RunOptions) -> Admitted:
        """Raises `FaultwrightError` if the run must be refused."""
        valid = self.validator.validate(bundle, options, self.manifest(bundle))
        options = self.validator.stored_options(options)
        earlier, manifest = self._link_earlier_runs(valid, options), valid.manifest.encoded()
        self._files.update([manifest, *bundle.files.values(), *earlier.documents])
        evidence = {f"input/{name}": digest for name, digest in valid.manifest.files.items()}
        evidence[MANIFEST] = digest_of(manifest)
        columns = new_run.queued_row(
            valid, options, self.validator.owner, self.caller, attended=self.attended
        )
        submitted = RunSubmitted(key="queued", message="submitted", evidence=evidence, outline=valid.outline)
        columns |= {**earlier.columns, "manifest": evidence[MANIFEST], "variables": valid.submitted.variables}
        if self.names_workflows:
            columns["workflow_id"] = named_workflow(columns["id"], valid.name, valid.submitted.variables)
        return Admitted(columns, submitted.event(), digests=earlier.digests)

    def refuse(self, name: str, reason: str, options: RunOptions) -> Admitted:
        options = self.validator.stored_options(options)
        return Admitted(new_run.new_row(name, options, self.validator.owner, self.caller), refusal=reason)

    def store_files(self) -> None:
        """Call it before the runs are stored, and outside their transaction."""
        for data in self._files:
            self.store.put(data)

    @cached_property
    def _read_earlier(self) -> earlier_runs.Reader:
        """The combinations of a matrix all search the same earlier runs."""
        return earlier_runs.reader(self.store)

    def _link_earlier_runs(self, valid: ValidSubmission, options: RunOptions) -> new_run.EarlierRuns:
        uow = self.validator.uow
        if not options.rejudge:
            return new_run.link_baseline(uow, self._read_earlier, self.validator.catalog, valid)
        if options.rig or options.baseline:
            raise FaultwrightError("a rejudge takes no rig and no baseline: both are as in the recording")
        return new_run.link_rejudged(uow, self.store, valid, options.rejudge, self.document)
