"""Which links a recording follows, and which of them mean the same resource."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from faultwright_bmc.redfish.links import local
from faultwright_bmc.redfish.source import ROOT

DEEPEST_PATH = 30
"""A deeper link is not followed, and is cut one level below this."""
TOP_COLLECTIONS = ("Chassis", "Systems", "Managers")

_BULKY = re.compile(
    rf"""{ROOT}/(
        \$metadata | (Json)?Schemas/ | (Schema|Registry)Store | Registries/[^/]+/
        | (EventService/(.*/)?)?(SSE|ServerSentEvents?|EventStream)$
        | .*/(Actions/ | Entries/[^/]+/. | attachment$ | (Bios|Attribute)Registry$)
        | .*\.(tar|t?gz|xz|zip|xml)$
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_HARDWARE = re.compile(
    r"/(Oem|LogServices|Certificates|SecureBoot|Bios|VirtualMedia)(/|$)", re.IGNORECASE
)


def escaped(segment: str | bytes) -> str:
    """With the escapes that every client leaves as they are."""
    return quote(segment, safe=":@!$&'()*+,;=")


def key_of(link: str) -> str:
    """One spelling for each resource. A query is part of it, except for options such as `$expand`."""
    path, _, query = local(link).partition("?")
    segments = posixpath.normpath("/" + path.lstrip("/")).split("/")[: DEEPEST_PATH + 2]
    path = "/".join(escaped(unquote_to_bytes(each.encode(errors="replace"))) for each in segments)
    if is_below(path, ROOT):
        path = ROOT + path[len(ROOT) :]
    query = "&".join(each for each in query.split("&") if not each.startswith(("$", "%24")))
    return f"{path}?{quote(query, safe='=&', errors='replace')}" if query else path


def is_below(key: str, parent: str) -> bool:
    """Or is the parent itself. Some BMCs write one path in several cases."""
    return f"{key.partition('?')[0]}/".lower().startswith(f"{parent}/".lower())


def is_bulky(key: str) -> bool:
    """A schema, a registry's file, an attachment, an action or an event stream."""
    return bool(_BULKY.match(key.partition("?")[0]))


def is_log(key: str) -> bool:
    """A log's collection of entries."""
    return bool(re.search(r"/(LogServices/[^/]+/Entries|Logs/[^/]+)$", key.partition("?")[0], re.IGNORECASE))


def is_kept_empty(key: str) -> bool:
    """Hundreds of schemas are of no use to a monitor, and logins differ in each recording."""
    return bool(re.fullmatch(rf"{ROOT}/((Json)?Schemas|(SessionService/)?Sessions)", key, re.IGNORECASE))


def is_hardware(key: str) -> bool:
    """False for what a BMC often closes to a read-only account, or to one with no licence."""
    inside = not is_below(key, ROOT) or re.match(rf"{ROOT}/(Chassis|Systems|Managers(/[^/]+)?$)", key, re.I)
    return bool(inside) and not _NOT_HARDWARE.search(key)


def is_reference(name: str, value: str) -> bool:
    """Whether the property links to a resource. An `href` may be any page on the web."""
    if name == "href":
        return value.startswith("/") or local(value).startswith("/redfish/")
    return name in ("@odata.id", "@Redfish.ActionInfo", "DataSourceUri") and bool(local(value))


def links_in(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from links_in(each)
    elif isinstance(node, dict):
        for name, value in node.items():
            if isinstance(value, str) and is_reference(name, value):
                yield value
            else:
                yield from links_in(value)
