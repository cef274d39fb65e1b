"""Receivers that keep their turns hold up no other."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from faultwright_worker.control.shares import MOST, PER_PATH, PER_SERVER, Shares


def turns(*groups):
    """How many of each group's URLs get a turn, if none gives it back."""

    async def take():
        shares = Shares()
        async with AsyncExitStack() as kept:
            return [
                sum([await kept.enter_async_context(shares.turn(url, 0)) for url in each]) for each in groups
            ]

    return asyncio.run(take())


def test_a_path_has_one_share_whatever_its_query_and_leaves_room_for_its_servers_other_paths():
    dead = [f"http://ci.test/hook?run={number}" for number in range(50)]
    assert turns(dead, ["http://ci.test/other"]) == [PER_PATH, 1]


def test_a_server_has_one_share_however_its_paths_and_its_name_are_written():
    dead = [f"http://{host}/{number}" for number in range(30) for host in ("ci.test", "CI.test.:80")]
    assert turns(dead, ["http://ci.test:81/0"], ["http://other.test/0"]) == [PER_SERVER, 1, 1]


def test_hundreds_of_silent_servers_leave_a_turn_for_another_and_the_total_has_a_limit():
    dead = [f"http://dead-{server}.test/{path}" for server in range(300) for path in range(10)]
    more = [f"http://more-{server}.test/" for server in range(300)]
    found = turns(dead, ["http://healthy.test/"], more)
    assert (found[1], sum(found)) == (1, MOST)


@pytest.mark.parametrize("cancelled", [set(), {0, PER_PATH, 20}])
def test_those_who_wait_get_their_turns_in_order_and_a_cancel_loses_no_turn(cancelled):
    async def send_all():
        shares, order, answered = Shares(), [], asyncio.Event()

        async def send(number):
            async with shares.turn("http://ci.test/", 60) as has_turn:
                await answered.wait()
                order.append((number, has_turn))

        tasks = [asyncio.create_task(send(number)) for number in range(30)]
        await asyncio.sleep(0)
        for number in cancelled:
            tasks[number].cancel()
        answered.set()
        await asyncio.wait(tasks)
        async with AsyncExitStack() as kept:
            free = [await kept.enter_async_context(shares.turn("http://ci.test/", 0)) for _ in range(30)]
        return order, sum(free)

    assert asyncio.run(send_all()) == (
        [(each, True) for each in range(30) if each not in cancelled],
        PER_PATH,
    )
