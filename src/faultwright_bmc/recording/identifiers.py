"""Collects the identifiers in a BMC's resources, so that each can be found wherever else it occurs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from faultwright_bmc.recording import patterns
from faultwright_bmc.recording.patterns import Found
from faultwright_bmc.recording.properties import Property, is_placeholder, values_in
from faultwright_bmc.recording.stand_ins import EMAIL, Kind, identity
from faultwright_bmc.redfish.source import Document

_SHORTEST = 2
_COMMON_WORDS = """
    admin administrator anonymous guest operator readonly root user users monitor support service test default
    public private password secret redfish odata bmc openbmc idrac ilo xcc ipmi bios host server node system
    systems chassis manager managers board main rack fan fans cpu gpu psu dimm nic disk drive slot bay power
    supply thermal temp inlet outlet exhaust ambient front rear sensor sensors memory storage asset tag serial
    number ser num inc corp corporation ltd the and for from was not
"""
"""Words that identify nobody. The recording's own property names and terms are added to them."""


@dataclass(frozen=True)
class Identifier:
    kind: Kind
    text: str
    distinctive: bool
    """It can mean nothing else. One that is not, such as `root`, is sought only where accounts are named."""


class Identifiers:
    def __init__(self, documents: Iterable[Document], own: Iterable[Found]) -> None:
        """`own` is what we know without the BMC: its address, and our account."""
        self.identities: set[tuple[Kind, str]] = set()
        self._spellings: dict[str, Identifier] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        """By the first characters of a spelling. A text is searched once, however many there are."""
        self._words, self._versions = set(_COMMON_WORDS.split()), set[str]()
        named, texts = self._sort(documents)
        self._all_words = "\0".join(self._words)
        for kind, text in own:
            self._add(kind, text, whole=True)
        self.own = frozenset(self.identities)
        for where, text in named:
            if kind_of_it := kind_of(where, text):
                self._add(kind_of_it, text, whole=bool(re.search("(?i)host|fqdn|rac", where.name)))
            elif where.kind is Kind.HOST:
                self._add_all(Kind.IP, patterns.addresses_in(text))
                if server := re.fullmatch(r"([\w.-]*[A-Za-z][\w.-]*):\d+", text):
                    self._add(Kind.HOST, server[1])
        for text in texts:
            self._search(text)
        for text in texts:
            self._add_all(Kind.HOST, filter(self._is_host, patterns.dotted_names_in(text)))

    def find(self, text: str, *, names_accounts: bool) -> Iterator[tuple[int, int, Identifier]]:
        """The start and end of each identifier in the text. The longest wins, and none overlap."""
        folded, start = _folded(text), 0
        while start <= len(text) - _SHORTEST:
            step = 1
            for length in sorted(self._lengths.get(folded[start : start + _SHORTEST], ()), reverse=True):
                end = start + length
                if end > len(text) or not (found := self._spellings.get(folded[start:end])):
                    continue
                wanted = found.distinctive or (names_accounts and text[start:end] == found.text)
                if wanted and _stands_alone(text, start, end, found):
                    yield start, end, found
                    step = length
                    break
            start += step

    def is_distinctive(self, text: str) -> bool:
        return (found := self._spellings.get(_folded(text))) is not None and found.distinctive

    def _sort(self, documents: Iterable[Document]) -> tuple[list[tuple[Property, str]], list[str]]:
        """The values whose property says what they are, and all the texts that may hold anything."""
        named: list[tuple[Property, str]] = []
        texts: dict[str, None] = {}
        terms: set[str] = set()
        for where, value in values_in(list(documents), Property()):
            if isinstance(value, dict):
                texts |= dict.fromkeys(value)
            if where.standard and where.name[:1].isupper():
                terms.add(where.name)
            if where.kind and (text := as_text(value)):
                named.append((where, text))
            if not isinstance(value, str):
                continue
            if where.is_term:
                terms.add(value)
            if where.is_version and "://" not in value:
                self._versions.update(re.findall(r"\d[\d.]*\d", value))
                continue
            if where.name == "DisplayName":  # That of a boot option has its disk's serial number.
                serials = re.findall(r"(?<= )(?=[A-Z]*\d)[A-Z\d]{12,40}(?= |$)", value)
                named += [(Property("SerialNumber"), each) for each in serials]
            texts |= dict.fromkeys([value, unquote(value)])
        for term in terms:
            self._words.update(each.lower() for each in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", term))
            self._words.update(re.findall(r"[a-z\d]+", term.lower()))
        return named, list(texts)

    def _search(self, text: str) -> None:
        addresses = ((Kind.IP, each) for each in patterns.addresses_in(text))
        for kind, found in (*patterns.found_in(text), *addresses):
            if found not in self._versions and not is_placeholder(found):
                self._add(kind, found)

    def _is_host(self, name: str) -> bool:
        domains = ((Kind.HOST, identity(Kind.HOST, each)) for each in _domains_of(name))
        return patterns.has_a_known_ending(name) or any(each in self.identities for each in domains)

    def _add_all(self, kind: Kind, texts: Iterable[str]) -> None:
        for text in texts:
            self._add(kind, text)

    def _add(self, kind: Kind, text: str, *, whole: bool = False) -> None:
        """With `whole`, a host name's first label is the machine's name, which may stand by itself."""
        if kind is Kind.USER and (mail := EMAIL.fullmatch(text)):
            self._add(kind, mail[1])
            self._add(Kind.HOST, mail[2])
        self.identities.add((kind, identity(kind, text)))
        if kind is Kind.HOST:
            pieces = (*text.split("."), *_domains_of(text))
            self.identities.update((kind, identity(kind, each)) for each in pieces)
        for each in _spellings_of(kind, text, whole):
            distinctive = self._means_nothing_else(kind, each)
            if len(each) < _SHORTEST or not (distinctive or kind in (Kind.USER, Kind.SECRET)):
                continue
            for spelling in {_folded(each), _folded(quote(each, safe="", errors="replace"))}:
                self._spellings.setdefault(spelling, Identifier(kind, each, distinctive))
                self._lengths[spelling[:_SHORTEST]].add(len(spelling))

    def _means_nothing_else(self, kind: Kind, text: str) -> bool:
        if kind is Kind.IP:
            return True
        words, digits = re.findall(r"[^\W\d_]+", text.lower()), len(re.findall(r"\d", text))
        if not words:
            return digits >= 6
        if kind in (Kind.HOST, Kind.USER):
            return text.lower() not in self._words and len("".join(words)) + digits // 2 >= 3
        if kind is Kind.SECRET:  # It is replaced inside words too.
            return len(text) >= 5 and text.lower() not in self._all_words
        # Firmware fills tags with the names of parts, such as `DIMM_A1_AssetTag`.
        long_words = [each for each in words if len(each) > 1]
        common = all(each in self._words or self._is_compound(each) for each in long_words)
        return len(text) >= 5 and not (digits <= 2 and common and any(len(each) > 2 for each in words))

    def _is_compound(self, word: str) -> bool:
        cuts = range(3, min(len(word), 20))
        return any(word[:cut] in self._words and word[cut:] in self._words for cut in cuts)


def as_text(value: Any) -> str:
    """A value that could be an identifier, without its padding. Empty for any other."""
    if isinstance(value, str):
        return "" if is_placeholder(value) else value.strip()
    return str(value) if type(value) is int and value >= 1000 and not is_placeholder(str(value)) else ""


def kind_of(where: Property, text: str) -> Kind | None:
    """The kind of identifier that the whole value is. None if it is at most a text that holds some."""
    kind = where.kind
    if text.startswith("/redfish/"):
        return None
    if kind is Kind.HEX and not re.fullmatch("[0-9a-f]{12,}", identity(kind, text)):
        return Kind.SERIAL
    if kind is Kind.HOST and not (re.fullmatch(r"[\w-]+(\.[\w-]+)*", text) and re.search(r"[^\W\d]", text)):
        return Kind.PLACE if "name" in where.name.lower() and not any(patterns.addresses_in(text)) else None
    if kind is Kind.HOST and re.fullmatch("0x[0-9a-f]+", text, re.IGNORECASE):
        return None  # An address on a bus, or in memory.
    if kind is Kind.PLACE and EMAIL.fullmatch(text):
        return Kind.USER
    return kind


def _spellings_of(kind: Kind, text: str, whole: bool) -> list[str]:
    if kind is Kind.IP and ":" not in text:
        return [identity(kind, text).replace(".", each) for each in ".-_"] + [text]
    if kind is Kind.HOST:
        names = [text, *_domains_of(text), *text.split(".")[:whole]]
        return names + [each.replace("-", "_") for each in names]
    if kind not in (Kind.SERIAL, Kind.HEX):
        return [text]
    bare = identity(kind, text)
    pairs = re.findall("..", bare) if kind is Kind.HEX and len(bare) % 2 == 0 else []
    return [text, bare, re.sub(r"\W", "_", text), *(each.join(pairs) for each in ":-_ ." if pairs)]


def _domains_of(name: str) -> list[str]:
    labels = name.split(".")[-10:]
    return [".".join(labels[start:]) for start in range(1, len(labels) - 1)]


def _folded(text: str) -> str:
    """In lower case, and of the same length."""
    return text.replace("\u0130", "i").lower()


def _stands_alone(text: str, start: int, end: int, found: Identifier) -> bool:
    """Whether the match is more than a piece of some longer word or number."""
    before, after, kind = text[max(0, start - 2) : start], text[end : end + 2], found.kind
    if re.fullmatch(r"[\d._-]+" if kind is Kind.IP else r"[\d._-]{1,11}", found.text):
        return not (re.search(r"\d\.?$", before) or re.match(r"\.?\d", after))
    if found.distinctive and kind in (Kind.SERIAL, Kind.HEX, Kind.SECRET):
        is_word = found.text.isalpha() and kind is not Kind.SECRET
        if len(found.text) >= 6 and not is_word:
            return True
    return not (before[-1:].isalnum() or after[:1].isalnum())
