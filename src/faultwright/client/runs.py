"""The HTTP client for runs, suites, rigs and hosts."""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from faultwright.client.hosts import HostCalls
from faultwright.client.http import path_to
from faultwright.client.output import OutputCalls
from faultwright.client.rigs import RigCalls
from faultwright.errors import FaultwrightError, Unavailable
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.service import DEFAULT_PAUSE
from faultwright.records.event_types import RunBlocked, RunFinished
from faultwright.records.events import Answer, Event
from faultwright.records.history import History, HistoryFilter, SuiteComparison
from faultwright.records.lab import HOLD_VARIABLE
from faultwright.records.requests import Request, RulingRequest, RunFilter, RunOptions, Submission
from faultwright.records.run import Run, RunPage
from faultwright.records.suite import Member, NewSuite, Suite, SuitePage
from faultwright.records.suite_requests import RerunRequest, SuiteFilter, SuiteRequest
from faultwright.scenario.bundle import Bundle, OnDisk

HoldsT = TypeVar("HoldsT", RunOptions, RerunRequest)

_LONG_POLL = 30


class Client(RigCalls, HostCalls, OutputCalls):
    """`Client(server, token)`, as a context manager. Every error of the service is a `FaultwrightError`."""

    def __init__(self, server: str, token: str) -> None:
        # This signature is public, and the base class's `clock` is not.
        super().__init__(server, token)

    def submit(
        self,
        scenario: str | os.PathLike[str] | Bundle,
        options: RunOptions | None = None,
        idempotency_key: str | None = None,
        *,
        plugins: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """Send a scenario file with the files that it names or includes. `variables` is as `--var`.

        The referee's config files are always sent. A file that only a tier's `setup` names is sent if
        that tier is installed here, or is among `plugins`. Under `faultwright rigs hold`, the run gets
        that hold unless `options` names one.
        """
        bundle = bundle_of(scenario, plugins, variables or {})
        body = Submission.of(bundle, _with_inherited_hold(options or RunOptions()))
        return Run(**self._post_once("/v1/runs", body, idempotency_key))

    def _post_once(self, path: str, asked: Request, idempotency_key: str | None) -> Any:
        """With a key, the request is safe to repeat."""
        body = asked.model_dump(mode="json", exclude_defaults=True)
        key = {"idempotency-key": idempotency_key or secrets.token_hex(16)}
        return self._send_with_retries("POST", path, json=body, headers=key).json()

    def submit_text(
        self,
        scenario: str,
        files: Mapping[str, str | bytes] | None = None,
        options: RunOptions | None = None,
        idempotency_key: str | None = None,
        *,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """Send a scenario's YAML. `files` holds what it names, by relative path."""
        sent = Submission(scenario=scenario).bundle()
        others = {
            name: data.encode() if isinstance(data, str) else data for name, data in (files or {}).items()
        }
        if sent.scenario in others:
            raise FaultwrightError(f"{sent.scenario!r} is the scenario's own name. Rename that file")
        bundle = Bundle(sent.scenario, {**others, **sent.files}, sent.label)
        return self.submit(bundle, options, idempotency_key, variables=variables)

    def wait(self, run: str, timeout: float | None = None) -> Run:
        """Wait for the run to finish, across restarts of the service. A `TimeoutError` does not stop it."""
        return Run(**self._wait("run", run, timeout))

    def _wait(self, kind: str, id: str, timeout: float | None) -> Any:
        deadline = self._clock.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            poll = {"wait": f"{min(max(deadline - self._clock.monotonic(), 0), _LONG_POLL):.3f}"}
            try:
                document = self._send("GET", path_to(f"{kind}s", id), params=poll).json()
            except Unavailable as error:
                if not self._has_answered:
                    raise
                state = str(error)
            else:
                if document["state"] == "finished":
                    return document
                state = f"it is {document['state']}"
            if self._clock.monotonic() >= deadline:
                raise TimeoutError(f"{kind} {id} has not finished within {timeout:g} s: {state}")
            self._clock.sleep(0.25)

    def run(self, run: str) -> Run:
        return Run(**self._send_with_retries("GET", path_to("runs", run)).json())

    def runs(self, wanted: RunFilter) -> RunPage:
        query = wanted.model_dump(mode="json", exclude_defaults=True)
        return RunPage(**self._send_with_retries("GET", "/v1/runs", params=query).json())

    def follow(self, run: str) -> Iterator[Event]:
        """Yield every event of the run until it has finished, reconnecting if the service restarts."""
        position, unreachable = "0", False
        while True:
            try:
                for reached, event in self._stream(run, position):
                    position, unreachable = reached, False
                    yield event
                    if event.type == RunFinished.type:
                        return
            except Unavailable as error:
                if not unreachable:
                    yield RunBlocked(key="away", message=f"{error}. Waiting for it").event()
                unreachable = True
            self._clock.sleep(0.5)

    def _stream(self, run: str, position: str) -> Iterator[tuple[str, Event]]:
        path, data = path_to("runs", run, "events"), ""
        with (
            self._as_unavailable(),
            self._http.stream("GET", path, headers={"last-event-id": position}) as reply,
        ):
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
        return self._send_with_retries("GET", path_to("runs", run, "evidence", digest)).content

    def locate(self, run: str, digest: str) -> str:
        return self._server + path_to("runs", run, "evidence", digest)

    def cancel(self, run: str) -> Run:
        return Run(**self._send_with_retries("POST", path_to("runs", run, "cancel")).json())

    def pause(self, run: str, seconds: float = DEFAULT_PAUSE) -> Run:
        """Ask the run to stand still before its next step. It has done so once `paused.held` is true."""
        return Run(
            **self._send_with_retries("POST", path_to("runs", run, "pause"), json={"for": seconds}).json()
        )

    def unpause(self, run: str) -> Run:
        return Run(**self._send_with_retries("POST", path_to("runs", run, "unpause")).json())

    def prioritize(self, run: str, priority: int) -> Run:
        """Give a queued run a new place. Higher goes first."""
        path = path_to("runs", run, "priority")
        return Run(**self._send_with_retries("POST", path, json={"priority": priority}).json())

    def decide(self, run: str, answer: Answer, note: str | None = None, about: str | None = None) -> Run:
        body = {"decision": answer, "note": note, "question": about}
        return Run(**self._send("POST", path_to("runs", run, "decision"), json=body).json())

    def adjudicate(self, run: str, ruling: RulingRequest) -> Run:
        return Run(**self._send("POST", path_to("runs", run, "rulings"), json=ruling.model_dump()).json())

    def submit_suite(self, new: NewSuite, idempotency_key: str | None = None) -> Suite:
        """Start all of the runs, or none. They inherit a hold as in `submit`."""
        members = [
            replace(each, options=_with_inherited_hold(each.options)) if isinstance(each, Member) else each
            for each in new.members
        ]
        body = SuiteRequest.of(replace(new, members=members))
        return Suite(**self._post_once("/v1/suites", body, idempotency_key))

    def wait_suite(self, suite: str, timeout: float | None = None) -> Suite:
        """Like `wait`, until the last of its runs has finished."""
        return Suite(**self._wait("suite", suite, timeout))

    def suite(self, suite: str) -> Suite:
        return Suite(**self._send_with_retries("GET", path_to("suites", suite)).json())

    def suites(self, wanted: SuiteFilter) -> SuitePage:
        query = wanted.model_dump(mode="json", exclude_defaults=True)
        return SuitePage(**self._send_with_retries("GET", "/v1/suites", params=query).json())

    def cancel_suite(self, suite: str) -> Suite:
        return Suite(**self._send_with_retries("POST", path_to("suites", suite, "cancel")).json())

    def prioritize_suite(self, suite: str, priority: int) -> Suite:
        """Like `prioritize`, for each of its runs that is still queued."""
        path = path_to("suites", suite, "priority")
        return Suite(**self._send_with_retries("POST", path, json={"priority": priority}).json())

    def rerun(
        self, suite: str, asked: RerunRequest | None = None, idempotency_key: str | None = None
    ) -> Suite:
        """Repeat a finished suite, as a new one. Raises `Conflict` if there is nothing to repeat."""
        body = _with_inherited_hold(asked or RerunRequest())
        return Suite(**self._post_once(path_to("suites", suite, "rerun"), body, idempotency_key))

    def history(self, wanted: HistoryFilter) -> History:
        query = wanted.model_dump(mode="json", exclude_defaults=True)
        return History(**self._send_with_retries("GET", "/v1/history", params=query).json())

    def compare(self, before: str, after: str) -> SuiteComparison:
        """Two finished suites, by their ids."""
        path = path_to("suites", before, "compare", after)
        return SuiteComparison(**self._send_with_retries("GET", path).json())


def _with_inherited_hold(asked: HoldsT) -> HoldsT:
    if not asked.hold and (inherited := os.environ.get(HOLD_VARIABLE)):
        return asked.model_copy(update={"hold": inherited})
    return asked


def bundle_of(
    scenario: str | os.PathLike[str] | Bundle, plugins: Sequence[str], variables: Mapping[str, str]
) -> Bundle:
    variables = Submission(scenario="", variables=dict(variables)).variables
    if isinstance(scenario, Bundle):
        return replace(scenario, variables={**scenario.variables, **variables}) if variables else scenario
    return OnDisk(Path(scenario)).given(variables).for_service(Catalog.load(plugins))
