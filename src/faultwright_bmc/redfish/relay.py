"""Pass a real BMC's replies on, with no link in them that leads around us."""

from typing import Any

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.client import Client, local
from faultwright_bmc.redfish.source import ROOT, Reply, error_reply

_LINK_KEYS = ("@odata.id", "@odata.nextLink")


def relayed(client: Client, link: str) -> Reply:
    """What the BMC answers now. If it does not answer, 502."""
    try:
        answer = client.fetch(link)
        if answer.document is None:
            return error_reply(502 if answer.ok else answer.status, str(answer))
        return Reply(answer.status, _localised(answer.document))
    except (Refusal, RecursionError) as error:
        return error_reply(502, str(error))


def _localised(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _localised(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_localised(item, key) for item in value]
    if isinstance(value, str) and value[:8].lower().startswith(("http://", "https://", "//")):
        path = local(value)
        return path if key.endswith(_LINK_KEYS) or path.startswith(ROOT) else value
    return value
