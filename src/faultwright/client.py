"""A typed client of the HTTP API."""

import secrets
import time
from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter

from faultwright.administration import Identity
from faultwright.connection import Connection, path_to
from faultwright.contracts import Hold, Host, Offer, Rig, Welcome
from faultwright.errors import Unavailable
from faultwright.evidence import digest_of
from faultwright.record import Answer, Event
from faultwright.run_document import Run, RunPage
from faultwright.scenario.bundle import Bundle
from faultwright.submission import RulingRequest, RunFilter, RunOptions, Submission


class Client(Connection):
    def submit(self, bundle: Bundle, options: RunOptions, idempotency_key: str | None = None) -> Run:
        body = Submission.of(bundle, options).model_dump(mode="json", exclude_defaults=True)
        key = {"idempotency-key": idempotency_key or secrets.token_hex(16)}
        return Run(**self._ask("POST", "/v1/runs", json=body, headers=key).json())

    def run(self, run: str) -> Run:
        return Run(**self._ask("GET", path_to("runs", run)).json())

    def runs(self, wanted: RunFilter) -> RunPage:
        query = wanted.model_dump(mode="json", exclude_defaults=True)
        return RunPage(**self._ask("GET", "/v1/runs", params=query).json())

    def follow(self, run: str) -> Iterator[Event]:
        """Every event of the run, until it has finished. It outlasts any restart of the service."""
        position, away = "0", False
        while True:
            try:
                for reached, event in self._stream(run, position):
                    position, away = reached, False
                    yield event
                    if event.type == "finished":
                        return
            except Unavailable as error:
                if not away:
                    yield Event(key="away", type="blocked", message=f"{error}. Waiting for it")
                away = True
            time.sleep(0.5)

    def _stream(self, run: str, position: str) -> Iterator[tuple[str, Event]]:
        path, data = path_to("runs", run, "events"), ""
        with self._reachable(), self._http.stream("GET", path, headers={"last-event-id": position}) as reply:
            self._check(reply)
            for line in reply.iter_lines():
                name, _, value = line.partition(": ")
                if name == "data":
                    data = value
                elif name == "id":
                    position = value
                elif not line and data:
                    yield position, Event.model_validate_json(data)
                    data = ""

    def evidence(self, run: str, digest: str) -> bytes:
        return self._ask("GET", path_to("runs", run, "evidence", digest)).content

    def locate(self, run: str, digest: str) -> str:
        return self._server + path_to("runs", run, "evidence", digest)

    def cancel(self, run: str) -> Run:
        return Run(**self._ask("POST", path_to("runs", run, "cancel")).json())

    def decide(self, run: str, answer: Answer, note: str | None = None, about: str | None = None) -> Run:
        body = {"decision": answer, "note": note, "question": about}
        return Run(**self._once("POST", path_to("runs", run, "decision"), json=body).json())

    def adjudicate(self, run: str, ruling: RulingRequest) -> Run:
        return Run(**self._once("POST", path_to("runs", run, "rulings"), json=ruling.model_dump()).json())

    def hosts(self) -> list[Host]:
        return TypeAdapter(list[Host]).validate_python(self._ask("GET", "/v1/hosts").json()["hosts"])

    def rigs(self) -> list[Rig]:
        return TypeAdapter(list[Rig]).validate_python(self._ask("GET", "/v1/rigs").json()["rigs"])

    def quarantine(self, rig: str, reason: str) -> Rig:
        return Rig(**self._ask("POST", path_to("rigs", rig, "quarantine"), json={"reason": reason}).json())

    def release(self, rig: str) -> Rig:
        return Rig(**self._once("POST", path_to("rigs", rig, "release")).json())

    def hold(self, rig: str, seconds: float, renew: str | None = None) -> Hold:
        send = self._ask if renew else self._once
        return Hold(
            **send("POST", path_to("rigs", rig, "hold"), json={"seconds": seconds, "id": renew}).json()
        )

    def end_hold(self, rig: str, hold: str) -> None:
        self._ask("DELETE", path_to("rigs", rig, "hold", hold))

    def identity(self) -> Identity:
        return Identity(**self._once("GET", "/v1/whoami").json())

    def register(self, host: str, offer: Offer) -> Welcome:
        return Welcome(**self._once("PUT", path_to("hosts", host), json=offer.model_dump(mode="json")).json())

    def download(self, digest: str) -> bytes:
        return self._once("GET", path_to("evidence", digest)).content

    def missing(self, digests: Sequence[str]) -> list[str]:
        return list(self._once("POST", "/v1/evidence/missing", json={"digests": digests}).json()["digests"])

    def upload(self, data: bytes) -> None:
        kind = {"content-type": "application/octet-stream"}
        self._once("PUT", path_to("evidence", digest_of(data)), content=data, headers=kind)
