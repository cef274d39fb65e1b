"""Tiers, their sessions, and verbs: the half of the plug-in API that touches the substrate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar, runtime_checkable

from pydantic import JsonValue

from faultwright.errors import Refusal, UnknownName
from faultwright.syntax.fields import Model
from faultwright.system.programs import Program

Presence = Literal["reading", "disabled", "absent"]
SetupT = TypeVar("SetupT", bound=Model)
NeedsT = TypeVar("NeedsT")


@dataclass(frozen=True)
class Entity:
    """One thing on the substrate, as the substrate itself shows it now."""

    name: str
    presence: Presence
    value: JsonValue = None
    address: str | None = None
    """A second, unambiguous name that scenarios may use, such as a URI."""
    low: float | None = None
    high: float | None = None
    """Its own outermost limits, if it has any. A sweep derives values from them."""
    kind: str | None = field(default=None, compare=False)
    """What sort of thing it is, in the singular, such as `fan`. A scorecard groups its blind spots by it."""
    aliases: tuple[str, ...] = field(default=(), compare=False)
    """Other names that the substrate shows for it. A finding under one of them is a finding on it."""
    part: bool = field(default=False, compare=False)
    """It has a state, and no value of its own. `reading` then means that it is in service."""
    related: tuple[str, ...] = field(default=(), compare=False)
    """The entities whose state follows from its own, such as what contains it. Their alarms are not false."""
    removable: bool = field(default=True, compare=False)
    """False for what stands for the substrate as a whole. A sweep does not take it away."""
    health: str | None = field(default=None, compare=False)
    """What the substrate says of its condition, in the substrate's own word, if it says anything."""


def aliases_of(entities: Iterable[Entity]) -> dict[str, str]:
    """The name that each alias stands for."""
    listed = list(entities)
    names = {each.name for each in listed}
    return {alias: each.name for each in listed for alias in each.aliases if alias not in names}


@dataclass(frozen=True)
class Needs:
    """What a referee needs of its endpoint."""

    tls: bool = False
    login: bool = False


@dataclass(frozen=True)
class Login:
    """Made up for one session. It opens nothing else, so it may stand in a command's arguments."""

    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Endpoint:
    """Where the referee finds the substrate."""

    address: str
    options: Mapping[str, JsonValue] = field(default_factory=dict)
    """What the tier and the referee profile agree on, such as a user name. Never a secret."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Environment variables for the capture command. Their values are redacted everywhere."""
    login: Login | None = None
    cafile: Path | None = None
    """For an address with TLS: a certificate with which the referee can verify it."""


@dataclass(frozen=True)
class Context:
    """What the lab host gives a session."""

    folder: Path
    """The session's own scratch folder."""
    configs: tuple[Path, ...] = ()
    """The scenario's config files or folders, which are the referee's if it has one."""
    notes: MutableMapping[str, JsonValue] = field(default_factory=dict)
    """Survives a crash: each assignment is in the journal before it returns."""
    resumed: bool = False
    """An earlier process had this session, and died. Or the substrate has just been given an image."""
    run_notes: MutableMapping[str, JsonValue] | None = None
    """The run's own notes, for a brief look at the substrate around an install. Its `notes` are not kept."""

    @property
    def access_notes(self) -> MutableMapping[str, JsonValue]:
        """Like `notes`, but shared by all of a run's sessions. It is for logins and refused passwords."""
        return self.notes if self.run_notes is None else self.run_notes


