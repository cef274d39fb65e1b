"""An undo leaves a session exactly as restoring it and applying the other faults would."""

import json
import random
from functools import partial

import pytest

from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.vertical import (
    Context,
    Disable,
    Fail,
    Freeze,
    MemorySession,
    MemorySetup,
    Refusal,
    Remove,
    Set,
    Verb,
)
from faultwright_bmc.tiers.mock import MockSession, MockSetup
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Delay, Malformed, Paginate

CHASSIS = "/redfish/v1/Chassis/1"
REGIONS = [f"{CHASSIS}/{each}" for each in ("Sensors", "Thermal", "Power")]


class Level(Verb):
    """A plug-in's verb, which changes more than it says."""

    verb = "level"

    def apply(self, session, before):
        for entity in session.entities():
            session.set_value(entity.address or entity.name, 7)


class Counting(MemorySession):
    """It keeps state of its own behind a shipped verb."""

    def restore(self, faults):
        super().restore(faults)
        self.writes = 0

    def set_value(self, entity, value):
        super().set_value(entity, value)
        self.writes += 1


def in_memory(kind, folder):
    return kind(MemorySetup.model_validate({"entities": [*"abcd"]}), Context(folder))


def mock(shape, folder):
    sensors = [{"name": name, "reading": 1, "upper_critical": 90} for name in "abcd"]
    return MockSession(MockSetup.model_validate({"entities": sensors, "shape": shape}), Context(folder))


def any_fault(chance, session):
    served, number = isinstance(session, MockSession), chance.randint(2, 60)
    names = [*"abcd", *(["x", "y", f"{CHASSIS}/Sensors/a"] if served else [])]
    name, region = chance.choice(names), chance.choice(REGIONS)
    faults = [Remove(entity=name), Disable(entity=name), Set(entity=name, to=number)]
    if served:
        faults += [Rename(entity=name, to=to) for to in "abxy"]
        faults += [Freeze(entity=name), Threshold(entity=name, upper_critical=number)]
        faults += [chance.choice([Delay(by=number), Paginate(size=2), Malformed(region=region)])]
    faults += [Fail(region=region, status=chance.choice([500, 503]))]
    return Level() if chance.random() < 0.02 else chance.choice(faults)


def play(session, fault):
    for name in fault.targets():
        session.require(name)
    fault.check(session)
    fault.apply(session, fault.remember(session))


def refused(work):
    try:
        work()
    except Refusal:
        return True
    return False


def state(session):
    if isinstance(session, MemorySession):
        return json.dumps(session.snapshot()), getattr(session, "writes", None)
    shown = set()
    replies = [session._service.reply(link, shown) for link in REGIONS]
    names = [[each.address for each in session._names.called(name)] for name in "abcdxy"]
    return session.entities(), replies, names, sorted(map(repr, shown))


@pytest.mark.parametrize(
    "make",
    [partial(in_memory, MemorySession), partial(in_memory, Counting)]
    + [partial(mock, shape) for shape in ("sensors", "legacy", "both")],
    ids=["memory", "subclass", "sensors", "legacy", "both"],
)
def test_any_undo_gives_what_playing_the_other_faults_gives(make, tmp_path):
    chance, undos = random.Random(1), 0
    for _ in range(40):
        session, model, standing = make(tmp_path), make(tmp_path), {}
        applied = AppliedFaults(session)

        def replay(model=model, standing=standing):
            model.restore(())
            for each in standing.values():
                play(model, each)

        for key in range(40):
            if len(standing) > 3 and chance.random() < 0.3:
                keys = chance.sample(list(standing), chance.randint(1, 2))
                for each in keys:
                    del standing[each]
                impossible, undos = refused(replay), undos + 1
                assert refused(partial(applied.take_back, keys)) == impossible
                if impossible:
                    break
                assert state(session) == state(model)
            elif not refused(partial(play, model, fault := any_fault(chance, session))):
                standing[key] = fault
                applied.add(key, fault, partial(play, session, fault))
    assert undos > 100
