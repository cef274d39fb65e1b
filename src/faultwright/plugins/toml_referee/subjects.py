"""Finds which of the substrate's entities a line of a monitor's output is about."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from faultwright.plugins.substrate import Entity
from faultwright.syntax.fields import Model, Name, problem_at

# A path is one word, and so is `CPU.Socket.1` or `P3V3-AUX`. A name inside such a word is not a whole name.
_WORD = re.compile(r"(?<![\w/])/+\w(?:[\w/.:#%~-]*\w)?|\w+(?:[.-]\w+)*|\S")
_PLACE = " : "

GROUPS = {"name", "among"}
"""The groups of a pattern that give a subject."""


def _compiled(raw: Any) -> Any:
    if not isinstance(raw, str):
        raise ValueError(f"a regular expression must be text, not {raw!r}")
    try:
        return re.compile(raw)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{raw[:80]!r} is not a regular expression: {error}") from error


Regex = Annotated[re.Pattern[str], BeforeValidator(_compiled)]
ONE_OR_MORE = BeforeValidator(lambda raw: raw if isinstance(raw, list) else [raw])


class Subject(Model):
    """One way in which a monitor names an entity."""

    shorthand = "pattern"

    pattern: Regex
    """Its group `name` is a name. Its group `among` is text that is searched for names."""
    kind: Annotated[list[Name], ONE_OR_MORE] = []
    """The kinds of entity that it can be about."""
    drops: Regex | None = None
    """What the monitor leaves out of a name."""

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if len(GROUPS & self.pattern.groupindex.keys()) != 1:
            raise problem_at(
                "pattern",
                "the pattern needs one group for the subject: (?P<name>...) around a name, "
                "or (?P<among>...) around text that is searched for names",
            )
        return self


class Names:
    """What a monitor may call some entities. Their own names come before their other names."""

    def __init__(self, entities: Iterable[Entity], drops: re.Pattern[str] | None = None) -> None:
        self._entities, self._drops = list(entities), drops

    @cached_property
    def _subjects(self) -> dict[tuple[str, ...], list[str]]:
        """By the words of a name. It is built on first use, since most output has no alarm."""
        own = [(each.name, each) for each in self._entities]
        other = [(name, each) for each in self._entities for name in (*each.aliases, each.address) if name]
        subjects = {}
        for rank in (other, own):
            meant: dict[tuple[str, ...], list[tuple[str, Entity]]] = {}
            for name, entity in rank:
                for form in {name, self._drops.sub("", name) if self._drops else name}:
                    meant.setdefault(_words(form), []).append((name, entity))
            subjects.update({words: _shared(each) for words, each in meant.items() if words})
        return subjects

    def called(self, name: str) -> list[str]:
        """A name that no entity has stays as it is written."""
        return self._subjects.get(_words(name), [name])

    def among(self, text: str) -> list[str]:
        """The whole names in the text. Of two that overlap, the longer counts."""
        words, found = _words(text), []
        for start, word in enumerate(words):
            for size in self._sizes.get(word, ()):
                if (name := words[start : start + size]) in self._subjects and _searched(name):
                    found.append((start, name))
        taken: set[int] = set()
        kept = []
        for start, name in sorted(found, key=lambda each: -sum(map(len, each[1]))):
            if taken.isdisjoint(span := range(start, start + len(name))):
                taken.update(span)
                kept.append((start, name))
        return [subject for _, name in sorted(kept) for subject in self._subjects[name]]

    @cached_property
    def _sizes(self) -> dict[str, set[int]]:
        """By its first word, how many words a name may have."""
        sizes: dict[str, set[int]] = {}
        for words in self._subjects:
            sizes.setdefault(words[0], set()).add(len(words))
        return sizes


class SubjectFinder:
    def __init__(self, subjects: Sequence[Subject], entities: Sequence[Entity]) -> None:
        self.names = Names(entities)
        self._ways = [(each.pattern, self._names_for(each, entities)) for each in subjects]

    def find(self, message: str) -> list[str]:
        """The first pattern that matches decides. With no patterns, the whole message is searched."""
        if not self._ways:
            place, _, rest = message.partition(_PLACE)
            return _unique(self.names.among(rest) or self.names.among(place))
        for pattern, names in self._ways:
            if matches := list(pattern.finditer(message)):
                return _unique(subject for match in matches for subject in _captured(match, names))
        return []

    def _names_for(self, subject: Subject, entities: Sequence[Entity]) -> Names:
        if not (subject.kind or subject.drops):
            return self.names
        fitting = (each for each in entities if not (subject.kind and each.kind) or each.kind in subject.kind)
        return Names(fitting, subject.drops)


def _captured(match: re.Match[str], names: Names) -> Iterator[str]:
    groups = match.groupdict("")
    if name := groups.get("name", "").strip():
        yield from names.called(name)
    elif text := groups.get("among"):
        yield from names.among(text)


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text))


def _searched(name: tuple[str, ...]) -> bool:
    """A name with no letter could not be told from a count or a reading."""
    return any(character.isalpha() for word in name for character in word)


def _shared(meant: Sequence[tuple[str, Entity]]) -> list[str]:
    """One subject if the entities have a name in common, else each one's own name."""
    own, used = _unique(entity.name for _, entity in meant), _unique(name for name, _ in meant)
    return used if len(own) > 1 and len(used) == 1 else own


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
