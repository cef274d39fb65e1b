"""The `[check]` table of a TOML referee: one command that looks and judges, and how to read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from faultwright.errors import Unproved
from faultwright.plugins.referee import UNNAMED, Answer, Arguments, Finding, Monitor, Output, Report
from faultwright.plugins.substrate import Endpoint, Entity
from faultwright.plugins.toml_referee.arguments import endpoint_values, fill, with_options
from faultwright.plugins.toml_referee.json_report import Layout
from faultwright.plugins.toml_referee.nagios import STATES, Line, State, nagios_lines
from faultwright.plugins.toml_referee.options import Option, option_arguments
from faultwright.plugins.toml_referee.subjects import GROUPS, ONE_OR_MORE, Regex, Subject, SubjectFinder
from faultwright.syntax.fields import Duration, Model, Name, problem_at
from faultwright.wording import clip, listing

MOST_CHARACTERS = 1 << 20
MOST_FINDINGS = 10_000
_MOST_TEXT = 2000
_ALARMS = ("WARNING", "CRITICAL")

_Codes = Annotated[list[Annotated[int, Field(ge=0, le=255, strict=True)]], ONE_OR_MORE]


class ExitCodes(Model):
    ok: _Codes = []
    warning: _Codes = []
    critical: _Codes = []
    unknown: _Codes = []
    by_output: _Codes = []
    """The exit code is no verdict. The worst line or entry is."""

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        meanings: dict[int, str] = {}
        for key, codes in self:
            for code in codes:
                if meanings.setdefault(code, key) != key:
                    raise problem_at(key, f"exit code {code} is {meanings[code]!r} already")
        if not (self.ok or self.by_output):
            raise problem_at("ok", "no exit code means 'ok', so the monitor could never be quiet")
        return self

    def state(self, output: Output) -> State | None:
        for key, codes in self:
            if output.exit_code in codes:
                return STATES.get(key.upper())
        declared = listing(map(str, sorted(code for _, codes in self for code in codes)))
        raise Unproved(
            f"its exit code {output.exit_code} is none of those that its profile declares: {declared}"
        )


_NAGIOS_CODES: Mapping[str, int] = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}
_FORMATS_WITH = {"match": ["lines"], "report": ["json"], "states": ["lines", "json"]}


class Check(Model):
    arguments: list[Any]
    format: Literal["nagios", "lines", "json"] = "nagios"
    exit_codes: ExitCodes
    subject: Annotated[list[Subject], ONE_OR_MORE] = []
    ignore: Annotated[list[Regex], ONE_OR_MORE] = []
    """Taken out of a line before its subject is looked for."""
    match: Annotated[list[Regex], ONE_OR_MORE] = []
    """The lines that count."""
    states: dict[str, State] = {}
    """The monitor's own words for the states."""
    report: Layout | None = None
    timeout: Annotated[Duration, Field(gt=0)] = 300
    blind_to: list[Name] = []

    @model_validator(mode="before")
    @classmethod
    def _default_codes(cls, raw: Any) -> Any:
        nagios = isinstance(raw, Mapping) and raw.get("format", "nagios") == "nagios"
        return {"exit_codes": _NAGIOS_CODES, **raw} if nagios else raw

    @model_validator(mode="after")
    def _keys_fit_the_format(self) -> Self:
        for key, formats in _FORMATS_WITH.items():
            if getattr(self, key) and self.format not in formats:
                raise problem_at(key, f'{key!r} needs format = "{formats[0]}"')
        if self.format == "lines" and not (self.match or self.subject):
            raise problem_at("match", "'match' is missing: the regular expression of a line that is an alarm")
        return self

    def read(self, output: Output, entities: Sequence[Entity]) -> Answer:
        state = self.exit_codes.state(output)
        if len(output.stdout) > MOST_CHARACTERS:
            raise Unproved(f"it printed more than the limit of {MOST_CHARACTERS >> 20} MiB")
        text = output.stdout.lstrip("\ufeff")
        finder = SubjectFinder(self.subject or self._naming_matches(), entities)
        if self.format == "json":
            report = self._entries(text, state, finder)
        else:
            lines = nagios_lines(text, state) if self.format == "nagios" else self._matching(text, state)
            report = Report(_bounded(self._findings(lines, finder)))
        return _answer(report, state, output)

    def _naming_matches(self) -> list[Subject]:
        naming = (each for each in self.match if GROUPS & each.groupindex.keys())
        return [Subject.model_construct(pattern=each) for each in naming]

    def _matching(self, text: str, exit_state: State | None) -> Iterator[Line]:
        patterns = self.match or [each.pattern for each in self.subject]
        for line in text.splitlines():
            message = self._stripped(line)
            if found := next(filter(None, (each.search(message) for each in patterns)), None):
                yield Line(self._state_of(found.groupdict().get("state"), exit_state), line.strip(), line)

    def _state_of(self, word: str | None, exit_state: State | None) -> State:
        """An alarm with no known word for its state has the state of the exit code."""
        known = STATES | {own.upper(): state for own, state in self.states.items()}
        otherwise = "CRITICAL" if exit_state is None or exit_state == "OK" else exit_state
        return known.get((word or "").strip().upper(), otherwise)

    def _findings(self, lines: Iterable[Line], finder: SubjectFinder) -> Iterator[Finding]:
        for line in lines:
            if line.state != "OK":
                text, subjects = clip(line.text, _MOST_TEXT), finder.find(self._stripped(line.message))
                yield from (Finding(subject, text, line.state) for subject in subjects)
                if line.own_state and not subjects:
                    yield _unnamed(text, line.state)

    def _stripped(self, message: str) -> str:
        for pattern in self.ignore:
            message = pattern.sub("", message)
        return message

    def _entries(self, text: str, exit_state: State | None, finder: SubjectFinder) -> Report:
        assert self.report
        layout = self.report.model_copy(update={"unnamed": UNNAMED})
        report = layout.read(text, 2 if exit_state == "UNKNOWN" else 1)

        def named(written: str) -> list[str]:
            written = self._stripped(written)
            return finder.find(written) if self.subject else finder.names.called(written)

        def findings() -> Iterator[Finding]:
            for each in report.findings:
                if (state := self._state_of(each.kind, exit_state)) != "OK":
                    subjects = [] if each.unnamed else named(each.subject)
                    yield from (Finding(subject, each.text, state) for subject in subjects)
                    if not subjects:
                        yield _unnamed(each.text, state)

        declines = (replace(each, subject=name) for each in report.declines for name in named(each.subject))
        return replace(report, findings=_bounded(findings()), declines=tuple(declines))