class Session(ABC, Generic[SetupT]):
    """One instance of a tier. Its methods are called from one thread at a time.

    Constructing one changes nothing on the substrate. Raise `Refusal` for what it cannot do.
    """

    enumerable: ClassVar[bool] = True
    """False if it can only be asked by name. `entities` then gives those that `observe` has found."""

    def __init__(self, setup: SetupT, context: Context) -> None:
        self.setup = setup
        self.context = context

    @abstractmethod
    def endpoint(self, capture: int) -> Endpoint:
        """Called before each capture, with its number from 1. A retried capture keeps its number."""

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        """In place of `endpoint`, for a referee that states its needs. It never holds a real credential."""
        if needs.tls or needs.login:
            raise Refusal("this tier serves no TLS and no login")
        return replace(self.endpoint(capture), secrets={})

    @abstractmethod
    def entities(self) -> Sequence[Entity]:
        """Everything that is present now, read from the substrate and never assumed."""

    @abstractmethod
    def restore(self, faults: Sequence["Applied"]) -> None:
        """Return to the healthy state. It must be repeatable, and raise if it fails.

        `faults` may still be active, oldest first. A `process` tier can ignore them and start
        afresh; it is used again after this, because that is how its faults are undone.
        """

    def main_entities(self) -> Sequence[Entity]:
        """Like `entities`, for a run that is not about parts, on a tier where finding them is slow.

        It may leave out the parts that were never asked for by name, and every `aliases` and `related`.
        """
        return self.entities()

    def nameable(self) -> Sequence[Entity]:
        """The entities that a referee could name. Asked after each capture of a `Monitor`.

        Only their names, addresses, aliases and kinds are used, so a tier may answer from an earlier look.
        """
        return self.entities()

    def observe(self, name: str) -> Entity:
        """One entity now. A name that nothing has is absent, and an ambiguous one is refused."""
        entities = self.entities()
        found = [entity for entity in entities if name in (entity.name, entity.address)]
        found = found or [entity for entity in entities if name in entity.aliases]
        if len(found) > 1:
            places = ", ".join(entity.address or entity.name for entity in found)
            raise Refusal(f"{name!r} names {len(found)} entities. Use one of: {places}")
        return found[0] if found else Entity(name, "absent")

    def observe_with_health(self, name: str) -> Entity:
        """Override it if `observe` leaves the health out. Raise `Refusal` if that cannot be found out now."""
        return self.observe(name)

    def require(self, name: str) -> Entity:
        """Like `observe`, but an absent entity is refused with a suggestion."""
        entity = self.observe(name)
        if entity.presence == "absent":
            known = self.entities()
            raise UnknownName(
                "entity", name, (each.name for each in known), "on this substrate", aliases_of(known)
            )
        return entity

    def facts(self) -> Mapping[str, str]:
        """What identifies the substrate, such as a version. Asked at the start and after interruptions."""
        return {}

    def image_version(self) -> str | None:
        """The version that the substrate says it runs. Asked once a run's image is on it."""
        return None

    def check_access(self, partial: bool) -> None:
        """Called after each capture. Raise `Refusal` if the lab's own access has failed, as with a password.

        The run then ends with that reason, and the referee is not graded on what it could not read.
        """

    def fetched(self, fault: "Verb[Any]") -> bool | None:
        """Whether the referee has asked for what this fault changed, since the last `endpoint`.

        None for a tier that does not serve the referee itself, and so cannot know.
        """
        return None

    def fetched_indirectly(self, fault: "Verb[Any]") -> bool:
        """Where `fetched` holds: whether that was only a rollup or the like, and not the entity itself."""
        return False

    def savepoints_for(self, fault: "Verb[Any]") -> Mapping[Hashable, Callable[[], None]] | None:
        """On a `process` tier, just before a fault: the parts of the state that it reads or changes.

        Each part has a key, and a function that returns it to how it is now. With None, an undo calls
        `restore` and applies every other standing fault again, which is slow in a long run.
        """
        return None

    def close(self) -> None:
        """Release sockets, threads and logins. It leaves faults as they are."""


@runtime_checkable
class Ticks(Protocol):
    """A simulated session whose readings move with time, and that can skip the wait."""

    def tick(self, step: int, seconds: float) -> None:
        """Show the substrate as it is after `step` intervals of `seconds`. Each capture counts from 0.

        What it shows must depend only on these two and the faults, so that every capture can be repeated.
        """


