import os
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import ValidationError

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Context, Freeze, Refusal, Remove, Set, Trip
from faultwright_host.tier import verbs
from faultwright_host.tier.session import HOST, HostSession, HostSetup


@pytest.fixture
def session(tmp_path):
    return HostSession(HostSetup(), Context(tmp_path))


def inject(session, *faults):
    for fault in faults:
        fault.check(session)
        fault.apply(session, before := fault.remember(session))
        assert fault.landed(session, before), fault


def readings(session, name):
    return [session.tick(step, 15) or session.observe(name).value for step in range(5)]


def swept(session):
    able = [each for each in set(Catalog.load([]).verbs.values()) if each.sweepable() and HOST.accepts(each)]
    for entity in session.entities():
        for verb in able:
            with suppress(Refusal):
                (fault := verb.aimed_at(entity)).check(session)
                yield fault


def contents(root):
    return {
        path: path.readlink() if path.is_symlink() else path.is_dir() or path.read_text()
        for path in Path(root).rglob("*")
    }


def test_every_case_of_a_sweep_reads_back_before_and_after_a_capture_and_is_undone_without_trace(session):
    root = session.endpoint(1).address
    healthy, faults = contents(root), list(swept(session))
    for fault in faults:
        fault.apply(session, before := fault.remember(session))
        assert fault.landed(session, before), fault
        session.tick(4, 15)
        assert fault.landed(session, before), fault
        session.restore(())
    assert (len(faults), contents(root)) == (77, healthy)


def test_nothing_is_written_until_something_is_read(session, tmp_path):
    verbs.TakeDown(entity="eth0").check(session)
    session.restore(())
    assert list(tmp_path.iterdir()) == []


def test_a_fault_writes_only_the_files_that_it_changes(session):
    files = [path for path in Path(session.endpoint(1).address).rglob("*") if path.is_file()]
    for path in files:
        os.utime(path, (0, 0))
    inject(session, Trip(entity="front fan"))
    assert sorted(path.name for path in files if path.stat().st_mtime) == ["fan1_alarm", "fan1_input"]


def test_entities_and_faults_are_read_from_the_files(session):
    inject(session, fault := Trip(entity="front fan"))
    chip = Path(session.endpoint(1).address, "sys/class/hwmon/hwmon3")
    (chip / "fan1_alarm").write_text("0\n")
    (chip / "fan2_input").write_text("77\n")
    (chip / "in4_input").unlink()
    assert fault.landed(session, None) is False
    assert (session.observe("rear fan").value, session.observe("12V rail").presence) == (77, "absent")


def test_healthy_readings_take_five_values_in_no_order_and_inside_their_limits(session):
    for sensor in [each for each in session.entities() if not each.part]:
        values = readings(session, sensor.name)
        assert len(set(values)) == 5 and values not in (sorted(values), sorted(values, reverse=True))
        assert (sensor.low or 0) < min(values) < max(values) < (sensor.high or 10_000)


def test_the_newest_fault_on_a_sensor_gives_its_reading(session):
    inject(session, Set(entity="CPU0 temp", to=20), Trip(entity="CPU0 temp"))
    assert min(readings(session, "CPU0 temp")) > 100
    inject(session, Freeze(entity="CPU0 temp"))
    assert readings(session, "CPU0 temp") == [101] * 5


def test_a_sensor_is_found_by_the_exporters_label_even_once_it_is_gone(session):
    inject(session, Remove(entity="fan2"), verbs.Overheat(entity="platform_coretemp_1"))
    assert (session.observe("rear fan").presence, session.observe("CPU1 temp").value) == ("absent", 92)


def test_a_failed_member_can_be_rebuilt(session):
    inject(session, verbs.TakeDown(entity="sda1"))
    assert session.observe("sda1").health == "faulty"
    inject(session, verbs.Rebuild(entity="sda1"))
    assert session.observe("sda1").health == "spare"


def test_the_endpoint_says_when_the_exporter_is_down(session):
    inject(session, verbs.TakeDown(entity="node_exporter"))
    assert session.endpoint(1).options == {"exporter": "down"}
    session.restore(())
    assert session.endpoint(2).options == {}


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ([verbs.Bounce(entity="eht0")], "no entity named 'eht0'.*Did you mean 'eth0'"),
        ([verbs.Bounce(entity="md0")], "'md0' cannot have this fault: bounce is for eth0, eth1"),
        ([Remove(entity="memory")], "'memory' cannot have this fault: remove is for"),
        ([Trip(entity="chipset temp")], "no critical limit"),
        ([Trip(entity="eth0")], "no critical limit"),
        ([Trip(entity="nothing")], "no entity named"),
        ([Freeze(entity="mc0")], "no reading to freeze"),
        ([Set(entity="mc0", to=1)], "'mc0' cannot have this fault: set is for"),
        *(
            ([Set(entity="12V rail", to=to)], "needs a number")
            for to in ("9", True, None, float("nan"), 1e99)
        ),
        ([Set(entity="front fan", to=-1)], "cannot turn at -1 RPM"),
        ([Remove(entity="eth0"), verbs.Bounce(entity="eth0")], "no entity named 'eth0'"),
        ([verbs.TakeDown(entity="eth0"), verbs.ReceiveErrors(entity="eth0")], "out of service"),
        ([verbs.Unreadable(entity="fan1"), Set(entity="fan1", to=1)], "out of service"),
        ([verbs.TakeDown(entity="sda1"), verbs.TakeDown(entity="sdb1")], "last working member"),
        ([verbs.TakeDown(entity="md0"), verbs.Rebuild(entity="sdb1")], "md0 is not running"),
    ],
)
def test_a_fault_that_cannot_show_is_refused_and_changes_nothing(session, faults, reason):
    inject(session, *faults[:-1])
    before = session.entities()
    with pytest.raises(Refusal, match=reason):
        inject(session, faults[-1])
    assert session.entities() == before


@pytest.mark.parametrize(
    ("verb", "given"),
    [
        (verbs.Exhaust, {"to": 0.2}),
        (verbs.Saturate, {"to": 98}),
        (verbs.ReceiveErrors, {"share": 0}),
        (verbs.ReceiveErrors, {"share": float("nan")}),
        (verbs.OomKill, {"count": 0}),
    ],
)
def test_an_amount_that_is_no_fault_is_refused(verb, given):
    with pytest.raises(ValidationError, match=next(iter(given))):
        verb(entity="any", **given)


@pytest.mark.parametrize("to", [0.5, 1])
def test_the_least_and_the_greatest_use_read_back(session, to):
    faults = [
        *(verbs.Saturate(entity=name, to=to) for name in ("processors", "nvme0n1", "eth0")),
        *(verbs.Exhaust(entity=name, to=to) for name in ("memory", "swap", "conntrack table", "file table")),
    ]
    assert not any(each.landed(session, None) for each in faults)
    inject(session, *faults)
    for step in range(5):
        session.tick(step, 1)
        assert [each for each in faults if not each.landed(session, None)] == []


def test_a_second_event_adds_to_its_count(tmp_path):
    session = HOST.session(HOST.setup(), Context(tmp_path))
    for fault in [verbs.OomKill(entity="memory"), verbs.UncorrectableErrors(entity="mc0")] * 2:
        fault.apply(session, fault.remember(session))
    root = Path(session.endpoint(1).address)
    assert "oom_kill 2\n" in (root / "proc/vmstat").read_text()
    assert (root / "sys/devices/system/edac/mc/mc0/ue_count").read_text() == "2\n"
