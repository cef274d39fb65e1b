"""Turns a suite's members into runs, and a finished suite's runs into members again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.stored import StoredMember
from faultwright.records.requests import MAX_LABELS, ImageRequest, RunOptions
from faultwright.records.suite import Member, NewSuite, RefusedMember, check_size
from faultwright.records.suite_requests import RerunRequest
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Scenario
from faultwright.scenario.planning.plan import name_of
from faultwright.service.submitting.admission import Admission, Admitted
from faultwright.store.runs import RunRow
from faultwright.syntax.plain_text import as_unicode


def admit_all(admission: Admission, new: NewSuite) -> list[Admitted]:
    """One for each member of an `expanded` suite. Raises `FaultwrightError` if it must all be refused."""
    admission.validator.check_callback(new.callback_url)
    admitted: list[Admitted] = []

    def refuse(member: RefusedMember) -> None:
        admitted.append(refused(admission, member, new))

    for member in new.members:
        if isinstance(member, RefusedMember):
            refuse(member)
            continue
        with _refusing(member, new, refuse):
            labels = merged_labels(new.labels or {}, member.options.labels)
            admitted.append(
                admission.admit(member.bundle, member.options.model_copy(update={"labels": labels}))
            )
    return admitted


def expanded(new: NewSuite) -> NewSuite:
    """With a member for each run. The limits are applied here, before the slower checks of each run."""
    check_size(len(new.members))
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
        check_size(len(found), files)
    return replace(new, members=found)


def unsigned(new: NewSuite) -> NewSuite:
    """What an idempotency key stands for."""
    members = [
        replace(each, options=each.options.unsigned()) if each.options else each for each in new.members
    ]
    return replace(new, members=members)


@contextmanager
def naming_entry(member: Member) -> Iterator[None]:
    try:
        yield
    except FaultwrightError as error:
        if not isinstance(error, Unavailable):
            error.args = (f"runs.{member.entry}: {error}",)  # It keeps its type and its place in the file.
        raise


@contextmanager
def _refusing(member: Member, new: NewSuite, record: Callable[[RefusedMember], None]) -> Iterator[None]:
    """With `keep_going`, an error refuses only this member, even if it is a plug-in's own."""
    if not new.keep_going:
        with naming_entry(member):
            yield
        return
    try:
        yield
    except (Unavailable, OSError):
        raise
    except Exception as error:
        reason = as_unicode(explain(error))
        record(RefusedMember(_name(member), reason, member.options, _values(member.bundle)))


def _name(member: Member) -> str:
    with suppress(FaultwrightError):
        return name_of(Scenario.of(member.bundle.document()), as_unicode(member.bundle.label))
    return member.file_name


def _values(bundle: Bundle) -> Mapping[str, str]:
    with suppress(FaultwrightError):
        return bundle.template.known(bundle.variables)
    return bundle.variables


def merged_labels(under: Mapping[str, str], over: Mapping[str, str]) -> dict[str, str]:
    if len(labels := {**under, **over}) > MAX_LABELS:
        raise FaultwrightError(f"labels: more than the limit of {MAX_LABELS}, with those of the suite")
    return labels


def refused(admission: Admission, member: RefusedMember, new: NewSuite) -> Admitted:
    """It keeps its own labels and `callback_url`, unless those are what was refused."""
    given, labels, url = member.options or RunOptions(), new.labels or {}, None
    with suppress(FaultwrightError):
        labels = merged_labels(labels, given.labels)
    with suppress(FaultwrightError):
        admission.validator.check_callback(given.callback_url)
        url = admission.validator.stored_callback(given.callback_url)
    options = RunOptions(labels=labels, callback_url=url, image=given.image)
    admitted = admission.refuse(member.name, member.reason, options)
    rig = given.rig if isinstance(given.rig, str) else None
    admitted.columns.update(rig=rig, variables=dict(member.variables or {}))
    return admitted


def to_repeat(
    rows: Sequence[RunRow], asked: RerunRequest, *, keep_labels: bool, keep_callbacks: bool
) -> list[StoredMember]:
    return [
        _again(row, asked, row.labels if keep_labels else {}, row.callback_url if keep_callbacks else None)
        for row in rows
    ]


def _again(
    row: RunRow, asked: RerunRequest, kept: Mapping[str, str], callback_url: str | None
) -> StoredMember:
    labels = merged_labels(kept, asked.labels)
    options = {**(row.options or {}), "labels": labels, "hold": asked.hold, "callback_url": callback_url}
    if asked.image:
        options["image"] = asked.image
    elif row.image and not row.manifest:  # A refused run has no stored options.
        options["image"] = ImageRequest(**{name: row.image[name] for name in ImageRequest.model_fields})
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
