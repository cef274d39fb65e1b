import multiprocessing
import threading

import pytest

from faultwright.errors import Unavailable
from faultwright_cli.stacks.link import Link


@pytest.fixture
def ends():
    return multiprocessing.Pipe()


def test_calls_arrive_in_order_beside_a_slow_question_and_after_a_failed_call(ends):
    heard, all_heard = [], threading.Event()
    handlers = {"note": heard.append, "fail": lambda: 1 / 0, "done": all_heard.set, "wait": all_heard.wait}
    Link(ends[0], handlers, lambda: None)
    ours = Link(ends[1], {}, lambda: None)

    def tell_all():
        ours.tell("fail")
        for number in range(100):
            ours.tell("note", number)
        ours.tell("done")

    threading.Timer(0.05, tell_all).start()
    assert ours.ask("wait", 20) is True
    assert heard == list(range(100))


def test_a_question_that_fails_gives_its_cause(ends):
    def scrape():
        raise Unavailable("the database is away")

    Link(ends[0], {"scrape": scrape}, lambda: None)
    with pytest.raises(Unavailable, match=r"^the database is away$"):
        Link(ends[1], {}, lambda: None).ask("scrape")


def test_telling_never_waits_for_a_process_that_does_not_read_and_its_end_is_noticed(ends):
    ended = threading.Event()
    ours = Link(ends[0], {}, ended.set)
    for _ in range(100):
        ours.tell("note", bytes(100_000))
    assert not ended.is_set()
    ends[1].close()
    assert ended.wait(20)
