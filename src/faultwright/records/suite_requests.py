"""What a client sends to start, list and rerun suites."""

from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from faultwright.errors import FaultwrightError, UnknownName
from faultwright.records.events import Outcome
from faultwright.records.requests import (
    BuildFilter,
    Cursor,
    HoldIds,
    Labels,
    Line,
    Request,
    RunOptions,
    Search,
    Submission,
    Variables,
    WithImage,
    Word,
    add_file,
    decode_files,
)
from faultwright.records.run import State
from faultwright.records.suite import MAX_SUITE_RUNS, Member, NewSuite, RefusedMember, check_size
from faultwright.scenario.named_files import MAX_REQUEST_BYTES
from faultwright.syntax.plain_text import as_unicode, escaped
from faultwright.wording import clip

MAX_SUITE_BYTES = 4 * MAX_REQUEST_BYTES
_LONGEST_NAME, _LONGEST_REASON = 500, 4000


class SuiteEntry(Submission):
    """What `POST /v1/runs` takes, with two ways not to send the same thing twice."""

    rigs: list[Word] = Field([], max_length=MAX_SUITE_RUNS, description="Run it on each of these rigs.")
    uses: dict[str, str] = Field(
        {}, description="More files: by relative path, the name of one of the suite's shared files."
    )

    @model_validator(mode="after")
    def _rigs_are_given_once(self) -> Self:
        if self.rig and self.rigs:
            raise ValueError("give 'rig' or 'rigs', and not both")
        if "rigs" in self.model_fields_set and not self.rigs:
            raise ValueError("'rigs' is empty. Name a rig, or leave it out")
        return self

    def members(self, position: int, shared: dict[str, bytes]) -> list[Member]:
        bundle, options = self.bundle(), self.options()
        files = dict(bundle.files)
        for written, name in self.uses.items():
            if (data := shared.get(name.removeprefix("./"))) is None:
                raise UnknownName("shared file", clip(name, 200), shared)
            add_file(files, written, data)
        # One shared file under many paths would otherwise fill a lab host's disk.
        if sum(map(len, files.values())) > MAX_REQUEST_BYTES:
            raise FaultwrightError(f"its files are larger than the limit of {MAX_REQUEST_BYTES >> 20} MiB")
        bundle = replace(bundle, files=files)
        each = [options.model_copy(update={"rig": rig}) for rig in self.rigs] or [options]
        return [Member(bundle, on_rig, position) for on_rig in each]


class RefusedEntry(Request):
    """A scenario that the client could not read. It becomes a run that is `incomplete` at once."""

    name: str = Field(max_length=_LONGEST_NAME)
    refused: str = Field(max_length=_LONGEST_REASON, description="The reason.")
    variables: Variables = Field({}, description="Those of the combination that was refused.")

    @classmethod
    def of(cls, member: RefusedMember) -> Self:
        name, reason = as_unicode(member.name), as_unicode(member.reason)
        return cls(
            name=clip(name, _LONGEST_NAME),
            refused=clip(reason, _LONGEST_REASON),
            variables=dict(member.variables or {}),
        )


def _kind(entry: Any) -> str:
    refused = "refused" in entry if isinstance(entry, dict) else isinstance(entry, RefusedEntry)
    return "[refused]" if refused else "[run]"


# An error's place is shown without the parts that are in brackets.
_Entry = Annotated[
    Annotated[SuiteEntry, Tag("[run]")] | Annotated[RefusedEntry, Tag("[refused]")], Discriminator(_kind)
]


