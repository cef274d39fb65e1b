"""Processes that share a PostgreSQL database wake each other, and poll where they cannot."""

import queue
from contextlib import ExitStack, closing

import psycopg
import pytest

from faultwright.service import notifier
from faultwright.service.notifier import RECONCILER
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import notifications
from faultwright.store.database import Database
from faultwright.store.notifications import Notifications
from faultwright.telemetry.base import Telemetry
from faultwright_migrations import upgrade
from support.pgbouncer import pooled
from support.processes import wait_for


@pytest.fixture
def stack():
    with ExitStack() as entered:
        yield entered


@pytest.fixture
def listen(stack):
    def listen(url):
        heard, database = queue.SimpleQueue(), stack.enter_context(closing(Database(url)))
        return stack.enter_context(
            closing(Notifications(database, lambda *topics: [*map(heard.put, topics)]))
        ), heard

    return listen


def test_a_commit_wakes_another_replica_with_no_poll(postgres, stack, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 3600)
    url = postgres.new_database()
    ours, theirs = (UnitOfWork(stack.enter_context(closing(Database(url))), Telemetry()) for _ in range(2))
    upgrade(ours.database)
    for each in (ours, theirs):
        assert stack.enter_context(closing(each.listen())).listening.wait(60)
    woken = queue.SimpleQueue()
    with theirs.notifier._listening(RECONCILER, lambda: woken.put(True)):
        with ours.write(wake_reconciler=True):
            assert woken.empty()
        assert woken.get(timeout=60)


def test_a_large_suites_topics_all_arrive_and_none_comes_back_to_its_sender(postgres, listen):
    url = postgres.new_database()
    (ours, echoes), (theirs, heard) = listen(url), listen(url)
    assert ours.listening.wait(60) and theirs.listening.wait(60)
    topics = {notifier.end_of(f"{number:020}") for number in range(2000)}
    ours.send(topics)
    assert {heard.get(timeout=60) for _ in topics} == topics
    theirs.send(["answer"])
    assert echoes.get(timeout=60) == "answer"


def test_it_listens_again_once_its_connection_was_ended(postgres, listen, monkeypatch):
    monkeypatch.setattr(notifications, "_RECONNECT_AFTER", 0.05)
    ours, heard = listen(url := postgres.new_database())
    assert ours.listening.wait(60)
    with psycopg.connect(url, autocommit=True) as other:
        others = (
            "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'faultwright'"
        )
        assert other.execute(f"SELECT pg_terminate_backend(pid, 60000) {others}").fetchall() == [(True,)]
        wait_for(lambda: other.execute("NOTIFY faultwright, 'again'") and not heard.empty(), "a notification")
    assert heard.get() == "again"


def test_behind_a_pooler_no_shared_session_is_left_listening(postgres, listen, tmp_path):
    with pooled(postgres, tmp_path, "transaction", size=1) as url:
        ours, _ = listen(url)
        ours._thread.join(60)
        assert not (ours._thread.is_alive() or ours.listening.is_set())
        ours.send(["nobody hears this"])
        with psycopg.connect(url) as stranger:
            assert stranger.execute("SELECT * FROM pg_listening_channels()").fetchall() == []
