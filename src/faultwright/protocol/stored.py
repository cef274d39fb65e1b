"""Documents that are stored as evidence, so that a message need only carry their digest."""

import os
from collections.abc import Callable
from typing import Self

from pydantic import Field

from faultwright.records.events import Capture, Provenance
from faultwright.records.run import Run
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
    def of(cls, bundle: Bundle) -> Self:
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
