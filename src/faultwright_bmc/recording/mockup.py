"""Makes the files of a mockup from a live BMC, and says what it lacks."""

import json
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from faultwright.vertical import Recording, RecordRequest, Refusal
from faultwright_bmc.recording.identifiers import Identifiers
from faultwright_bmc.recording.layout import INDEX, Layout
from faultwright_bmc.recording.patterns import Found, is_address
from faultwright_bmc.recording.properties import Property, values_in
from faultwright_bmc.recording.replacer import Replacer
from faultwright_bmc.recording.stand_ins import Kind
from faultwright_bmc.recording.walk import Limits, Walked, Walker
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import PasswordRefused

_REPORT = "recording.json"
_LISTED = 10
_LIMITS = Limits()


def record_mockup(request: RecordRequest, limits: Limits = _LIMITS) -> Recording:
    access = Access.of(request.target)
    notes: dict[str, Any] = {}
    with closing(Client(access, notes)) as client:
        try:
            walked = Walker(client, limits, request.progress).walk()
        except PasswordRefused as refused:  # Its message quotes the BMC, which may quote the password.
            _, password = access.credentials() or ("", "")
            said = str(refused)
            raise Refusal(said.replace(password, "***") if len(password) > 3 else said) from None
        tokens = [
            (Kind.SECRET, each) for where, each in values_in(notes, Property()) if where.name == "token"
        ]
    return as_mockup(walked, [*_own_identifiers(access), *tokens])


def as_mockup(walked: Walked, own: list[Found]) -> Recording:
    replacer = Replacer(Identifiers(walked.documents.values(), own))
    layout = Layout(walked, replacer.segment)
    files = {
        f"{layout.path(key)[1:]}/{INDEX}": _json(replacer.document(key, document, layout.link))
        for key, document in walked.documents.items()
    }
    gaps = sorted(walked.gaps.items(), key=lambda each: not each[1].matters)
    report: dict[str, Any] = {
        "complete": not (walked.stopped or any(gap.matters for _, gap in gaps)),
        "stopped": walked.stopped,
        "resources": len(files),
        "replaced": {kind.value: number for kind, number in replacer.stand_ins.counts().items()},
        "unread": {layout.path(key): replacer.text(gap.reason) for key, gap in gaps},
        "shortened_logs": [layout.path(key) for key in walked.shortened],
        "dangling": [layout.path(key) for key in walked.dangling],
    }
    return Recording({_REPORT: _json(report), **files}, list(_summary(report)), complete=report["complete"])


def _own_identifiers(access: Access) -> Iterator[Found]:
    host = (urlsplit(access.origin()).hostname or "").partition("%")[0]
    yield Kind.IP if is_address(host) else Kind.HOST, host
    if credentials := access.credentials():
        yield Kind.USER, credentials[0]
        yield Kind.SECRET, credentials[1]
        yield Kind.SECRET, b64encode(":".join(credentials).encode(errors="surrogateescape")).decode()


def _summary(report: dict[str, Any]) -> Iterator[str]:
    yield f"resources: {report['resources']}"
    if replaced := report["replaced"]:
        yield "replaced:"
        yield from (f"  {kind}: {number}" for kind, number in replaced.items())
    if dangling := report["dangling"]:
        yield f"links that lead nowhere on the BMC too: {len(dangling)}"
    if shortened := report["shortened_logs"]:
        yield f"logs of which only the first entries were kept: {len(shortened)}"
    if unread := list(report["unread"].items()):
        yield f"not read: {len(unread)}"
        yield from (f"  {path}: {reason}" for path, reason in unread[:_LISTED])
        if len(unread) > _LISTED:
            yield f"  and {len(unread) - _LISTED} more, which {_REPORT} lists"
    if report["stopped"]:
        yield f"stopped early: {report['stopped']}"


def _json(document: Any) -> bytes:
    """In ASCII, which every server reads the same in any locale."""
    return json.dumps(document, indent=2).encode() + b"\n"
