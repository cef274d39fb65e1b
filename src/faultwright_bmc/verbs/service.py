"""Faults that firmware has in its Redfish service: slow, paged, broken and wrong replies."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, ClassVar, Protocol, runtime_checkable

from pydantic import Field, JsonValue

from faultwright.vertical import Duration, Name, Refusal, Value, Verb
from faultwright_bmc.redfish.overlay import merged
from faultwright_bmc.redfish.service import Damage
from faultwright_bmc.redfish.source import Document


class _HasRegions(Protocol):
    def check_region(self, region: str) -> None:
        """Raise `Refusal` unless a resource is served there."""


@runtime_checkable
class Delays(_HasRegions, Protocol):
    def delay(self, region: str | None, seconds: float) -> None: ...
    def delayed_by(self, region: str | None) -> float: ...


@runtime_checkable
class Paginates(Protocol):
    def check_paging(self, region: str | None, size: int) -> None:
        """Raise `Refusal` unless this would split a collection."""

    def paginate(self, region: str | None, size: int) -> None: ...
    def paged(self, region: str | None, size: int) -> bool | None: ...


@runtime_checkable
class Damages(_HasRegions, Protocol):
    def damage(self, region: str, how: Damage) -> None: ...
    def damaged(self, region: str, how: Damage) -> bool | None: ...


@runtime_checkable
class Patches(_HasRegions, Protocol):
    def patch(self, region: str, merge: Document) -> None: ...

    def patches(self, region: str) -> Sequence[Document]:
        """Those that stand on the resource, oldest first."""

    def resource(self, region: str) -> Document | None:
        """As it is served now, or None if it is gone."""


class Delay(Verb[Delays]):
    """Hold back the replies of one region, or all of them."""

    verb = "delay"
    needs = Delays
    shorthand = "by"
    spellings: ClassVar[Mapping[str, str]] = {"path": "region", "seconds": "by", "duration": "by"}

    by: Annotated[Duration, Field(gt=0, le=3600)]
    region: Name | None = None

    def describe(self) -> str:
        return f"delay {self.region or 'every reply'} by {self.by:g}s"

    def check(self, session: Delays) -> None:
        if self.region:
            session.check_region(self.region)

    def apply(self, session: Delays, before: JsonValue) -> None:
        session.delay(self.region, self.by)

    def landed(self, session: Delays, before: JsonValue) -> bool | None:
        return session.delayed_by(self.region) == self.by


class Paginate(Verb[Paginates]):
    """Serve one collection, or all of them, in pages joined by `Members@odata.nextLink`."""

    verb = "paginate"
    needs = Paginates
    shorthand = "size"
    spellings: ClassVar[Mapping[str, str]] = {"path": "region"}

    size: Annotated[int, Field(ge=1)]
    region: Name | None = None

    def describe(self) -> str:
        return f"paginate {self.region or 'every collection'} by {self.size}"

    def check(self, session: Paginates) -> None:
        session.check_paging(self.region, self.size)

    def apply(self, session: Paginates, before: JsonValue) -> None:
        session.paginate(self.region, self.size)

    def landed(self, session: Paginates, before: JsonValue) -> bool | None:
        return session.paged(self.region, self.size)


class Damaging(Verb[Damages]):
    needs = Damages
    shorthand = "region"
    spellings: ClassVar[Mapping[str, str]] = {"path": "region"}
    how: ClassVar[Damage]

    region: Name

    def describe(self) -> str:
        return f"{self.verb} {self.region}"

    def check(self, session: Damages) -> None:
        session.check_region(self.region)

    def apply(self, session: Damages, before: JsonValue) -> None:
        session.damage(self.region, self.how)

    def landed(self, session: Damages, before: JsonValue) -> bool | None:
        return session.damaged(self.region, self.how)


class Malformed(Damaging):
    """Make a region answer with a body that is not JSON."""

    verb = "malformed"
    synonyms = ("malform", "corrupt")
    how = "malformed"


class Truncate(Damaging):
    """Cut a region's reply off, short of its `Content-Length`."""

    verb = "truncate"
    synonyms = ("truncated", "cut_off")
    how = "truncate"


class Patch(Verb[Patches]):
    """Apply a JSON merge patch to one resource, for whatever has no verb."""

    verb = "patch"
    needs = Patches
    spellings: ClassVar[Mapping[str, str]] = {"path": "region"}

    region: Name
    merge: Annotated[dict[str, Value], Field(min_length=1)]

    def describe(self) -> str:
        return f"patch {self.region}: {', '.join(self.merge)}"

    def check(self, session: Patches) -> None:
        session.check_region(self.region)
        for key, text in _text_made_boolean(session.resource(self.region), self.merge):
            raise Refusal(
                f"{key!r} is text, now {text[:60]!r}, and the patch gives it true or false. YAML reads On, "
                "Off, Yes and No as those: put the word in quotes"
            )

    def remember(self, session: Patches) -> JsonValue:
        self.check(session)
        if _says(session.resource(self.region), [self.merge]):
            raise Refusal(f"{self.region} says all of that already, so nothing would change")
        return None

    def apply(self, session: Patches, before: JsonValue) -> None:
        session.patch(self.region, self.merge)

    def landed(self, session: Patches, before: JsonValue) -> bool | None:
        """A later patch may have replaced some of this one."""
        standing = session.patches(self.region)
        since = standing[standing.index(self.merge) :] if self.merge in standing else [self.merge]
        return _says(session.resource(self.region), since)


def _text_made_boolean(served: object, merge: object) -> Iterator[tuple[str, str]]:
    """Each property that is text and would become a boolean, with its text."""
    if isinstance(served, Mapping) and isinstance(merge, Mapping):
        for key, new in merge.items():
            if isinstance(old := served.get(key), str) and isinstance(new, bool):
                yield key, old
            yield from _text_made_boolean(old, new)
    elif isinstance(served, list) and isinstance(merge, list):
        for old, new in zip(served, merge, strict=False):
            yield from _text_made_boolean(old, new)


def _says(served: Document | None, merges: Sequence[Document]) -> bool:
    """Compared as text, because Python takes `true` for 1."""
    as_text = partial(json.dumps, sort_keys=True)
    return served is not None and as_text(merged(served, *merges)) == as_text(served)
