"""What a client sends: a scenario with its files, and how it wants it run."""

import base64
import binascii
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from faultwright.errors import FaultwrightError
from faultwright.records.events import Outcome, RunImage
from faultwright.records.run import State
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import OnMismatch, Unanswered
from faultwright.scenario.template.preamble import MAX_VARIABLES, checked_name, checked_value
from faultwright.syntax.encoding import decode
from faultwright.syntax.image_names import checked_digest, checked_url, without_query
from faultwright.syntax.plain_text import first_control
from faultwright.wording import clip

LONGEST_LINE = 2000
MAX_LABELS = 64
_LONGEST_URL = 8000
"""A presigned URL with a session token has about 2,000 characters."""


def _plain(text: str) -> str:
    if control := first_control(text):
        raise ValueError(f"it must not hold control characters, and has {control}")
    return text


def _without_equals_sign(key: str) -> str:
    if "=" in key:
        raise ValueError("a label's key cannot hold '=', which ends it in a filter")
    return key


def _as_text(value: object) -> object:
    """JSON keeps a whole number as it was typed, but not `1.10`."""
    if isinstance(value, bool | float):
        raise ValueError("send it as text, in quotes")
    return str(value) if isinstance(value, int) else value


def _trimmed(text: str) -> str:
    if not (text := text.strip()):
        raise ValueError("it cannot be empty")
    return _plain(text)


def is_unset(value: object) -> bool:
    """For a field that is left out of a stored request, because an earlier release would refuse its key."""
    return value is None


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("it is outside the years 1 to 9999") from None


Word = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_plain)]
Line = Annotated[str, StringConstraints(max_length=LONGEST_LINE), AfterValidator(_plain)]
ScenarioName = Annotated[str, StringConstraints(min_length=1, max_length=4096)]
_Moment = Annotated[datetime, AfterValidator(_in_utc)]
SeenPause = _Moment | Literal["none"] | None
"""The end of the run's pause, as a person saw it before acting. None if the client does not say."""
LabelKey = Annotated[Word, AfterValidator(_without_equals_sign)]
LabelValue = Annotated[str, StringConstraints(max_length=500), AfterValidator(_plain)]
Labels = Annotated[dict[LabelKey, LabelValue], Field(max_length=MAX_LABELS)]
_VariableValue = Annotated[
    str, BeforeValidator(_as_text, json_schema_input_type=str | int), AfterValidator(checked_value)
]
Variables = Annotated[
    dict[Annotated[str, AfterValidator(checked_name)], _VariableValue], Field(max_length=MAX_VARIABLES)
]
BuildId = Annotated[
    str,
    StringConstraints(max_length=200),
    BeforeValidator(_as_text, json_schema_input_type=str | int),
    AfterValidator(_trimmed),
]
BuildFilter = Annotated[Word, Field(description="The image's `build`, or 12 or more digits of its digest.")]
Search = Annotated[Word, Field(description="Words that must all be in its id, name, reason or labels.")]
HoldIds = Annotated[Line, StringConstraints(min_length=1)]
Cursor = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")]


class Request(BaseModel):
    """A request refuses unknown keys, because ignoring a misspelt one could run the wrong thing."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Tags(Request):
    """Any rig that has all of these tags."""

    tags: Annotated[list[Word], Field(min_length=1, max_length=64)]


class ImageRequest(Request):
    """What the rig must hold before the first phase."""

    url: Annotated[str, StringConstraints(max_length=_LONGEST_URL), AfterValidator(checked_url)] = Field(
        description="http or https, within the rig's `sources`. Its query is never shown.", repr=False
    )
    sha256: Annotated[str, AfterValidator(checked_digest)] = Field(description="In hexadecimal.")
    build: BuildId | None = Field(None, description="What reports call it, such as `2.14-rc1`.")

    def to_fetch(self) -> RunImage:
        return RunImage(url=self.url, sha256=self.sha256, build=self.build)

    def to_show(self) -> RunImage:
        return RunImage(url=without_query(self.url), sha256=self.sha256, build=self.build)


class WithImage(Request):
    image: ImageRequest | None = Field(
        None, description="Installed on the rig first, unless it is there already.", exclude_if=is_unset
    )

    def unsigned(self) -> Self:
        """What an idempotency key stands for. A CI job that is retried may sign the image's URL anew."""
        if not self.image:
            return self
        image = self.image.model_copy(update={"url": without_query(self.image.url)})
        return self.model_copy(update={"image": image})