class SuiteRequest(WithImage):
    """Its `image` is that of all its runs. Without one, each run may name its own."""

    name: Word | None = Field(None, description="Default: `suite`, or its schedule's name.")
    runs: list[_Entry] = Field(min_length=1, max_length=MAX_SUITE_RUNS)
    callback_url: Line | None = Field(None, description="Receives `suite.finished`, and nothing of the runs.")
    labels: Labels = Field({}, description="Its runs get them too.")
    keep_going: bool = Field(
        False, description="Whether a run that is refused ends `incomplete`, while the others go on."
    )
    shared_files: dict[str, str] = Field({}, description="Files that runs name in `uses`, by any name.")
    shared_binary_files: dict[str, str] = Field({}, description="Those that are not UTF-8, in base64.")

    @classmethod
    def of(cls, new: NewSuite) -> Self:
        """It holds each file once, and each scenario once for all of its rigs."""
        check_size(len(new.members))
        texts: dict[str, str] = {}
        binaries: dict[str, str] = {}
        images = {each.options.image if each.options else None for each in new.members}
        image = images.pop() if len(images) == 1 else None

        def share(files: dict[str, str], names: dict[str, str]) -> dict[str, str]:
            return {
                path: names.setdefault(content, str(len(texts) + len(binaries)))
                for path, content in files.items()
            }

        def entry(
            first: Member | RefusedMember, *others: Member | RefusedMember
        ) -> SuiteEntry | RefusedEntry:
            if isinstance(first, RefusedMember):
                return RefusedEntry.of(first)
            try:
                sent = dict(Submission.of(first.bundle, first.options))
            except FaultwrightError as error:
                if not new.keep_going:
                    raise
                return RefusedEntry.of(RefusedMember(first.file_name, str(error)))
            sent["uses"] = share(sent.pop("files"), texts) | share(sent.pop("binary_files"), binaries)
            if image:
                sent["image"] = None
            if others:
                rigs = [each.options.rig for each in (first, *others) if each.options]
                sent |= {"rig": None, "rigs": rigs}
            return SuiteEntry(**sent)

        entries = [entry(*alike) for _, alike in groupby(new.members, _apart_from_rig)]
        return cls(
            name=clip(escaped(new.name), 200) or None,
            runs=entries,
            image=image,
            callback_url=new.callback_url,
            labels=new.labels or {},
            keep_going=new.keep_going,
            shared_files={name: content for content, name in texts.items()},
            shared_binary_files={name: content for content, name in binaries.items()},
        )

    def new_suite(self, default_name: str = "suite") -> NewSuite:
        shared = decode_files(self.shared_files, self.shared_binary_files)
        members: list[Member | RefusedMember] = []
        for position, entry in enumerate(self.runs):
            if isinstance(entry, RefusedEntry):
                options = RunOptions(image=self.image) if self.image else None
                members.append(RefusedMember(entry.name, entry.refused, options, entry.variables))
                continue
            try:
                members += self._with_image(entry).members(position, shared)
            except FaultwrightError as error:
                raise FaultwrightError(f"runs.{position}: {error}") from None
            check_size(len(members))
        return NewSuite(
            name=self.name or default_name,
            members=members,
            callback_url=self.callback_url,
            labels=self.labels,
            keep_going=self.keep_going,
        )

    def _with_image(self, entry: SuiteEntry) -> SuiteEntry:
        if self.image and entry.image not in (None, self.image):
            raise FaultwrightError("its image is not the suite's. Give 'image' to the suite, or to its runs")
        return entry.model_copy(update={"image": self.image}) if self.image else entry


def _apart_from_rig(member: Member | RefusedMember) -> object:
    """Equal for members that differ only in the name of their rig."""
    if isinstance(member, Member) and isinstance(member.options.rig, str):
        return member.bundle, member.options.model_copy(update={"rig": None})
    return object()


class RerunRequest(WithImage):
    """Without an `image`, each run keeps its own. With another, no label or callback is kept."""

    failed: bool = Field(False, description="Repeat only the runs that did not pass.")
    callback_url: Line | None = Field(None, description="Replaces the first suite's.")
    labels: Labels = Field({}, description="Added to the first suite's and to its runs'.")
    hold: HoldIds | None = Field(None, description="As for a run. The first suite's holds are not kept.")


class SuiteFilter(Request):
    """Which suites to list. Every condition must hold."""

    name: Word | None = None
    state: State | None = None
    outcome: Outcome | None = None
    not_passed: bool = Field(False, description="Only those that are `failed` or `incomplete`.")
    search: Search | None = None
    submitted_by: Word | None = None
    build: BuildFilter | None = None
    label: Annotated[
        list[Line], Field(max_length=16, description="`KEY=VALUE`, or `KEY` for any value.")
    ] = []
    cursor: Cursor | None = None
    limit: int = Field(50, ge=1, le=500)
