"""`faultwright hosts`, on this machine's database and through the API."""

from datetime import timedelta

import httpx
import pytest

from faultwright.client import Client
from faultwright.errors import Conflict, FaultwrightError, NotFound, Unavailable
from faultwright.records.events import Pause
from faultwright.records.hosts import Drain, HeldRig, Host, LiveRun
from faultwright.records.wire import updated
from faultwright_cli.actions.lab.drain import wait_until_idle
from support import services
from support.clocks import START, SimulatedClock
from support.processes import TOKEN, documents
from support.queues import finish, go_offline, keep_online, place, queue, register

RUN = LiveRun(id="r1", name="soak", state="running", rig="a")
RELEASED = Host(name="h", online=True, last_seen=START, version="1", tiers=[], referees=[], rigs=["a"])
IDLE = updated(RELEASED, drained=Drain(by="ann", at=START), runs=[])
BUSY = updated(IDLE, runs=[RUN])


@pytest.fixture
def service(faultwright):
    with services.open_in(faultwright.home) as opened:
        yield opened


def test_a_host_is_listed_drained_and_removed_without_a_server(faultwright, service):
    def hosts(*arguments, status=0):
        ended = faultwright.forked("hosts", *arguments)
        assert ended.returncode == status, ended.err
        return ended

    assert "No lab hosts" in hosts().err
    register(service, "lab-1", "a", inventory_problem="lab.toml:3: \x1b[2Jno such key")
    run = queue(service, "a")
    place(service)
    go_offline(service)
    listed = hosts().out
    assert f"run {run}" in listed and "lab.toml:3: \\x1b[2Jno such key" in listed
    late = hosts("drain", "lab-1", "--reason", "new disk", "--wait", "--timeout", "0s", status=2)
    assert all(each in late.err for each in (run, "Start its worker", "It stays drained"))
    assert "offline, draining" in hosts("list").out
    assert "1 live run" in hosts("remove", "lab-1", status=2).err
    finish(service, run)
    [idle] = documents(hosts("drain", "lab-1", "--wait", "--json").out)
    assert (idle["drained"]["reason"], idle["runs"]) == ("new disk", [])
    assert "--reason" in hosts("drain", "lab-1", "--reason", "a\x1bb", status=2).err
    assert "--timeout" in hosts("drain", "lab-1", "--wait", "--timeout", "soon", status=2).err
    assert "drained" not in hosts("undrain", "lab-1").out
    hosts("remove", "lab-1")
    assert hosts("--json").out == ""


def test_the_client_maintains_a_host_in_its_tokens_name(service):
    register(service, "lab.1", "a")
    with services.api_of(service) as api, Client("http://127.0.0.1", TOKEN) as client:
        api.headers.update(services.token(api, "ann", "operator"))
        client.close()
        client._http = api
        assert api.post("/v1/hosts/lab.1/drain").json()["drained"]["by"] == "ann"
        assert client.drain("lab.1", "new disk").drained.reason == "new disk"
        assert client.hosts()[0].lists_its_work
        assert client.undrain("lab.1").drained is None
        with pytest.raises(NotFound, match="no host named 'lab-2'"):
            client.drain("lab-2")
        keep_online(service)
        with pytest.raises(Conflict, match="is online"):
            client.remove_host("lab.1")
        go_offline(service)
        client.remove_host("lab.1")
        assert client.hosts() == []


@pytest.mark.parametrize("call", [Client.drain, Client.undrain, Client.remove_host])
def test_a_service_without_these_routes_is_said_to_be_too_old(call):
    def answer(request):
        if request.method == "GET":
            return httpx.Response(200, json={"hosts": [RELEASED.model_dump(mode="json", exclude_unset=True)]})
        return httpx.Response(405 if request.method == "DELETE" else 404)

    with Client("http://127.0.0.1", TOKEN) as client:
        client.close()
        client._http = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(answer))
        with pytest.raises(NotFound, match="cannot drain or remove hosts"):
            call(client, "h")


def wait(*answers, seconds=60):
    """Each answer is a host, None for a list without it, or an error. Returns what was said, and the end."""
    rest, said = iter(answers), []

    def list_hosts():
        if isinstance(answer := next(rest, answers[-1]), Exception):
            raise answer
        return [answer] if answer else []

    return said, wait_until_idle(next(rest), list_hosts, seconds, SimulatedClock(), said.append)


def test_the_wait_says_once_what_it_waits_for_and_when_that_needs_a_person():
    pause = Pause(by="bob", since=START, until=START + timedelta(hours=2), held=True)
    paused = updated(IDLE, runs=[updated(RUN, paused=pause)])
    asking = updated(IDLE, runs=[updated(RUN, state="waiting", question="pull PSU 2")])
    held = updated(IDLE, holds=[HeldRig(rig="a", by="cat")])
    said, end = wait(BUSY, BUSY, paused, paused, asking, held, IDLE)
    expected = ["r1 (soak) on rig a.", "faultwright unpause r1", "a person: pull PSU 2", "hold of cat"]
    assert all(words in line for words, line in zip(expected, said, strict=True)), said
    assert end == IDLE


def test_neither_a_restart_of_the_service_nor_an_earlier_replicas_answer_ends_the_wait():
    down = Unavailable("the service cannot be reached")
    said, end = wait(BUSY, down, down, RELEASED, BUSY, IDLE)
    assert (said[1:], end) == (["Still waiting, though the service cannot be reached"], IDLE)


def test_the_wait_ends_if_the_host_is_removed():
    assert wait(BUSY, None)[1].runs == []


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        (BUSY, "still not idle after 1m"),
        (Unavailable("down"), "still not idle after 1m"),
        (updated(IDLE, drained=None), "was undrained"),
    ],
)
def test_the_wait_fails_at_its_limit_and_at_an_undrain(last, problem):
    with pytest.raises(FaultwrightError, match=problem):
        wait(BUSY, last)
