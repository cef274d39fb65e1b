"""A whole vertical: the `manuscript` tier, the `misquote` verb, and a profile for citecheck.py.

Run it with `faultwright --plugin examples/paper/vertical.py run examples/paper/misquoted.yaml`.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator, model_validator

from faultwright.vertical import (
    Applied,
    Arguments,
    Case,
    Context,
    Decline,
    Endpoint,
    Entity,
    Finding,
    Mode,
    Model,
    Name,
    NoOptions,
    Output,
    Referee,
    Refusal,
    Report,
    Session,
    Tier,
    Verb,
    Vertical,
    problem_at,
)

SCRIPT = str(Path(__file__).resolve().with_name("citecheck.py"))


class ManuscriptSetup(Model):
    quotations: Annotated[dict[Name, Name], Field(min_length=1)]
    """What the manuscript quotes, by the key of its source."""

    @field_validator("quotations")
    @classmethod
    def _can_be_written(cls, quotations: dict[str, str]) -> dict[str, str]:
        for source, words in quotations.items():
            if re.search(r"[\s\]“”]", source):
                raise problem_at(source, "a source's key cannot hold spaces, ']' or curly quotation marks")
            if re.search("[“”]", words):
                raise problem_at(source, "write the quotation without curly quotation marks")
        return quotations


class Manuscript(Session[ManuscriptSetup]):
    """Each citation is an entity, and its value is the quotation.

    Having `remove` and `disable` is all that it takes to accept the shared verbs of those names.
    """

    def __init__(self, setup: ManuscriptSetup, context: Context) -> None:
        super().__init__(setup, context)
        self.restore(())

    def restore(self, faults: Sequence[Applied]) -> None:
        self._quotations: dict[str, str | None] = dict(self.setup.quotations)

    def endpoint(self, capture: int) -> Endpoint:
        path = self.context.folder / "manuscript.md"
        paragraphs = (
            f"We read “{words}” [@{source}]." if words else f"See also [@{source}]."
            for source, words in self._quotations.items()
        )
        path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
        return Endpoint(str(path.absolute()))

    def entities(self) -> Sequence[Entity]:
        return [
            Entity(source, "reading" if words else "disabled", words)
            for source, words in self._quotations.items()
        ]

    def remove(self, entity: str) -> None:
        del self._quotations[self.require(entity).name]

    def disable(self, entity: str) -> None:
        """Keep the citation and drop its quotation."""
        self._quotations[self.require(entity).name] = None

    def reword(self, entity: str, words: str) -> None:
        self._quotations[self.require(entity).name] = words


class Misquote(Verb[Manuscript]):
    """Change some words of a quotation."""

    verb = "misquote"
    needs = Manuscript

    source: Name
    change: Name
    to: Name

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.to == self.change:
            raise problem_at("to", "'to' is the same as 'change', so nothing would be misquoted")
        if re.search("[“”]", self.to):
            raise problem_at("to", "write the words without curly quotation marks")
        return self

    def describe(self) -> str:
        return f"misquote {self.source}: {self.to!r} for {self.change!r}"

    def targets(self) -> tuple[str, ...]:
        return (self.source,)

    def remember(self, session: Manuscript) -> JsonValue:
        words = session.require(self.source).value
        if not isinstance(words, str) or self.change not in words:
            raise Refusal(f"the manuscript does not quote {self.change!r} from {self.source}")
        return words

    def apply(self, session: Manuscript, before: JsonValue) -> None:
        session.reword(self.source, str(before).replace(self.change, self.to, 1))

    def landed(self, session: Manuscript, before: JsonValue) -> bool:
        return session.observe(self.source).value != before


class _Bibliography(BaseModel):
    sources: dict[str, dict[str, JsonValue]]


class _Said(BaseModel):
    """The checker's report. No key has a default, so other output never reads as a clean report."""

    issues: list[dict[str, str]]
    unchecked: list[dict[str, str]]
    compared: int
    listed: int
    listed_and_cited: int


class Citecheck(Referee[NoOptions]):
    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        return [SCRIPT, "extract", endpoint.address, str(out)]

    def judge(self, case: Case[NoOptions]) -> Sequence[Arguments]:
        return [[SCRIPT, "check", str(case.captures[-1]), *case.configs]]

    def read(self, case: Case[NoOptions], outputs: Sequence[Output]) -> Report:
        said = _Said.model_validate_json(outputs[0].stdout)
        return Report(
            findings=tuple(Finding(each["source"], each["message"], each["rule"]) for each in said.issues),
            declines=tuple(Decline(each["source"], each["why"]) for each in said.unchecked),
            checked=said.compared,
            declared=said.listed,
            matched=said.listed_and_cited,
        )

    def subjects(self, configs: Sequence[str], options: NoOptions) -> frozenset[str]:
        sources: set[str] = set()
        for config in map(Path, configs):
            try:
                text = config.read_bytes().decode("utf-8-sig")
                sources.update(_Bibliography.model_validate_json(text).sources)
            except OSError as error:
                raise Refusal(f"{config.name} cannot be read: {error.strerror}") from error
            except (UnicodeDecodeError, ValidationError) as error:
                shape = '{"sources": {KEY: {"text": "..."}}}'
                raise Refusal(f"{config.name} is not a bibliography. Write UTF-8 JSON: {shape}") from error
        return frozenset(sources)


vertical = Vertical(
    name="paper",
    version="1.0",
    tiers=[
        Tier(
            name="manuscript",
            summary="A manuscript's citations, written as Markdown before each capture",
            setup=ManuscriptSetup,
            session=Manuscript,
            state="process",
            self_contained=True,
        )
    ],
    verbs=[Misquote],
    referees=[
        Citecheck(
            name="citecheck",
            executable=sys.executable,
            modes={"quotations": Mode(declines=True, checked=True)},
            options=NoOptions,
            version_arguments=[SCRIPT, "version"],
        )
    ],
)
