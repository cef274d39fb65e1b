"""Which requests are repeated and for how long, against a server on loopback and in simulated time."""

import pytest

from faultwright.client import Client, RunOptions
from faultwright.client.admin import AdminClient
from faultwright.errors import FaultwrightError, Unavailable
from support.clocks import SimulatedClock
from support.webhooks import Receiver


@pytest.fixture
def clock():
    return SimulatedClock()


@pytest.fixture
def connection(receiver, clock):
    with AdminClient(receiver.url, "token", clock) as opened:
        yield opened


def post(connection):
    return connection._send_with_retries("POST", "/").status_code


def test_a_request_is_repeated_until_the_service_is_back(connection, receiver, clock):
    receiver.replies += [(503, {}), (429, {}), (502, {})]
    assert (post(connection), len(receiver.received), clock.elapsed) == (204, 4, 1.5)


def test_the_last_error_is_raised_after_ten_seconds(connection, receiver, clock):
    receiver.replies += [(503, {})] * 21 + [(502, {})]
    with pytest.raises(Unavailable, match="HTTP 502"):
        post(connection)
    assert clock.elapsed == 10.5


@pytest.mark.parametrize("status", [401, 404, 409, 422])
def test_a_refusal_is_not_repeated(connection, receiver, status):
    receiver.replies.append((status, {}))
    with pytest.raises(FaultwrightError, match=f"HTTP {status}"):
        post(connection)
    assert len(receiver.received) == 1


def test_a_request_that_is_unsafe_to_repeat_is_sent_once(connection, receiver):
    receiver.replies.append((503, {}))
    with pytest.raises(Unavailable):
        connection.redeliver("msg_1")
    assert len(receiver.received) == 1


@pytest.mark.parametrize(("answered", "waited"), [(False, 0), (True, 10.5)])
def test_a_closed_port_is_waited_for_only_if_the_service_once_answered(clock, answered, waited):
    with Receiver() as server:
        connection = AdminClient(server.url, "token", clock)
        if answered:
            post(connection)
    with connection, pytest.raises(Unavailable, match="cannot be reached"):
        post(connection)
    assert clock.elapsed == waited


@pytest.mark.parametrize(("named", "sent"), [(None, "outer,inner"), ("own", "own")])
def test_a_script_under_a_hold_passes_it_on(receiver, monkeypatch, named, sent):
    monkeypatch.setenv("FAULTWRIGHT_HOLD", "outer,inner")
    receiver.replies.append((422, {}))
    with Client(receiver.url, "token") as client, pytest.raises(FaultwrightError):
        client.submit_text("phases: []", options=RunOptions(hold=named))
    assert receiver.received[0].message["hold"] == sent
