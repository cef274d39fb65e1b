"""Finds the earlier run that a run is judged against, and how that run was unlike it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import islice

from sqlalchemy import Connection

from faultwright.errors import FaultwrightError, NotFound
from faultwright.grading.images import short_name, tested_image
from faultwright.protocol.stored import BaselineRun, Manifest
from faultwright.records.event_types import FIRST_FACTS_KEY, HEALTHY_EVIDENCE, HEALTHY_KEY, PREPARED_KEY
from faultwright.records.events import Provenance
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Scenario
from faultwright.service.submitting.likeness import Submitted, sources_of
from faultwright.store import runs
from faultwright.store.runs import RunRow
from faultwright.system.evidence import Store
from faultwright.wording import clip

LAST_PASSED = "last-passed"
_VERSIONS_SEARCHED = 500
_FACTS = 20
"""A baseline is part of every request of its run, so it must stay small."""

Reader = Callable[[str], Submitted | None]
"""Gives what was submitted, by the digest of its manifest. None if that can no longer be read."""


class _StoredFiles(Mapping[str, bytes]):
    """Reads only the files that are asked for."""

    def __init__(self, store: Store, digests: Mapping[str, str]) -> None:
        self._store, self._digests = store, digests

    def __getitem__(self, name: str) -> bytes:
        return self._store.get(self._digests[name])

    def __contains__(self, name: object) -> bool:
        return name in self._digests

    def __iter__(self) -> Iterator[str]:
        return iter(self._digests)

    def __len__(self) -> int:
        return len(self._digests)


class _Parsed:
    """A scenario with its includes, for all the manifests that differ only in variables or other files."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        bundle = Bundle(manifest.scenario, _StoredFiles(store, manifest.files), "the earlier scenario")
        self._name, self._template = manifest.scenario, bundle.template
        self._sources = {name: manifest.files[name] for name in sources_of(bundle)}
        self._scenarios: dict[tuple[str, ...], Scenario] = {}

    def is_in(self, manifest: Manifest) -> bool:
        return manifest.scenario == self._name and self._sources.items() <= manifest.files.items()

    def submitted(self, manifest: Manifest) -> Submitted:
        values = self._template.values(manifest.variables)
        if (key := tuple(values.values())) not in self._scenarios:
            self._scenarios[key] = Scenario.of(self._template.document(manifest.variables))
        return Submitted(manifest, self._scenarios[key], self._sources.keys(), values)


def reader(store: Store) -> Reader:
    parsed: dict[str, list[_Parsed]] = {}
    """By the digest of the scenario's own file."""

    @cache
    def read(digest: str) -> Submitted | None:
        try:
            manifest = Manifest.model_validate_json(store.get(digest))
            alike = parsed.setdefault(manifest.files[manifest.scenario], [])
            if not (found := next((each for each in alike if each.is_in(manifest)), None)):
                alike.append(found := _Parsed(store, manifest))
            return found.submitted(manifest)
        except FaultwrightError:
            return None

    return read


def differences(ours: Submitted, earlier: Submitted | None) -> list[str]:
    return list(ours.differences(earlier)) if earlier else ["its scenario and config can no longer be read"]


def same_scenario(versions: list[RunRow], ours: Submitted, read: Reader) -> dict[str, list[str]]:
    """The manifests that `last-passed` may take, each with its differences.

    The rig may not be chosen yet, so they are the newest that passed on each rig, and those of live runs.
    """
    found: dict[str, list[str]] = {}
    settled: set[str | None] = set()
    for row in versions:
        if row.outcome and row.rig in settled:
            continue
        if (earlier := read(row.manifest)) and ours.same_scenario(earlier):
            found[row.manifest] = differences(ours, earlier)
            if row.outcome:
                settled.add(row.rig)
    return found


def namesakes(connection: Connection, name: str, rig: str | None) -> list[RunRow]:
    """Give the rig if it is known: a matrix on many rigs would otherwise fill the search in one night."""
    return runs.versions_of(connection, name, rig, _VERSIONS_SEARCHED)


def named(connection: Connection, run: str) -> BaselineRun:
    """This run as a baseline. Raises unless it has finished and has a healthy capture."""
    try:
        row = runs.find(connection, run)
    except NotFound as error:
        raise FaultwrightError(f"the baseline is missing: {error}") from None
    if not (row.state == "finished" and (healthy := runs.event(connection, row.id, HEALTHY_KEY))):
        why = "has no healthy capture" if row.state == "finished" else "has not finished"
        raise FaultwrightError(f"the baseline is missing: run {row.id} {why}")
    facts = runs.event(connection, row.id, FIRST_FACTS_KEY)
    listed = islice(facts.facts.items(), _FACTS) if facts else ()
    return BaselineRun(
        run=row.id,
        healthy=healthy.evidence[HEALTHY_EVIDENCE],
        facts={clip(key, 80): clip(value, 200) for key, value in listed},
        provenance=provenance(connection, row.id),
    )


def provenance(connection: Connection, run: str) -> Provenance | None:
    """Only the parts that are compared."""
    prepared = runs.event(connection, run, PREPARED_KEY)
    made = prepared.provenance if prepared else None
    return updated(made, referee_path="", verticals={}, arms={}) if made else None


def resolve(
    connection: Connection, row: RunRow, rig: str | None, equipment: Collection[str] = ()
) -> BaselineRun | None:
    """The run's baseline. Call it once the rig is chosen, since `last-passed` depends on the rig."""
    if not (wanted := row.needs.get("baseline")):
        return None
    known = {row.manifest: [], **row.needs.get("baseline_manifests", {})}
    if wanted == LAST_PASSED and not (wanted := runs.last_passed(connection, row.name_digest, rig, known)):
        return BaselineRun(missing=_none_passed(connection, row, rig))
    try:
        baseline = named(connection, wanted)
    except FaultwrightError as error:
        return BaselineRun(run=wanted, missing=str(error).removeprefix("the baseline is missing: "))
    earlier = runs.find(connection, wanted)
    unlike = [*rig_differences(connection, earlier, rig, equipment), *image_differences(earlier, row)]
    return updated(baseline, differences=[*unlike, *known.get(earlier.manifest, ())])


def image_differences(earlier: RunRow, row: RunRow) -> list[str]:
    theirs = tested_image(runs.summary(earlier)) if earlier.image else None
    if theirs and theirs.sha256 != (row.image or {}).get("sha256"):
        return [f"its image was {short_name(theirs)}"]
    return []


def rig_differences(
    connection: Connection, earlier: RunRow, rig: str | None, equipment: Collection[str]
) -> list[str]:
    """A rejudge has no rig, and its captures are those of the run that it graded."""
    try:
        theirs = runs.find(connection, earlier.rejudges) if earlier.rejudges else earlier
    except NotFound:
        return ["its rig is no longer known"]
    if theirs.rig != rig:
        return [f"its rig was {theirs.rig}" if theirs.rig else "it had no rig"]
    had = (theirs.job or {}).get("equipment")
    return [f"rig {rig} had another target then"] if had and equipment and {*had} != {*equipment} else []


def _none_passed(connection: Connection, row: RunRow, rig: str | None) -> str:
    why = "no run of this scenario has passed" + (f" on rig {rig}" if rig else "")
    if namesake := runs.last_passed(connection, row.name_digest, rig):
        why += f". Run {namesake} had its name, but another scenario. To use it, give --baseline {namesake}"
    return why
