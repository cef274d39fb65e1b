"""Passes topics between the processes that share a PostgreSQL database, by `LISTEN` and `NOTIFY`.

A notification only saves waiting for the next poll, so one that is lost does no harm. It is sent after its
transaction, by a thread: `NOTIFY` inside would make all commits take turns, and could fail one.
"""

import logging
import selectors
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any

import psycopg

from faultwright.errors import explain
from faultwright.store.database import Database

_log = logging.getLogger("faultwright.database")

_CHANNEL = "faultwright"
_TOPICS_AT_ONCE = 200
"""A payload may have 8,000 bytes, and a topic has about 20."""
_RECONNECT_AFTER = 2


class Notifications:
    """Keeps one connection of its own, and calls `heard` with the topics that other processes send."""

    def __init__(self, database: Database, heard: Callable[..., None]) -> None:
        self._database, self._heard = database, heard
        self._lock, self._unsent = threading.Lock(), set[str]()
        self._asleep, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        self._closed = threading.Event()
        self.listening = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="notifications", daemon=True)
        self._thread.start()

    def send(self, topics: Iterable[str]) -> None:
        """It never waits or fails."""
        if self.listening.is_set():
            with self._lock:
                self._unsent.update(topics)
            self._wake_thread()

    def close(self) -> None:
        self._closed.set()
        self._wake_thread()
        self._thread.join()

    def _wake_thread(self) -> None:
        with suppress(OSError):
            self._alarm.send(b".")

    def _stay_connected(self) -> None:
        with self._asleep, self._alarm:
            while not self._closed.is_set():
                try:
                    with closing(self._connect()) as connection:
                        if _is_pooled(connection):
                            _log.info("The database is behind a pooler, so changes are found by polling")
                            return
                        self._exchange(connection)
                except Exception as error:  # Requests report an outage, and polling goes on meanwhile.
                    _log.debug("Not listening for notifications: %s", explain(error))
                self.listening.clear()
                self._closed.wait(_RECONNECT_AFTER)

    def _connect(self) -> psycopg.Connection[Any]:
        pooled = self._database.engine.raw_connection()
        connection: Any = pooled.driver_connection
        pooled.detach()
        self._pooled = pooled  # Collecting it would close the connection.
        connection.autocommit = True
        assert isinstance(connection, psycopg.Connection)
        return connection

    def _exchange(self, connection: psycopg.Connection[Any]) -> None:
        connection.execute(f"LISTEN {_CHANNEL}")
        self.listening.set()
        with selectors.DefaultSelector() as selector:
            for each in (connection.fileno(), self._asleep):
                selector.register(each, selectors.EVENT_READ)
            while not self._closed.is_set():
                if any(key.fileobj is self._asleep for key, _ in selector.select()):
                    self._asleep.recv(1 << 16)
                self._send_unsent(connection)
                for news in connection.notifies(timeout=0):
                    if news.pid != connection.info.backend_pid:
                        self._heard(*news.payload.split())

    def _send_unsent(self, connection: psycopg.Connection[Any]) -> None:
        with self._lock:
            topics, self._unsent = list(self._unsent), set()
        for start in range(0, len(topics), _TOPICS_AT_ONCE):
            payload = " ".join(topics[start : start + _TOPICS_AT_ONCE])
            connection.execute("SELECT pg_notify(%s, %s)", (_CHANNEL, payload))


def _is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """A pooler gives out a process id of its own. It would hand our `LISTEN` on to its other clients."""
    return connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)
