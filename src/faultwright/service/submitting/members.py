"""Turns a suite's members into runs, and a finished suite's runs into members again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.stored import StoredMember
from faultwright.records.requests import MAX_LABELS, RunOptions
from faultwright.records.suite import MAX_SUITE_FILES, MAX_SUITE_RUNS, Member, NewSuite, RefusedMember
from faultwright.records.suite_requests import RerunRequest
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Scenario
from faultwright.scenario.planning.plan import name_of
from faultwright.service.submitting.admission import Admission, Admitted
from faultwright.store.runs import RunRow
from faultwright.syntax.plain_text import as_unicode


def admit_all(admission: Admission, new: NewSuite) -> list[Admitted]:
    """One for each run. Raises `FaultwrightError` if the whole suite must be refused."""
    if not new.members:
        raise FaultwrightError("runs: a suite needs at least one run")
    admission.validator.check_callback(new.callback_url)
    admitted = []
    for member in _one_for_each_run(new):
        if isinstance(member, Member):
            refusals: list[RefusedMember] = []
            with _refusing(member, new, refusals.append):
                admitted.append(admission.admit(member.bundle, _labelled(member.options, new)))
            admitted += [_refused(admission, each, new) for each in refusals]
        else:
            admitted.append(_refused(admission, member, new))
    return admitted


def _one_for_each_run(new: NewSuite) -> list[Member | RefusedMember]:
    """The limits are met here, before the slower checks of each run."""
    found: list[Member | RefusedMember] = []
    files = 0
    for position, given in enumerate(new.members):
        if isinstance(given, Member):
            member = replace(given, entry=position) if given.entry is None else given
            with _refusing(member, new, found.append):
                combinations = member.bundle.combinations()
                found += [replace(member, bundle=each) for each in combinations]
                files += len(combinations) * len(member.bundle.files)
        else:
            found.append(given)
        if len(found) > MAX_SUITE_RUNS:
            raise FaultwrightError(f"runs: more than the limit of {MAX_SUITE_RUNS:,} runs in a suite")
        if files > MAX_SUITE_FILES:
            raise FaultwrightError(
                f"runs: more than the limit of {MAX_SUITE_FILES:,} files in all the runs of a suite"
            )
    return found


@contextmanager
def _refusing(member: Member, new: NewSuite, record: Callable[[RefusedMember], None]) -> Iterator[None]:
    """With `keep_going`, an error refuses this member. Otherwise it goes on up, and names the entry."""
    try:
        yield
    except (Unavailable, OSError):
        raise
    except Exception as error:
        if not new.keep_going:
            error.args = (f"runs.{member.entry}: {error}",)  # It keeps its type and its place in the file.
            raise
        bundle = member.bundle
        record(RefusedMember(_name(bundle), as_unicode(explain(error)), member.options, bundle.variables))


def _name(bundle: Bundle) -> str:
    label = as_unicode(bundle.label)
    with suppress(FaultwrightError):
        return name_of(Scenario.of(bundle.document()), label)
    return label.rpartition("/")[2].rsplit(".", 1)[0]


def _labelled(options: RunOptions, new: NewSuite) -> RunOptions:
    labels = {**(new.labels or {}), **options.labels}
    if len(labels) > MAX_LABELS:
        raise FaultwrightError(f"labels: more than the limit of {MAX_LABELS}, with those of the suite")
    return options.model_copy(update={"labels": labels})


def _refused(admission: Admission, member: RefusedMember, new: NewSuite) -> Admitted:
    given = member.options or RunOptions()
    # Its own `callback_url` is left out, since it may be what was refused.
    options = RunOptions(labels=new.labels or {})
    with suppress(FaultwrightError):
        options = _labelled(RunOptions(labels=given.labels), new)
    refused = admission.refuse(member.name, member.reason, options)
    rig = given.rig if isinstance(given.rig, str) else None
    refused.columns.update(rig=rig, variables=dict(member.variables or {}))
    return refused


def to_repeat(rows: Sequence[RunRow], asked: RerunRequest) -> list[StoredMember]:
    return [_again(row, asked) for row in rows if not (asked.failed and row.outcome == "passed")]


def _again(row: RunRow, asked: RerunRequest) -> StoredMember:
    options = {**(row.options or {}), "labels": {**row.labels, **asked.labels}, "hold": asked.hold}
    # A failure is a finding about one rig, and a pass on another would say nothing of it.
    if row.rig and (row.outcome == "failed" or not row.manifest):
        options["rig"] = row.rig
    return StoredMember(
        name=row.name,
        manifest=row.manifest,
        refusal=None if row.manifest else row.reason,
        options=RunOptions(**options),
        variables=row.variables,
    )
