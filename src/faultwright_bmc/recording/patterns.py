"""Finds the identifiers that can be told by their form, in any text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from faultwright_bmc.recording.stand_ins import Kind, identity

Found = tuple[Kind, str]

_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_LABEL = r"[a-z0-9][\w-]{0,62}"
_NAME = r"[^\W_][\w.\\$-]{0,63}(?<![.-])"
_URL = r"://(?!redfish\.dmtf\.org)"
_FORMS = {
    Kind.SECRET: [
        r"(-----BEGIN [A-Z0-9 ]{1,40}-----(?s:.*?)(?:-----END [A-Z0-9 ]{1,40}-----|\Z))",
        r"\b(?:ssh-[a-z0-9]{1,9}|ecdsa-sha2-\w{1,9}|Bearer|Basic) (?=[a-z]*[\d=])([\w+/.=-]{16,})",
        r"(?:pass(?:word|wd|phrase)|secret|token|community|api_?key)[\"']? ?[=:] ?[\"']?([^\s\"',;&]+)",
        r"://([^/@\s:]{0,100}:[^/\s]{1,200})@",
        r"://[^/@\s:]{0,100}:([^/\s]{1,200})@",
        # The path of a webhook is often its secret, and that of a share names people and projects.
        _URL + r"[^/\s]{1,300}/(?!redfish\b)([^\s\"'<>]{3,}(?<![.,;)]))",
    ],
    Kind.HEX: [
        r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
        _START + r"([0-9a-f]{2}([:-])[0-9a-f]{2}(?:\2[0-9a-f]{2}){4,63})" + _END,
        _START + r"(?<!\.)([0-9a-f]{4}(?:\.[0-9a-f]{4}){2})(?!\.\d)" + _END,
        _START + r"(?:MAC|WW[NP]{1,2}|naa|eui)(?: address)?[ :=(._-]{1,2}([0-9a-f]{12,32})" + _END,
    ],
    Kind.SERIAL: [
        r"\b((?:iqn|nqn)\.\d{4}-\d\d\.[\w.:-]{1,220}(?<![.:]))",
        r"\b(?:serial(?: ?(?:number|no\.?))?|S/?N|(?:service|asset) ?tag)[ :=#'\"]{1,3}"
        r"(?=[a-z-]{0,40}\d)([a-z0-9][a-z0-9-]{5,40})",
    ],
    Kind.USER: [
        r"(?<![\w.+-])([\w.+-]{1,64}@(?!odata\.|Redfish\.|Message\.)"
        rf"(?:{_LABEL}\.){{1,9}}(?!service)[a-z]{{2,20}})\b",
        rf"://({_NAME})(?::[^/\s]{{0,200}})?@",
        rf"/Accounts/(?!\d+\b)({_NAME})",
        rf"\b(?:user(?: ?name)?|account)(?: ?= ?[\"']?|:? [\"']|: )({_NAME})",
        rf"\blog(?:ged | )?(?:in|out|off)(?::| (?:as|by|for|using)) (?:user )?({_NAME})(?=,| from| - )",
        rf"\b(?:(?:password|publickey) for|user) ({_NAME}) (?:from|logged)\b",
    ],
    Kind.HOST: [
        _URL + rf"(?:[^/\s]{{1,300}}@)?({_LABEL}(?:\.{_LABEL}){{0,9}})(?![^/\s]{{0,300}}@)",
    ],
}
_COMPILED = [(kind, re.compile(form, re.IGNORECASE)) for kind, forms in _FORMS.items() for form in forms]
_DOTTED = re.compile(rf"(?<![\w.-]){_LABEL}(?:\.{_LABEL}){{1,9}}", re.IGNORECASE)
# A part may be called `cpu0.io` or `TEMP.LAN`, so such endings need three labels, and lower case.
_TOP_LEVEL = re.compile(
    r"(?<!dmtf)\.(com|COM|net|org|edu|gov|mil|local|LOCAL|localdomain|corp|example)$"
    r"|\.[\w-]+\.(io|lan|internal)$"
)
_IPV4 = re.compile(r"(?<!\d)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)")
_IPV6 = re.compile(rf"{_START}(?=[0-9a-f]{{0,4}}:[0-9a-f]{{0,4}}:)[0-9a-f:.]{{3,51}}{_END}", re.IGNORECASE)
_BEFORE_A_VERSION = re.compile(r"(\b(version|firmware|revision|fw|rev|ver|bios)\b\W{0,3}(to )?|\bv)$", re.I)


def found_in(text: str) -> Iterator[Found]:
    """All but IP addresses and bare host names."""
    for kind, form in _COMPILED:
        for match in form.finditer(text):
            if not (kind is Kind.HOST and re.fullmatch(r"[\d.]+", match[1])):
                yield kind, match[1]


def addresses_in(text: str) -> Iterator[str]:
    """The IP addresses that belong to someone, which masks and loopback do not."""
    for match in _IPV4.finditer(text):
        parts = match[0].split(".")
        # Zeros pad an address to three digits throughout. Any other padding is that of a version.
        padded = any(len(each) > 1 and each[0] == "0" for each in parts) and len(match[0]) < 15
        is_version = padded or _BEFORE_A_VERSION.search(text[max(0, match.start() - 24) : match.start()])
        if not is_version and _is_someones(match[0]):
            yield match[0]
    for match in _IPV6.finditer(text):
        # A full stop, a colon or a port may follow it.
        for candidate in (match[0], match[0].rstrip(".:"), match[0].rpartition(":")[0]):
            with suppress(ValueError):
                IPv6Address(candidate)
                if re.search(r"\d", candidate) and _is_someones(candidate):
                    yield candidate
                break


def is_address(text: str) -> bool:
    """Whether the whole text is an IP address of any sort."""
    try:
        ip_address(identity(Kind.IP, text))
    except ValueError:
        return False
    return True


def dotted_names_in(text: str) -> Iterator[str]:
    return (match[0] for match in _DOTTED.finditer(text))


def has_a_known_ending(name: str) -> bool:
    return bool(_TOP_LEVEL.search(name))


def _is_someones(text: str) -> bool:
    if not is_address(text):
        return False
    address = ip_address(identity(Kind.IP, text))
    is_mask = address.version == 4 and (address.is_reserved or text.startswith("0."))
    return not (is_mask or address.is_unspecified or address.is_loopback or address.is_multicast)
