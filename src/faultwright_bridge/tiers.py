"""qa-orchestrator's substrates as tiers."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import ConfigDict, JsonValue, ValidationInfo, model_validator
from qa_orchestrator import substrate as qa_substrate
from qa_orchestrator.substrates.memory import MemorySubstrate
from qa_orchestrator.vocabulary import HarnessError, ScenarioError

from faultwright.errors import FaultwrightError, Unproved, explain
from faultwright.vertical import (
    Applied,
    Context,
    Endpoint,
    Entity,
    Model,
    Presence,
    Refusal,
    Session,
    Tier,
    Value,
    problem_at,
)
from faultwright_bridge.registries import Registries

_REBUILDABLE = "built on memory"


@contextmanager
def plugin_code() -> Iterator[None]:
    """Turn any exception from a plug-in into one that ends the run.

    Otherwise an `OSError` would be taken for a problem of the lab host, and the step would be retried.
    """
    try:
        yield
    except FaultwrightError:
        raise
    except (HarnessError, ScenarioError) as error:
        raise Refusal(str(error)) from error
    except (Exception, SystemExit) as error:
        raise Unproved(f"the plug-in failed: {explain(error)}") from error


@dataclass(frozen=True)
class EndpointWithAccess(Endpoint):
    access: object = field(default=None, repr=False)
    """What the substrate's `access()` gave. Only the referee's profile can read it."""


class OpenSetup(Model):
    """The plug-in checks its own keys. Any of them could be an address, a command or a path."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value]

    @classmethod
    def knows(cls, key: str) -> bool:
        return True

    @classmethod
    def allowed_on_service(cls, key: str) -> bool:
        return key in ("entities", "sensors")

    @model_validator(mode="before")
    @classmethod
    def _refuse_host_keys(cls, raw: Any, info: ValidationInfo) -> Any:
        for key in raw if isinstance(raw, Mapping) and (info.context or {}).get("untrusted") else ():
            if not cls.allowed_on_service(key):
                problem = "works in a local run only. On a service, put it in the inventory of a rig"
                raise problem_at(key, f"{key!r} {problem}")
        return raw


class MemoryBasedSetup(OpenSetup):
    @classmethod
    def allowed_on_service(cls, key: str) -> bool:
        return key != "state_file"


class BridgedSession(Session[OpenSetup]):
    """Wraps a plug-in's substrate. Only a `MemorySubstrate` can list its entities or be built again."""

    enumerable = False
    tier: ClassVar[str]
    registries: ClassVar[Registries]

    def __init__(self, setup: OpenSetup, context: Context) -> None:
        super().__init__(setup, context)
        if context.resumed and context.notes.get(_REBUILDABLE) is False:
            raise Unproved(
                f"the worker was interrupted, and qa-orchestrator's {self.tier} tier cannot be reattached. "
                "Nothing was injected again, and earlier faults may still be there"
            )
        self._live: Any = None
        self._cannot_rebuild = False
        self._asked: dict[str, None] = {}
        _ = self.substrate

    @property
    def substrate(self) -> Any:
        if self._live is None:
            if self._cannot_rebuild:
                raise Refusal(f"qa-orchestrator's {self.tier} tier cannot take a fault back")
            notes = self.context.notes
            if _REBUILDABLE not in notes:
                notes[_REBUILDABLE] = isinstance(self.setup, MemoryBasedSetup)
            with plugin_code():
                self._live = self.registries.build(self.tier, copy.deepcopy(self.setup.__pydantic_extra__))
            self._cannot_rebuild = not isinstance(self._live, MemorySubstrate)
            if not (self._cannot_rebuild or notes[_REBUILDABLE]):
                notes[_REBUILDABLE] = True
            try:
                with plugin_code():
                    self._live.start()
            except FaultwrightError:
                self.close()
                raise
        return self._live

    @property
    def _memory(self) -> MemorySubstrate | None:
        return self.substrate if isinstance(self.substrate, MemorySubstrate) else None

    def endpoint(self, capture: int) -> Endpoint:
        with plugin_code():
            handle, access = str(self.substrate.start()), qa_substrate.access_of(self.substrate)
        # A file's path must be absolute, because the referee runs in another folder.
        is_file = len(handle) < 255 and Path(handle).is_file()
        return EndpointWithAccess(str(Path(handle).absolute()) if is_file else handle, access=access)

    def entities(self) -> Sequence[Entity]:
        memory = self._memory
        every = map(self.observe, list(memory._entities if memory is not None else self._asked))
        return [entity for entity in every if entity.presence != "absent"]

    def observe(self, name: str) -> Entity:
        with plugin_code():
            presence = cast(Presence, qa_substrate.observe(self.substrate, name))
        if presence == "absent":
            return Entity(name, presence)
        self._asked[name] = None
        record = self._memory._entities.get(name, {}) if self._memory else {}
        return Entity(name, presence, json.loads(_text(record.get("value"))))

    def snapshot(self) -> Mapping[str, object] | None:
        """All that the substrate holds, if that can be known."""
        if (memory := self._memory) is None:
            return None
        return {"entities": memory._entities, "gone": sorted(memory._gone), "errors": memory._errors}

    def restore(self, faults: Sequence[Applied]) -> None:
        """qa-orchestrator's substrates have no restore, so this only calls `stop()`."""
        self.close()

    def close(self) -> None:
        live, self._live = self._live, None
        if live is not None:
            with plugin_code():
                live.stop()

    def remove(self, entity: str) -> None:
        with plugin_code():
            self.substrate.remove(entity)

    def disable(self, entity: str) -> None:
        with plugin_code():
            self.substrate.disable(entity)

    def check_value(self, entity: str, value: JsonValue) -> None:
        """Nothing can be checked in advance. The substrate accepts or refuses the value in `set_value`."""

    def set_value(self, entity: str, value: JsonValue) -> None:
        with plugin_code():
            qa_substrate.set_value(self.substrate, entity, copy.deepcopy(value))

    def holds(self, entity: str, value: JsonValue) -> bool | None:
        """Never False: a subclass may store the value in another form, so a difference proves nothing."""
        return True if self._memory and _text(self.observe(entity).value) == _text(value) else None

    def check_failure(self, region: str, status: JsonValue) -> None:
        """Nothing can be checked in advance. The substrate accepts or refuses the region in `fail`."""

    def fail(self, region: str, status: JsonValue) -> None:
        with plugin_code():
            self.substrate.fail(region, status)

    def failing(self, region: str, status: JsonValue) -> bool | None:
        return True if self._memory and (region, status) in self._memory._errors.items() else None


def _text(value: object) -> str:
    return json.dumps(value, default=str)


def adapt_tier(name: str, registries: Registries) -> Tier[OpenSetup]:
    factory: object = registries.tiers[name]
    made = factory.func if isinstance(factory, partial) else factory
    on_memory = isinstance(made, type) and issubclass(made, MemorySubstrate)
    return Tier(
        name=name,
        summary=(made.__doc__ or "").strip().partition("\n")[0] or "From a plug-in of qa-orchestrator",
        setup=MemoryBasedSetup if on_memory else OpenSetup,
        session=type(name, (BridgedSession,), {"tier": name, "registries": registries}),
        # "process" is safe even if faults outlive the worker: a session that cannot be rebuilt won't resume.
        state="process",
        self_contained=on_memory,
    )