class Verb(Model, Generic[NeedsT]):
    """A kind of fault. Its fields are the parameters that a scenario gives it.

    The first line of the subclass's docstring is what `faultwright list` shows.
    """

    verb: ClassVar[str]
    synonyms: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[type[Any]] = Session
    """A session class or runtime-checkable protocol. A tier that lacks it refuses the verb."""
    interrupts: ClassVar[bool] = False
    """The substrate goes away and comes back by itself, as on a reset. There is nothing to undo."""
    for_parts: ClassVar[bool] = False
    """It changes a state and not only a value, so a sweep that has it includes the parts."""
    shows_by_comparison: ClassVar[bool] = False
    """The faulted substrate looks healthy by itself. Only a config or an earlier capture shows the fault."""

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        """The fault that a sweep gives this entity. Raise `Refusal` if the entity cannot take one."""
        return cls.model_validate({"entity": entity.address or entity.name})

    @classmethod
    def sweepable(cls) -> bool:
        """Whether `aimed_at` works: it is overridden, or `entity` is all that the verb requires."""
        required = [name for name, field in cls.model_fields.items() if field.is_required()]
        own = any("aimed_at" in vars(base) for base in cls.__mro__ if base is not Verb)
        return own or required == ["entity"]

    def over(self, captures: int) -> Self:
        """The fault as it is in a phase of this many captures. Raise `Refusal` if it cannot fit one."""
        return self

    def describe(self) -> str:
        """The fault in a few words, for progress lines and the Temporal UI."""
        return " ".join([self.verb, *self.targets()])

    def targets(self) -> tuple[str, ...]:
        """The entities that it acts on."""
        return ()

    def introduces(self) -> tuple[str, ...]:
        """Names that the substrate has only after this fault. Later phases may use them."""
        return ()

    def check(self, session: NeedsT) -> None:
        """Raise `Refusal` if this can never work here. It runs before any fault, and changes nothing."""

    def remember(self, session: NeedsT) -> JsonValue:
        """What `apply`, `landed` and `undo` will get as `before`. It is journaled with the intent."""
        return None

    def apply(self, session: NeedsT, before: JsonValue) -> None:
        """Inject, once, with no retry. Raise `Refusal` only if certainly nothing was changed."""
        raise NotImplementedError(f"the verb {self.verb!r} has no apply()")

    def landed(self, session: NeedsT, before: JsonValue) -> bool | None:
        """Read the fault back. False must mean that it never happened; if unsure, answer None."""
        return None

    def settle(self, session: NeedsT) -> float:
        """Seconds that the effect may take to show. Until then, False from `landed` means nothing."""
        return 0

    def lasts(self, session: NeedsT) -> bool:
        """Whether the effect stays until it is undone. After a crash, one that lasts must still show."""
        return True

    def recovered(self, session: NeedsT, before: JsonValue) -> bool:
        """For a verb that `interrupts`: whether the substrate is back. It is asked until it is."""
        return True

    def lost_entities(self, session: NeedsT, before: JsonValue) -> Sequence[str]:
        """Asked when the wait for `recovered` runs out: the entities whose absence alone keeps it False.

        If there are any, the phase fails and names them, and the run can go on. Otherwise the run ends.
        """
        return ()

    def back_for(self, session: NeedsT, before: JsonValue) -> float:
        """Asked once `recovered` holds: for how many seconds it held back its answer, to be sure of it."""
        return 0

    def interruption_seen(self, session: NeedsT, before: JsonValue) -> bool | None:
        """Asked once `recovered` holds. False if it holds only because no sign of the fault came in time.

        `ready_within` is then not judged. None if the equipment vouches for the fault and could show no
        more: `ready_within` can then hold, but not fail. Raise `Refusal` to end the run in any case.
        """
        return True

    def undo(self, session: NeedsT, before: JsonValue) -> None:
        """Take the fault back on an `external` tier. A `process` tier needs no help."""
        raise Refusal(f"{self.describe()} cannot be undone on this tier")

    def series(self) -> Sequence[Sequence["Verb[Any]"]] | None:
        """For a verb that acts before each capture, in place of `apply`: each capture's faults."""
        return None


@dataclass(frozen=True)
class Applied:
    """A fault, with what its `remember` returned."""

    fault: Verb[Any]
    before: JsonValue


@dataclass(frozen=True)
class Tier(Generic[SetupT]):
    """A kind of substrate."""

    name: str
    summary: str
    setup: type[SetupT]
    session: type[Session[SetupT]]
    state: Literal["process", "external"]
    """After a crash, a `process` tier is rebuilt from the journal. An `external` one is never replayed."""
    self_contained: bool = False
    """It touches nothing outside this process, so every fault is tried on a spare session before a run."""
    equipment: Callable[[SetupT], str | None] = lambda setup: None
    """The address of the equipment that a setup names. One run at a time may use it."""
    wired: bool = False
    """One of the rig's commands may stand in for a verb, if the inventory says that it `performs` it."""
    severities: tuple[str, ...] = ()
    """Every severity that its event log can have. If it lists any, a scenario may expect no other."""
    healths: tuple[str, ...] = ()
    """The same, for the health of its entities."""
    requires: Sequence[Program] = ()
    """The programs that it starts. A run is refused before its first step if one is missing."""
    exporter: Path | None = None
    """The file that describes the usual exporter of this substrate, for an `Evaluator`."""

    def accepts(self, verb: type[Verb[Any]]) -> bool:
        return issubclass(self.session, verb.needs)

    def meets(self, needs: Needs | None) -> bool:
        return needs in (None, Needs()) or self.session.endpoint_for is not Session.endpoint_for
