"""A typed client of the HTTP API."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter

from faultwright.contracts import Hold, Host, Offer, Rig, Welcome
from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable, clip, explain
from faultwright.evidence import digest_of
from faultwright.record import Answer, Event
from faultwright.run_document import Run, RunPage
from faultwright.scenario.bundle import Bundle
from faultwright.submission import RulingRequest, RunFilter, RunOptions, Submission

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_OUR_TYPES = ("application/json", "application/octet-stream", "text/event-stream")
_PATIENCE = 10
"""Seconds for which a request that is safe to repeat is repeated."""


_ERRORS = {401: Denied, 404: NotFound, 409: Conflict, 429: Unavailable}


class Client:
    def __init__(self, server: str, token: str) -> None:
        self._server = server.rstrip("/")
        try:
            url = httpx.URL(self._server)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            shown = clip(server.rpartition("@")[2], 200)
            raise FaultwrightError(f"{shown!r} is not a server's URL. Write it like http://127.0.0.1:8765")
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise FaultwrightError("the token is empty, or holds characters that no token has")
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(90, connect=5),
            verify=url.scheme == "https",
            # A proxy named in the environment cannot reach this machine's loopback.
            trust_env=url.scheme == "https" or url.host not in LOOPBACK_HOSTS,
        )
        self._reached = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, bundle: Bundle, options: RunOptions, idempotency_key: str | None = None) -> Run:
        body = Submission.of(bundle, options).model_dump(mode="json", exclude_defaults=True)
        key = {"idempotency-key": idempotency_key or secrets.token_hex(16)}
        return Run(**self._ask("POST", "/v1/runs", json=body, headers=key).json())

    def run(self, run: str) -> Run:
        return Run(**self._ask("GET", _path("runs", run)).json())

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
        path, data = _path("runs", run, "events"), ""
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
        return self._ask("GET", _path("runs", run, "evidence", digest)).content

    def locate(self, run: str, digest: str) -> str:
        return self._server + _path("runs", run, "evidence", digest)

    def cancel(self, run: str) -> Run:
        return Run(**self._ask("POST", _path("runs", run, "cancel")).json())

    def decide(self, run: str, answer: Answer, note: str | None = None, about: str | None = None) -> Run:
        body = {"decision": answer, "note": note, "question": about}
        return Run(**self._once("POST", _path("runs", run, "decision"), json=body).json())

    def adjudicate(self, run: str, ruling: RulingRequest) -> Run:
        return Run(**self._once("POST", _path("runs", run, "rulings"), json=ruling.model_dump()).json())

    def hosts(self) -> list[Host]:
        return TypeAdapter(list[Host]).validate_python(self._ask("GET", "/v1/hosts").json()["hosts"])

    def rigs(self) -> list[Rig]:
        return TypeAdapter(list[Rig]).validate_python(self._ask("GET", "/v1/rigs").json()["rigs"])

    def quarantine(self, rig: str, reason: str) -> Rig:
        return Rig(**self._ask("POST", _path("rigs", rig, "quarantine"), json={"reason": reason}).json())

    def release(self, rig: str) -> Rig:
        return Rig(**self._once("POST", _path("rigs", rig, "release")).json())

    def hold(self, rig: str, seconds: float, renew: str | None = None) -> Hold:
        send = self._ask if renew else self._once
        return Hold(**send("POST", _path("rigs", rig, "hold"), json={"seconds": seconds, "id": renew}).json())

    def end_hold(self, rig: str, hold: str) -> None:
        self._ask("DELETE", _path("rigs", rig, "hold", hold))

    def register(self, host: str, offer: Offer) -> Welcome:
        return Welcome(**self._once("PUT", _path("hosts", host), json=offer.model_dump(mode="json")).json())

    def download(self, digest: str) -> bytes:
        return self._once("GET", _path("evidence", digest)).content

    def missing(self, digests: Sequence[str]) -> list[str]:
        return list(self._once("POST", "/v1/evidence/missing", json={"digests": digests}).json()["digests"])

    def upload(self, data: bytes) -> None:
        kind = {"content-type": "application/octet-stream"}
        self._once("PUT", _path("evidence", digest_of(data)), content=data, headers=kind)

    def _ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        """A service that has never answered is likely misnamed, and is not waited for."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._once(method, path, **request)
            except Unavailable as error:
                refused = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
                if time.monotonic() > deadline or (refused and not self._reached):
                    raise
            time.sleep(0.5)

    def _once(self, method: str, path: str, **request: Any) -> httpx.Response:
        with self._reachable():
            return self._check(self._http.request(method, path, **request))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Unavailable(f"the service at {self._server} cannot be reached: {explain(error)}") from error

    def _check(self, reply: httpx.Response) -> httpx.Response:
        self._reached = True
        status, kind = reply.status_code, reply.headers.get("content-type", "")
        if status == 204 or (reply.is_success and kind.startswith(_OUR_TYPES)):
            return reply
        reply.read()
        if kind == "application/problem+json":
            detail = str(reply.json().get("detail"))
            if status == 401:
                detail = f"{self._server}: {detail}. Set FAULTWRIGHT_TOKEN to this service's token"
        else:
            detail = f"{self._server} answered HTTP {status}, and not as a Faultwright service does"
        raise (Unavailable if status >= 500 else _ERRORS.get(status, FaultwrightError))(detail)


def _path(*parts: str) -> str:
    return "/v1/" + "/".join(
        quote(part, safe="", errors="replace").replace(".", "%2E") or "%20" for part in parts
    )
