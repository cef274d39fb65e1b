"""The messages in a BMC's reply: its own account of what happened."""

from collections.abc import Mapping
from dataclasses import dataclass

from faultwright_bmc.redfish.source import Document, Reply, listed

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
    entries = [*listed(error, _DETAILS), *listed(document, _DETAILS), *listed(document, "Messages")]
    details = [
        Message(_text(each, "MessageId"), _text(each, "Message"), _text(each, "MessageSeverity", "Severity"))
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
    lacking = " with no JSON object" if 200 <= reply.status < 300 and reply.document is None else ""
    return f"HTTP {reply.status}{reason_in(reply.document) or lacking}"


def _text(entry: Document, *keys: str) -> str:
    return next((entry[key] for key in keys if isinstance(entry.get(key), str)), "")
