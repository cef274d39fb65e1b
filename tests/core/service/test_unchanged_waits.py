"""A pass that leaves queues out does exactly what a pass over all of them would."""

import json
import random
from contextlib import suppress

import pytest
from sqlalchemy import event, select

from faultwright.errors import FaultwrightError
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.service.scheduling.unchanged_waits import UnchangedWaits
from faultwright.store import runs, tables
from support.queues import finish, go_offline, keep_online, queue, register

HOSTS = {"h": ["a", "b"], "k": ["c", "d"]}
RIGS = "abcd"


def place(service, unchanged, connection):
    Scheduler(connection, SERVICE, "database", lambda owner: False).place_all(
        wait_for_person=True, unchanged=unchanged
    )
    seen = connection.execute(runs.ROWS.order_by(tables.runs.c.seq))
    told = connection.execute(select(tables.events.c.run, tables.events.c.body).order_by(tables.events.c.seq))
    return (
        [(row.id, row.state, row.rig, row.stop, row.waiting_for, row.notices) for row in seen],
        [(run, json.loads(body)["message"]) for run, body in told],
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_change_to_the_lab_shows_in_the_next_pass(service, seed):
    chance, unchanged, made, left_out = random.Random(seed), UnchangedWaits(), [], 0
    upkeep = HostUpkeep(service.uow, "me")

    def in_state(state):
        return chance.choice([run for run in made if service.runs.summary(run).state == state] or made)

    def report(host, *rigs, **more):
        register(service, host, *rigs, **more)
        keep_online(service)

    changes = [
        *[lambda: made.append(queue(service, chance.choice(RIGS), priority=chance.randrange(2)))] * 6,
        lambda: made.append(queue(service, tags=["any"])),
        lambda: finish(service, in_state("running")),
        lambda: service.runs.cancel(in_state("queued")),
        lambda: service.runs.prioritize(in_state("queued"), 5),
        lambda: service.rigs.quarantine(chance.choice(RIGS), "sick"),
        lambda: service.rigs.release(chance.choice(RIGS)),
        lambda: upkeep.drain(chance.choice("hk")),
        lambda: upkeep.undrain(chance.choice("hk")),
        lambda: go_offline(service),
        *[lambda: report(host := chance.choice("hk"), *HOSTS[host])] * 2,
        lambda: report("h", "a"),
        lambda: report("k", "c", "d", referees=[]),
    ]
    for host, rigs in HOSTS.items():
        report(host, *rigs)
    made += [queue(service, rig) for rig in RIGS * 2]
    for _ in range(40):
        with suppress(FaultwrightError):
            chance.choice(changes)()
        with service.uow.database.write() as connection:
            trial = connection.begin_nested()
            expected = place(service, None, connection)
            trial.rollback()
            assert place(service, unchanged, connection) == expected
        left_out += len(unchanged._waits)
    assert left_out


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_turn_takes_as_many_statements_among_30_busy_rigs_as_among_3(service):
    statements, unchanged = [], UnchangedWaits()
    event.listen(service.uow.database.engine, "before_cursor_execute", lambda *_: statements.append(1))

    def statements_of_a_turn(rigs):
        register(service, f"host-{rigs[0]}", *rigs)
        keep_online(service)
        first, *_ = [queue(service, rig) for rig in rigs * 3]
        for turn in range(3):
            if turn == 2:
                finish(service, first)
            statements.clear()
            with service.uow.write() as connection:
                place(service, unchanged, connection)
        return len(statements)

    few = statements_of_a_turn([f"a{number}" for number in range(3)])
    assert statements_of_a_turn([f"b{number}" for number in range(27)]) == few
