"""qa-orchestrator's verbs, with a read-back that compares the substrate before and after."""

import copy
import hashlib
import json
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import JsonValue, ValidationInfo, create_model, model_validator
from qa_orchestrator import actions
from qa_orchestrator.substrates.memory import MemorySubstrate

from faultwright.errors import FaultwrightError, Unproved
from faultwright.vertical import MemorySession, Refusal, Value, Verb
from faultwright.wording import clip
from faultwright_bridge.tiers import BridgedSession, plugin_code

_WHERE = "action"


class _SupportedSession(ABC):  # noqa: B024 (only a name for the two classes below)
    """A session that qa-orchestrator's verbs can act on."""


_SupportedSession.register(BridgedSession)
_SupportedSession.register(MemorySession)


class _MemorySessionAdapter(MemorySubstrate):
    """Gives a session of our `memory` tier the methods of qa-orchestrator's `MemorySubstrate`."""

    def __init__(self, session: MemorySession) -> None:
        self._session = session

    def start(self) -> str:
        return self._session.endpoint(0).address

    def stop(self) -> None:
        """Do nothing: the session is still needed after the verb."""

    def remove(self, entity: str) -> None:
        self._session.remove(entity)

    def fail(self, region: str, status: Any) -> None:
        self._session.fail(str(region), status)

    def state(self, entity: str) -> str:
        return self._session.observe(entity).presence

    def record(self, entity: str) -> dict[str, Any]:
        return self._session.record(entity)


class BridgedVerb(Verb[BridgedSession | MemorySession]):
    """The journal keeps the payload as written, since what `validate` makes of it need not be JSON."""

    needs = _SupportedSession
    shorthand = "payload"
    original: ClassVar[actions.Verb]

    payload: Value = None
    captures: int = 1
    index: int | None = None
    """For one step of a series: the index of the phase's capture that the step precedes."""

    @model_validator(mode="before")
    @classmethod
    def _whole_payload(cls, raw: Any, info: ValidationInfo) -> Any:
        """Wrap a scenario's value as `payload`. A journal record has no context, and is already wrapped."""
        return raw if info.context is None else {"payload": raw}

    def over(self, captures: int) -> Self:
        fitted = self.model_copy(update={"captures": captures})
        try:
            fitted._validated()
        except Unproved as error:
            raise Refusal(str(error)) from error
        return fitted

    def _validated(self) -> Any:
        with plugin_code():
            return self.original.validate(copy.deepcopy(self.payload), _WHERE, self.captures)

    def describe(self) -> str:
        words = (
            self.payload if isinstance(self.payload, str) else json.dumps(self.payload, ensure_ascii=False)
        )
        return clip(f"{self.verb} {words}", 200) if self.payload else self.verb

    def series(self) -> Sequence[Sequence[Verb[Any]]] | None:
        if self.original.per_capture is None or self.index is not None:
            return None
        return [[self.model_copy(update={"index": index})] for index in range(self.captures)]

    def remember(self, session: BridgedSession | MemorySession) -> JsonValue:
        if (snapshot := session.snapshot()) is not None:
            return hashlib.sha256(json.dumps(snapshot, default=str).encode()).hexdigest()
        names = {*_strings_in(self.payload), *(entity.name for entity in session.entities())}
        return _states(session, sorted(names))

    def apply(self, session: BridgedSession | MemorySession, before: JsonValue) -> None:
        payload = self._validated()
        target: Any = (
            session.substrate if isinstance(session, BridgedSession) else _MemorySessionAdapter(session)
        )
        with plugin_code():
            if self.original.apply and not self.index:
                self.original.apply(target, payload)
            if self.original.per_capture:
                self.original.per_capture(target, payload, self.index or 0)

    def landed(self, session: BridgedSession | MemorySession, before: JsonValue) -> bool | None:
        """Never False: the verb may have changed something that cannot be seen from here."""
        if isinstance(before, dict):
            changed = any(before[name] != state for name, state in _states(session, list(before)).items())
        else:
            changed = self.remember(session) != before
        return changed or None


def _states(session: BridgedSession | MemorySession, names: Sequence[str]) -> dict[str, JsonValue]:
    states: dict[str, JsonValue] = {}
    for name in names:
        with suppress(FaultwrightError):  # Not every word of a payload is an entity.
            states[name] = session.observe(name).presence
    return states


def _strings_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from (*value, *_strings_in(list(value.values())))
    elif isinstance(value, list):
        yield from (word for item in value for word in _strings_in(item))


def adapt_verb(original: actions.Verb) -> type[BridgedVerb]:
    adapted = create_model(original.name, __base__=BridgedVerb, __doc__=original.describe)
    adapted.verb, adapted.synonyms, adapted.original = original.name, tuple(original.aliases), original
    return adapted
