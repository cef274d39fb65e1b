"""Calls between two processes of one command, over the two ends of a `multiprocessing.Pipe`."""

import itertools
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from faultwright.errors import Unavailable, explain

_log = logging.getLogger("faultwright")

_ANSWER = "answer"
_PATIENCE = 30
"""Seconds for which `ask` waits."""


class Link:
    """`handlers` are what the other process may call, by name. `ended` is called once it has gone.

    Neither process waits for the other in order to send, so one that is stopped cannot hold up the other.
    """

    def __init__(
        self, end: Connection, handlers: Mapping[str, Callable[..., object]], ended: Callable[[], object]
    ) -> None:
        self._end, self._handlers, self._ended = end, handlers, ended
        self._outgoing: SimpleQueue[tuple[str, int | None, tuple[Any, ...]] | None] = SimpleQueue()
        self._asked: dict[int, Future[tuple[Any, str | None]]] = {}
        self._numbers = itertools.count()
        self._open = True
        self._sender = threading.Thread(target=self._send, name="link", daemon=True)
        self._sender.start()
        threading.Thread(target=self._receive, name="link", daemon=True).start()

    def tell(self, name: str, *arguments: object) -> None:
        """The other process makes these calls in order, in one thread."""
        if self._open:
            self._outgoing.put((name, None, arguments))

    def ask(self, name: str, *arguments: object) -> Any:
        """Returns what the handler does, in a thread of its own. Raises `Unavailable` if that fails."""
        answer = self._asked[number := next(self._numbers)] = Future[tuple[Any, str | None]]()
        self._outgoing.put((name, number, arguments))
        try:
            result, problem = answer.result(_PATIENCE)
        except TimeoutError:
            problem = f"the service's main process did not answer within {_PATIENCE} s"
        finally:
            del self._asked[number]
        if problem:
            raise Unavailable(problem)
        return result

    def flush(self) -> None:
        """Wait briefly for what is still to be sent. Nothing can be sent afterwards."""
        self._outgoing.put(None)
        self._sender.join(1)

    def _send(self) -> None:
        with suppress(OSError):
            for message in iter(self._outgoing.get, None):
                self._end.send(message)

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take(*self._end.recv())
        self._open = False
        self._outgoing.put(None)
        self._ended()

    def _take(self, name: str, number: int | None, arguments: tuple[Any, ...]) -> None:
        if number is None:
            try:
                self._handlers[name](*arguments)
            except Exception:
                _log.exception("The call %r from the other process failed", name)
        elif name != _ANSWER:
            threading.Thread(target=self._answer, args=(name, number, arguments), daemon=True).start()
        elif answer := self._asked.get(number):
            answer.set_result(arguments)

    def _answer(self, name: str, number: int, arguments: tuple[Any, ...]) -> None:
        try:
            answer = self._handlers[name](*arguments), None
        except Exception as error:
            self._outgoing.put((_ANSWER, number, (None, explain(error))))
        else:
            self._outgoing.put((_ANSWER, number, answer))