class RunOptions(WithImage):
    callback_url: Line | None = Field(None, description="Receives the run's signed webhooks.")
    labels: Labels = {}
    rig: Word | Tags | None = Field(None, description="Replaces the scenario's `rig`.")
    priority: int = Field(0, ge=-1_000_000, le=1_000_000, description="Higher goes first.")
    on_unanswered: Unanswered | None = Field(None, description="Whether the run may wait for a person.")
    baseline: Word | None = Field(None, description="A run's id, or `last-passed`: what to judge against.")
    rejudge: Word | None = Field(
        None, description="A run whose stored captures are graded, in place of new ones."
    )
    hold: HoldIds | None = Field(
        None, description="The id of a hold under which the run may use its rig, or several, with commas."
    )
    on_mismatch: OnMismatch | None = Field(
        None, description="Replaces the scenario's `on_mismatch`.", exclude_if=is_unset
    )


class Submission(RunOptions):
    scenario: str = Field(description="The scenario's YAML.")
    files: dict[str, str] = Field({}, description="The files that it names, by relative path.")
    binary_files: dict[str, str] = Field({}, description="Those that are not UTF-8, in base64.")
    scenario_path: str = Field(
        "scenario.yaml", max_length=2000, description="Where the scenario lies among its files."
    )
    variables: Variables = Field({}, description="Values for its `vars`, and for keys of its `matrix`.")

    @classmethod
    def of(cls, bundle: Bundle, options: RunOptions) -> Self:
        texts, others = {}, {}
        for name, data in bundle.files.items():
            if name != bundle.scenario:
                try:
                    texts[name] = data.decode()
                except UnicodeDecodeError:
                    others[name] = base64.b64encode(data).decode()
        return cls(
            **dict(options),
            scenario=decode(bundle.files[bundle.scenario], bundle.label),
            files=texts,
            binary_files=others,
            scenario_path=bundle.scenario,
            variables=dict(bundle.variables),
        )

    def options(self) -> RunOptions:
        return RunOptions(**{name: getattr(self, name) for name in RunOptions.model_fields})

    def bundle(self) -> Bundle:
        own = {self.scenario_path: _bytes(self.scenario_path, self.scenario, False)}
        files = decode_files(self.files, self.binary_files, own)
        return Bundle(self.scenario_path, files, self.scenario_path, self.variables)


def decode_files(
    texts: Mapping[str, str], binaries: Mapping[str, str], beside: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """The files of a request as bytes, added to those `beside` them."""
    files = dict(beside or {})
    for encoded, group in ((False, texts), (True, binaries)):
        for written, content in group.items():
            add_file(files, written, _bytes(written, content, encoded))
    return files


def add_file(files: dict[str, bytes], written: str, data: bytes) -> None:
    if (name := written.removeprefix("./")) in files:
        raise FaultwrightError(f"{clip(name, 200)!r} is sent twice, or is the scenario's own name")
    files[name] = data


def _bytes(name: str, content: str, encoded: bool) -> bytes:
    try:
        name.encode()
        return base64.b64decode(content, validate=True) if encoded else content.encode()
    except (binascii.Error, ValueError):
        raise FaultwrightError(
            f"{clip(name, 200)!r} is not valid {'base64' if encoded else 'Unicode text'}"
        ) from None


class RulingRequest(Request):
    """`phase` or `case` may be left out if the run has just one mismatch."""

    ruling: Literal["real", "false_positive"]
    reason: Annotated[Line, StringConstraints(pattern=r"\S")]
    phase: int | None = None
    case: Line | None = Field(None, description="A sweep's case, such as `remove FAN0`.")


class RunFilter(Request):
    """Which runs to list. Every condition must hold."""

    state: State | None = None
    outcome: Outcome | None = None
    not_passed: bool = Field(False, description="Only those that are `failed` or `incomplete`.")
    search: Search | None = None
    submitted_by: Word | None = None
    rig: Word | None = None
    name: ScenarioName | None = Field(None, description="The scenario's whole name.")
    suite: Word | None = Field(None, description="A suite's id, or the start of it.")
    build: BuildFilter | None = None
    label: Annotated[
        list[Line], Field(max_length=16, description="`KEY=VALUE`, or `KEY` for any value.")
    ] = []
    since: _Moment | None = Field(None, description="Created at or after this time.")
    until: _Moment | None = Field(None, description="Created before this time.")
    finished_since: _Moment | None = Field(None, description="Finished at or after this time.")
    finished_until: _Moment | None = Field(None, description="Finished before this time.")
    order: Literal["latest"] | None = Field(
        None, description="Newest first by the time at which a run finished or, if it is live, was created."
    )
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}(-[0-9]{1,17})?$")] | None = None
    limit: int = Field(50, ge=1, le=500)
