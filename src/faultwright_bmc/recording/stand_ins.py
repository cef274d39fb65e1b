"""The made-up values that take the place of identifiers.

They are numbered in the order in which they are first needed. Nothing is computed from an original, so
there is no digest to test a guess against, and an unchanged BMC gets the same values again.
"""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Container
from enum import Enum
from ipaddress import IPv4Address, IPv6Address

_TEST_NETWORK = IPv4Address("198.18.0.0")
EMAIL = re.compile(r"([\w.+-]+)@([\w-]+(?:\.[\w-]+)+)")
_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----")


class Kind(Enum):
    """The values are as the summary counts them."""

    SERIAL = "serial numbers and tags"
    HEX = "MAC addresses, UUIDs and WWNs"
    IP = "IP addresses"
    HOST = "host and domain names"
    USER = "user names"
    SECRET = "passwords, keys and certificates"
    PLACE = "places and contacts"


def identity(kind: Kind, text: str) -> str:
    """What all the spellings of one identifier have in common."""
    if kind in (Kind.SERIAL, Kind.HEX):
        return re.sub(r"^0x|[\W_]", "", text.lower())
    if kind is Kind.IP:
        return str(IPv6Address(text)) if ":" in text else ".".join(map(str, map(int, re.split(r"\D", text))))
    return text.lower().replace("_", "-") if kind is Kind.HOST else text.lower()


class StandIns:
    def __init__(self, originals: Container[tuple[Kind, str]]) -> None:
        self._originals = originals
        self._given: dict[tuple[Kind, str], str] = {}
        self._numbers: Counter[Kind] = Counter()

    def counts(self) -> dict[Kind, int]:
        given = Counter(kind for kind, _ in self._given)
        return {kind: given[kind] for kind in Kind if given[kind]}

    def of(self, kind: Kind, text: str) -> str:
        """The stand-in, spelt as the text is."""
        if kind is Kind.HOST:
            *labels, last = text.split(".")
            names = [self._numbered(kind, each, "host{}".format) for each in labels or [last]]
            return ".".join(names) + ".example" * bool(labels)
        if kind is Kind.USER and (mail := EMAIL.fullmatch(text)):
            return f"{self.of(kind, mail[1])}@{self.of(Kind.HOST, mail[2])}"
        if kind is Kind.PLACE and ";" in text:  # Dell's `Info` has a room, an aisle, a rack and more.
            return ";".join(each and self.of(kind, each) for each in text.split(";"))
        if kind is Kind.SERIAL and (name := re.match(r"[in]qn\.\d{4}-\d\d\.", text, re.IGNORECASE)):
            return name[0] + self._numbered(kind, text, "example:{}".format)
        if kind is Kind.IP and ":" in text:
            prefix = "fe80::" if IPv6Address(text).is_link_local else "2001:db8::"
            return self._numbered(kind, text, lambda number: str(IPv6Address(prefix) + number))
        if kind is Kind.IP:
            address = self._numbered(kind, text, lambda number: str(_TEST_NETWORK + number))
            return address.replace(".", text.lstrip("0123456789")[0])
        if kind in (Kind.SERIAL, Kind.HEX):
            like = identity(kind, text)
            return _spelt_like(text, self._numbered(kind, text, lambda number: _code(kind, like, number)))
        made = self._numbered(kind, text, f"{kind.name.lower()}{{}}".format)
        if kind is Kind.SECRET and (pem := _PEM.match(text)):
            return f"{pem[0]}\n{b64encode(made.encode()).decode()}\n-----END {pem[1]}-----"
        return made

    def _numbered(self, kind: Kind, text: str, make: Callable[[int], str]) -> str:
        key = (kind, identity(kind, text))
        while key not in self._given:
            self._numbers[kind] += 1
            made = make(self._numbers[kind])
            if (kind, identity(kind, made)) not in self._originals:
                self._given[key] = made
        return self._given[key]


def _code(kind: Kind, like: str, number: int) -> str:
    """Of the same length, and decimal or hexadecimal if the original is."""
    if kind is Kind.HEX:
        # A version 4 UUID, or else a locally administered address.
        start = "00000000000040008" if len(like) == 32 else "02"
    else:
        start = "1" if like.isdecimal() else "A" if re.fullmatch("[0-9a-f]+", like) else "X"
    return start + str(number).zfill(len(like) - len(start))


def _spelt_like(text: str, code: str) -> str:
    """The code, with the text's `0x`, separators and case."""
    prefix = text[:2] if text.lower().startswith("0x") else ""
    characters = iter(code.lower() if text[len(prefix) :].islower() else code)
    laid = re.sub(r"[^\W_]", lambda _: next(characters, ""), text[len(prefix) :])
    return prefix + laid + "".join(characters)
