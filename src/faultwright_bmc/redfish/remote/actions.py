"""Asks a BMC for an action, and follows the task that it may start."""

from typing import Literal
from urllib.parse import urljoin

from faultwright.vertical import FaultFailed, Model, Refusal
from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unanswered, Unreachable
from faultwright_bmc.redfish.remote.messages import messages_in, reason_in, status_text
from faultwright_bmc.redfish.source import Document, Reply, Unreadable

Progress = Literal["running", "completed", "unreadable", "unknown"]
"""A task that is `unreadable` may be read later. An `unknown` one is forgotten, or not shown to us."""

_FAILED = ("Exception", "Killed", "Cancelled")
_GOOD_NEWS = ("Success", "ResetInProgress")
"""Some firmware puts these messages under `error` in a reply that accepts the request."""
_ABOUT_THE_READ = (401, 403, 404, 405, 410, 429)
"""From a task monitor, these statuses are not the action's result."""
_PASSING_TROUBLE = (408, 429, 500, 502, 503, 504)


class TurnedDown(Refusal):
    """The BMC answered that it will not carry the action out."""

    def __init__(self, said: str, reply: Reply) -> None:
        super().__init__(said)
        self.reply = reply


class Task(Model):
    links: list[str]
    """Where to ask: the task's own resource, then its monitor."""
    monitor: str | None = None

    def progress(self, bmc: Client) -> Progress:
        """Raises `FaultFailed`, with the BMC's reason, if the task has failed."""
        troubled = False
        for link in self.links:
            try:
                with bmc.watching():
                    reply = bmc.reply(link)
            except Unreadable as trouble:
                troubled |= isinstance(trouble, Unreachable)
                continue
            if (progress := _progress(reply, link, link == self.monitor)) != "unknown":
                return progress
            troubled |= reply.status in _PASSING_TROUBLE
        return "unreadable" if troubled else "unknown"


def act(bmc: Client, link: str, parameters: Document) -> Task | None:
    """POST, once. Returns the task, if the BMC goes on with the action in one.

    `Refusal` means that it was turned down, `FaultFailed` that it was taken on and has failed, and
    `Unanswered` that it may be carried out or not.
    """
    reply = bmc.post(link, parameters)
    said = f"POST {bmc.origin}{local(link)} gave {status_text(reply)}"
    if not reply.ok:
        raise TurnedDown(said, reply) if _turns_down(reply.status) else Unanswered(said)
    document = reply.document or {}
    if (news := _news(document)) != "good":
        raise FaultFailed(said) if news == "bad" else Unanswered(said)
    is_task = "TaskState" in document
    if not (is_task or reply.status == 202):
        return None
    own = link_in(document) if is_task or "task" in (link_in(document) or "").lower() else None
    _progress(reply, own or link, is_monitor=False)
    monitor = _resolved(link, reply.headers.get("location") or link_in(document, "TaskMonitor"))
    links = list(dict.fromkeys(filter(None, [_resolved(link, own), monitor])))
    return Task(links=links, monitor=monitor) if links else None


def _turns_down(status: int) -> bool:
    """A timeout or a server error may come after the action has begun, or from a gateway."""
    return status == 501 or (400 <= status < 500 and status not in (408, 499))


def _news(document: Document) -> Literal["good", "bad", "unclear"]:
    """What the body of a reply with a 2xx status says."""
    if not document.get("error"):
        return "good"
    messages = [
        each
        for each in messages_in(document)
        if each.severity != "OK" and each.id.rpartition(".")[2] not in _GOOD_NEWS
    ]
    if not messages:
        return "good" if messages_in(document) else "unclear"
    # Beside good news, a warning is about something else. A vendor's own message may mean anything.
    alone = len(messages) == len(messages_in(document))
    definite = any(each.severity or not each.id or each.id.startswith("Base.") for each in messages)
    return "bad" if alone and definite else "unclear"


def _progress(reply: Reply, link: str, is_monitor: bool) -> Progress:
    document = reply.document or {}
    state, critical = document.get("TaskState"), document.get("TaskStatus") == "Critical"
    if state in _FAILED or (state == "Completed" and critical):
        ending = "with the status Critical" if state == "Completed" else f"as {state}"
        raise FaultFailed(f"the BMC's task {local(link)} ended {ending}{reason_in(document)}")
    if isinstance(state, str):
        return "completed" if state == "Completed" else "running"
    if reply.status == 202:
        return "running"
    if not is_monitor or reply.status in _ABOUT_THE_READ:
        return "unknown"
    # Once the task is over, its monitor gives the reply that the action itself would have given.
    news = _news(document)
    if _turns_down(reply.status) or (reply.status in (200, 500) and news == "bad"):
        raise FaultFailed(f"the BMC's task {local(link)} ended with {status_text(reply)}")
    return "completed" if reply.ok and news == "good" else "unknown"


def _resolved(base: str, link: str | None) -> str | None:
    try:
        return link and local(urljoin(base, link))
    except ValueError:
        return None
