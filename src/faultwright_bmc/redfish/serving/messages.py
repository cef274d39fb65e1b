"""Requests, and the error replies that Redfish's Base registry defines."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from faultwright_bmc.redfish.source import Reply

SCHEMAS = "http://redfish.dmtf.org/schemas/v1"


@dataclass(frozen=True)
class Request:
    method: str
    link: str
    """The path and query, as the client wrote them."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By their names in lower case."""
    body: bytes = b""

    @property
    def reads(self) -> bool:
        return self.method in ("GET", "HEAD")


def refusal(status: int, key: str, text: str, *arguments: str, **headers: str) -> Reply:
    """`key` names a message of the Base registry, and `arguments` are that message's."""
    code = f"Base.1.19.{key}"
    message = {
        "@odata.type": "#Message.v1_1_1.Message",
        "MessageId": code,
        "Message": text,
        "MessageArgs": list(arguments),
    }
    error = {"code": code, "message": text, "@Message.ExtendedInfo": [message]}
    return Reply(status, {"error": error}, headers={k.replace("_", "-"): v for k, v in headers.items()})


READ_ONLY = refusal(405, "OperationNotAllowed", "This service is read-only.")