def _unnamed(text: str, state: State) -> Finding:
    return Finding(UNNAMED, text, state, unnamed=True)


def _bounded(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    kept = []
    for finding in findings:
        kept.append(finding)
        if len(kept) > MOST_FINDINGS:
            raise Unproved(f"it gave more than the limit of {MOST_FINDINGS:,} findings")
    return tuple(kept)


def _answer(report: Report, state: State | None, output: Output) -> Answer:
    """An exit code that is not OK always comes with a finding of its own sort."""
    kinds = {finding.kind for finding in report.findings}
    alarmed = not kinds.isdisjoint(_ALARMS)
    if state and state != "OK" and not (alarmed if state in _ALARMS else state in kinds):
        report = replace(report, findings=(*report.findings, _unnamed(_last_resort(output), state)))
    if state in _ALARMS or (state is None and alarmed):
        return Answer(1, report)
    return Answer(2 if state == "UNKNOWN" or "UNKNOWN" in kinds else 0, report)


def _last_resort(output: Output) -> str:
    """The words of an alarm that no line accounts for. A wrong argument is explained on stderr."""
    printed = output.stdout.strip().partition("\n")[0].partition("|")[0].strip()
    said = printed or output.stderr.strip().rpartition("\n")[2].strip()
    return clip(f"exit code {output.exit_code}" + (f": {said}" if said else ", and no output"), _MOST_TEXT)


@dataclass(frozen=True, kw_only=True)
class TomlMonitor(Monitor[Model]):
    table: Check
    declared_options: Mapping[str, Option]
    here: Path

    def check(self, endpoint: Endpoint, options: Model, configs: Sequence[str]) -> Arguments:
        template = with_options(self.table.arguments)
        return fill(
            template,
            here=self.here,
            configs=tuple(configs),
            options=option_arguments(self.declared_options, options),
            **endpoint_values(template, endpoint),
        )

    def interpret(self, output: Output, options: Model, entities: Sequence[Entity]) -> Answer:
        return self.table.read(output, entities)
