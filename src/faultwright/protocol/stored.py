"""Documents that are stored as evidence, so that a message need only carry their digest."""

import os
from collections.abc import Callable
from functools import cache
from typing import Self

from pydantic import Field

from faultwright.errors import NotFound
from faultwright.records.events import Capture, Provenance
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.suite import Member, NewSuite, RefusedMember
from faultwright.records.wire import Wire
from faultwright.scenario.bundle import Bundle
from faultwright.syntax.plain_text import as_unicode
from faultwright.system.evidence import digest_of


class Manifest(Wire):
    """The digest of each file of a bundle. Workflow history holds only this manifest's own digest."""

    version: int = 1
    scenario: str
    label: str
    label_bytes: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """In hex, if the label is a path that is not UTF-8. A local scenario's `guard` is found from it."""
    files: dict[str, str]
    variables: dict[str, str] = Field(default={}, exclude_if=lambda value: not value)

    @classmethod
    def of(cls, bundle: Bundle, digest_of: Callable[[bytes], str] = digest_of) -> Self:
        files = {name: digest_of(data) for name, data in sorted(bundle.files.items())}
        label = as_unicode(bundle.label)
        exact = None if label == bundle.label else os.fsencode(bundle.label).hex()
        variables = dict(sorted(bundle.variables.items()))
        return cls(scenario=bundle.scenario, label=label, label_bytes=exact, files=files, variables=variables)

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()

    def bundle(self, fetch: Callable[[str], bytes]) -> Bundle:
        label = os.fsdecode(bytes.fromhex(self.label_bytes)) if self.label_bytes else self.label
        files = {name: fetch(digest) for name, digest in self.files.items()}
        return Bundle(self.scenario, files, label, self.variables)


class StoredMember(Wire):
    """It has the digest of its `manifest`, or a `refusal`."""

    name: str
    manifest: str | None = None
    refusal: str | None = None
    options: RunOptions = RunOptions()
    variables: dict[str, str] = {}

    @classmethod
    def of(cls, member: Member | RefusedMember, put: Callable[[bytes], str]) -> Self:
        if isinstance(member, RefusedMember):
            options, variables = member.options or RunOptions(), dict(member.variables or {})
            return cls(name=member.name, refusal=member.reason, options=options, variables=variables)
        manifest = Manifest.of(member.bundle, put)
        return cls(
            name=member.file_name,
            manifest=put(manifest.encoded()),
            options=member.options,
            variables=manifest.variables,
        )

    def restore(self, fetch: Callable[[str], bytes]) -> Member | RefusedMember:
        """A member whose files are gone is refused, so that it is still counted."""
        reason = self.refusal or ""
        if self.manifest:
            try:
                return Member(Manifest.model_validate_json(fetch(self.manifest)).bundle(fetch), self.options)
            except NotFound as error:
                reason = f"its stored files cannot be read: {error}"
        return RefusedMember(self.name, reason, self.options, self.variables)


class StoredSuite(Wire):
    """A `NewSuite` with digests in place of its files."""

    version: int = 1
    name: str
    members: list[StoredMember]
    callback_url: str | None = None
    labels: dict[str, str] = {}
    keep_going: bool = False

    @classmethod
    def of(cls, new: NewSuite, put: Callable[[bytes], str]) -> Self:
        """`put` is given each file and manifest once, and returns its digest."""
        put = cache(put)
        return cls(
            name=new.name,
            members=[StoredMember.of(member, put) for member in new.members],
            callback_url=new.callback_url,
            labels=new.labels or {},
            keep_going=new.keep_going,
        )

    def encoded(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()

    def restore(self, fetch: Callable[[str], bytes]) -> NewSuite:
        """Each file is held once, and each scenario parsed once for all of its rigs."""
        fetch = cache(fetch)
        bundles: dict[str | None, Bundle] = {}
        members = []
        for stored in self.members:
            if known := bundles.get(stored.manifest):
                member: Member | RefusedMember = Member(known, stored.options)
            elif isinstance(member := stored.restore(fetch), Member):
                bundles[stored.manifest] = member.bundle
            members.append(member)
        return NewSuite(
            name=self.name,
            members=members,
            callback_url=self.callback_url,
            labels=self.labels,
            keep_going=self.keep_going,
        )


class BaselineRun(Wire):
    """The run to judge against. `healthy` is the digest of its `BaselineCaptures`."""

    run: str | None = None
    healthy: str | None = None
    facts: dict[str, str] = {}
    missing: str | None = None
    provenance: Provenance | None = None
    differences: list[str] = []
    """How that run was unlike this one, as far as the service can tell."""


class BaselineCaptures(Wire):
    """Stored as evidence: the healthy phase's captures and, by arm, the digest of any report on them."""

    version: int = 1
    captures: list[Capture]
    reports: dict[str, str] = {}


class Recording(Wire):
    """Stored as evidence: what a rejudge needs of the run that it grades again."""

    version: int = 1
    manifest: str
    baseline: BaselineRun | None = None
    run: Run
