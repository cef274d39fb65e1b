"""The messages in a BMC's reply: its own account of what happened."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from faultwright_bmc.redfish.links import local
from faultwright_bmc.redfish.source import Document, Reply, one_or_more

_DETAILS = "@Message.ExtendedInfo"
_LONGEST = 300


@dataclass(frozen=True)
class Message:
    id: str
    """Such as `Base.1.19.ActionNotSupported`. This and the others are empty if the BMC left them out."""
    text: str
    severity: str


def messages_in(document: Document | None) -> list[Message]:
    """Of an error or a task. An error's details are preferred, since its own message just points to them."""
    document = document or {}
    error = document.get("error")
    error = error if isinstance(error, Mapping) else {"message": error}
    entries = [
        *one_or_more(error, _DETAILS),
        *one_or_more(document, _DETAILS),
        *one_or_more(document, "Messages"),
    ]
    details = [
        Message(
            _text(each, "MessageId", "MessageID"),
            _text(each, "Message"),
            _text(each, "MessageSeverity", "Severity"),
        )
        for each in entries
        if isinstance(each, Mapping)
    ]
    own = Message(_text(error, "code"), _text(error, "message"), "")
    return [each for each in details if each.id or each.text] or ([own] if own.id or own.text else [])


def reason_in(document: Document | None) -> str:
    """The messages in brackets, after a space. Empty if there are none. Mere progress comes last."""
    messages = sorted(messages_in(document), key=lambda each: each.severity == "OK")
    text = "; ".join(dict.fromkeys(each.text or each.id for each in messages))
    return text and f" ({text[:_LONGEST] + '...' * (len(text) > _LONGEST)!r})"


def status_text(reply: Reply) -> str:
    """The status, with the BMC's own explanation."""
    lacking = " with no JSON object" if reply.ok and reply.document is None else ""
    return f"HTTP {reply.status}{reason_in(reply.document) or lacking}"


def denies_credentials(reply: Reply) -> bool:
    """Besides 401 and 403, BMCs say so with other errors, or by redirecting to their login page."""
    if reply.status in (401, 403) or (300 <= reply.status < 400 and is_login_page(reply)):
        return True
    words = "unauthori[sz]ed|credential|password|authentication fail|login fail"
    return reply.status in (400, 500) and _mentions(reply, words)


def is_login_page(redirect: Reply) -> bool:
    location = redirect.headers.get("location", "").lower()
    return "login" in location and not local(location).startswith("/redfish/")


def reports_a_limit(reply: Reply) -> bool:
    """Whether the BMC says that it has as many logins as it allows."""
    limit = r"SessionLimit|CreateLimit|(maximum|too many)\b[\w ]*\bsessions"
    return _mentions(reply, limit) and not _mentions(reply, "credential|password")


def blames_a_parameter(reply: Reply) -> bool:
    """Whether it is a 400 that may mean "this action has no such parameter", and not "no such value"."""
    unexplained = all(
        each.id.endswith("GeneralError") and (not each.text or "general error" in each.text.lower())
        for each in messages_in(reply.document)
    )
    named = _mentions(reply, "parameter|property|ResetType|request ?body")
    return reply.status == 400 and (named or unexplained) and not _mentions(reply, "value")


def _mentions(reply: Reply, pattern: str) -> bool:
    texts = (f"{each.id} {each.text}"[:_LONGEST] for each in messages_in(reply.document))
    return any(re.search(pattern, text, re.IGNORECASE) for text in texts)


def _text(entry: Document, *keys: str) -> str:
    return next((entry[key] for key in keys if isinstance(entry.get(key), str)), "")
