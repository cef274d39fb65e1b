"""Each peer here would go on for far longer than the deadline, and then end with another error or none."""

import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from itertools import count

import httpx
import pytest

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unanswered
from faultwright_bmc.redfish.source import NEXT_PAGE, Reply, Unreadable, all_members
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.resets.verbs import SystemReset
from support.bmc import CHASSIS, ROOT, SENSORS, Bmc, link, opener

TIMED_OUT = r"timed out after 0\.2s"
HEADER = b"HTTP/1.1 200 OK\r\nX-Slow: "


def client(target):
    return closing(Client(Access(target=target, timeout=0.2, tls="insecure"), {}))


@contextmanager
def dripping(start, drop):
    """Yields the address of a server that sends `start`, and then `drop` again and again for 10 s."""
    done = threading.Event()

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            for _ in range(500):
                if done.wait(0.02):
                    return
                connection.sendall(drop)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        done.set()


@pytest.mark.parametrize(
    ("scheme", "start", "drop"),
    [
        ("https", b"\x16\x03\x03\x30\x00", b"\x02"),
        ("http", b"HTTP/1.1 200 ", b"O"),
        ("http", HEADER, b"a"),
        ("http", b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        ("http", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", b" "),
        ("http", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", b"a"),
    ],
    ids=["handshake", "status", "header", "interim replies", "body", "chunk header"],
)
def test_a_read_ends_at_its_deadline_whatever_is_dripped(scheme, start, drop):
    with (
        dripping(start, drop) as address,
        client(f"{scheme}://{address}") as bmc,
        pytest.raises(Refusal, match=TIMED_OUT),
    ):
        bmc.get(CHASSIS)


def test_a_post_whose_reply_drips_is_unanswered():
    with (
        dripping(HEADER, b"a") as address,
        client(f"http://{address}") as bmc,
        pytest.raises(Unanswered, match=TIMED_OUT),
    ):
        bmc.post("/reset", {})


def test_looking_up_the_name_counts(monkeypatch):
    done = threading.Event()

    def stall(*_, **__):
        done.wait(10)
        raise socket.gaierror("no answer")

    monkeypatch.setattr(socket, "getaddrinfo", stall)
    with client("http://localhost") as bmc, pytest.raises(Refusal, match=TIMED_OUT):
        bmc.get(CHASSIS)
    done.set()


def test_each_address_of_a_name_is_tried(monkeypatch):
    with Bmc() as bmc, socket.socket() as deaf:
        try:
            deaf.bind(("127.0.0.2", bmc.server_port))
        except OSError:
            pytest.skip("this machine has no second loopback address")
        real = socket.getaddrinfo

        def two(host, *rest, **options):
            hosts = ["127.0.0.2", "127.0.0.1"] if host == "localhost" else [host]
            return [entry for each in hosts for entry in real(each, *rest, **options)]

        monkeypatch.setattr(socket, "getaddrinfo", two)
        with closing(Client(Access(target=f"http://localhost:{bmc.server_port}"), {})) as redfish:
            assert redfish.get(CHASSIS)


def test_redirects_share_one_deadline():
    with Bmc() as bmc, client(bmc.url) as redfish, pytest.raises(Refusal, match=TIMED_OUT):
        bmc.replies["/loop"] = (302, b"", {"Location": "/loop"})
        bmc.on_request = lambda *_: time.sleep(0.08)
        redfish.get("/loop")


def test_the_proxy_answers_its_referee_while_the_bmc_drips(tmp_path):
    with dripping(HEADER, b"a") as address, opener(PROXY, tmp_path) as proxy:
        session = proxy({"target": f"http://{address}", "timeout": 0.2})
        reply = httpx.get(session.endpoint(1).address + CHASSIS, trust_env=False, verify=False, timeout=30)
    assert reply.status_code == 502 and "timed out" in reply.text


@pytest.mark.parametrize(
    ("tier", "collection", "walk"),
    [
        (TESTBED, SENSORS, lambda session: session.entities()),
        (TESTBED, SENSORS, lambda session: session.observe("FAN0")),
        (TESTBED, f"{ROOT}/Systems", SystemReset().check),
        (PROXY, SENSORS, lambda session: session.entities()),
    ],
)
def test_a_walk_through_endless_pages_ends_at_its_deadline(tier, collection, walk, tmp_path):
    numbers = count()

    def add_a_page(_, path):
        if path.startswith(collection):
            bmc.replies[path] = {"Members": [], NEXT_PAGE: f"{collection}?page={next(numbers)}"}

    with Bmc() as bmc, opener(tier, tmp_path) as open_session:
        bmc.on_request, session = add_a_page, open_session(bmc.access() | {"walk_timeout": 0.2})
        with pytest.raises(Refusal, match=r"over 0\.2s in all \(`walk_timeout`\)"):
            walk(session)


def test_a_collection_with_too_many_pages_is_unreadable_and_not_cut_short():
    class Endless:
        def reply(self, target):
            return Reply(200, {"Members": [link(target)], NEXT_PAGE: f"/?{int(target[2:]) + 1}"})

    with pytest.raises(Unreadable, match="over 10000 pages"):
        list(all_members(Endless(), {NEXT_PAGE: "/?1"}))
