"""The logins that clients have made, and the Redfish resources that show them."""

import secrets
import threading
from dataclasses import dataclass
from itertools import count

from faultwright_bmc.redfish.source import ROOT, Document

SESSION_SERVICE = f"{ROOT}/SessionService"
SESSIONS = f"{SESSION_SERVICE}/Sessions"
MOST_SESSIONS = 64
SESSION_TYPES = _SESSION, _COLLECTION = "#Session.v1_3_0.Session", "#SessionCollection.SessionCollection"


@dataclass(frozen=True)
class RedfishLogin:
    id: str
    username: str
    token: str

    def document(self, collection: str) -> Document:
        return {
            "@odata.id": f"{collection}/{self.id}",
            "@odata.type": _SESSION,
            "Id": self.id,
            "Name": "User Session",
            "UserName": self.username,
            "Password": None,
        }


class Sessions:
    """Many threads may use it.

    When it is full, the session that was used longest ago ends. Refusing the new one would lock a monitor
    that never logs out from the rest of a sweep, and its complaint would look like an alarm.
    """

    def __init__(self) -> None:
        self._by_token: dict[str, RedfishLogin] = {}
        self._ids, self._lock = count(1), threading.Lock()

    def create(self, username: str) -> RedfishLogin:
        with self._lock:
            if len(self._by_token) == MOST_SESSIONS:
                del self._by_token[next(iter(self._by_token))]
            made = RedfishLogin(str(next(self._ids)), username, secrets.token_hex(16))
            self._by_token[made.token] = made
            return made

    def use(self, token: str) -> bool:
        """Whether it is the token of a session."""
        with self._lock:
            if found := self._by_token.pop(token, None):
                self._by_token[token] = found
            return found is not None

    def end(self, login: RedfishLogin) -> None:
        with self._lock:
            self._by_token.pop(login.token, None)

    def all(self) -> list[RedfishLogin]:
        with self._lock:
            return sorted(self._by_token.values(), key=lambda each: int(each.id))

    def document(self, collection: str) -> Document:
        members = [{"@odata.id": f"{collection}/{each.id}"} for each in self.all()]
        return {
            "@odata.id": collection,
            "@odata.type": _COLLECTION,
            "Name": "Session Collection",
            "Members@odata.count": len(members),
            "Members": members,
        }


def session_service(collection: str) -> Document:
    return {
        "@odata.id": SESSION_SERVICE,
        "@odata.type": "#SessionService.v1_1_8.SessionService",
        "Id": "SessionService",
        "Name": "Session Service",
        "ServiceEnabled": True,
        "Sessions": {"@odata.id": collection},
    }
