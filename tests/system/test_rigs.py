import itertools
from xml.etree import ElementTree

import pytest

from support.lab import HEALTHY, MANUAL, OURS, fault
from support.processes import COMMAND, documents

pytestmark = pytest.mark.xdist_group(__name__)


def occupy(world, **keys):
    """A run that has its rig until it is cancelled."""
    run = world.submit(MANUAL, **keys)
    world.question(run)
    return run


def waiting_for(world, run):
    return world.until(run, lambda found: found["waiting_for"])["waiting_for"]


def turns(device, since=0):
    """The runs in the order in which they touched the device. One that was interleaved is there twice."""
    return [run for run, _ in itertools.groupby(entry[3] for entry in device.log()[since:])]


def test_a_rig_is_chosen_by_name_by_tags_or_by_the_request(world, receiver):
    runs = [
        world.submit({**fault("plain"), "action": {"remove": "plain"}}, rig="bare"),
        world.submit(HEALTHY, rig={"tags": ["pair", "b"]}),
        world.submit(HEALTHY, rig="a", options={"rig": "b", "callback_url": receiver.url}),
    ]
    ended = [world.service.finished(run) for run in runs]
    assert [(each["rig"], each["outcome"]) for each in ended] == [
        ("bare", "passed"),
        ("b", "passed"),
        ("b", "passed"),
    ]
    assert world.lab.devices["bare"].count("inject", runs[0], "plain") == 1
    assert receiver.first("run.finished", runs[2]).message["data"]["rig"] == "b"


def test_each_rig_gives_one_exit_code_and_names_the_rigs_in_junit(world, tmp_path):
    file, junit = world.lab.write(HEALTHY), tmp_path / "junit.xml"
    assert documents(world.command("run", file, "--rig", "bare", "--json").out)[0]["rig"] == "bare"
    world.lab.devices["b"].note("inject", "plain")
    ran = world.command("run", file, "--each-rig", "pair", "--json", "--junit", junit)
    assert ran.returncode == 1
    assert {each["rig"]: each["outcome"] for each in documents(ran.out)} == {"a": "passed", "b": "failed"}
    assert {suite.get("name") for suite in ElementTree.parse(junit).getroot()} == {"trial [a]", "trial [b]"}


def test_the_queue_goes_by_priority_and_then_arrival_and_outlives_the_service(world):
    device = world.lab.devices["a"]
    since, first = len(device.log()), occupy(world)
    low, high, high_too, other_tier = (
        world.submit(HEALTHY, substrate=tier, options={"priority": priority})
        for tier, priority in (("breadboard", -1), ("breadboard", 5), ("breadboard", 5), ("stripboard", 0))
    )
    waiting_for(world, other_tier)
    assert f"waiting for rig 'a', which run {first} has" in world.command("show", other_tier).out
    world.restart_service()
    assert (world.rig("a")["run"], world.rig("a")["queue"]) == (first, [high, high_too, other_tier, low])
    world.post(f"runs/{first}/decision", decision="continue")
    assert world.service.finished(low)["outcome"] == "passed"
    assert turns(device, since) == [first, high, high_too, other_tier, low]


def test_twenty_runs_on_one_rig_never_overlap(world):
    device = world.lab.devices["a"]
    since = len(device.log())
    first, held = world.caught_at("end-of-inject", fault("blind"))
    runs = [first, *(world.submit(fault("blind")) for _ in range(19))]
    for run in runs[::3]:
        world.post(f"runs/{run}/cancel")
    assert world.service.finished(runs[3])["cleanup"]["state"] == "not_needed"
    held.release()
    outcomes = [world.service.finished(run)["outcome"] for run in runs]
    assert outcomes == ["passed" if number % 3 else "incomplete" for number in range(20)]
    served = [first, *(run for number, run in enumerate(runs) if number % 3)]
    assert turns(device, since) == served
    assert [entry[1] for entry in device.log()[since:]] == ["health", "inject", "undo", "restore"] * len(
        served
    )


@pytest.mark.parametrize("home", ["home", "another-home"])
def test_a_local_run_waits_for_the_services(world, home):
    device = world.lab.devices["a"]
    since, theirs = len(device.log()), occupy(world)
    arguments = ("run", world.lab.write(fault("plain")), "--lab", world.lab.inventory, "--json")
    env = {"FAULTWRIGHT_HOME": world.faultwright.folder / home}
    local = world.faultwright.start(*OURS, *arguments, env=env)
    local.until_it_says(f"run {theirs} has")
    world.lab.arm("end-of-inject")
    world.post(f"runs/{theirs}/cancel")
    held, later = world.lab.caught(), world.submit(HEALTHY)
    assert "rig 'a'" in waiting_for(world, later)
    held.release()
    assert local.wait(60) == 0, local.err
    assert world.service.finished(later)["outcome"] == "passed"
    assert turns(device, since) == [theirs, documents(local.out)[0]["id"], later]


@pytest.mark.parametrize(
    ("rig", "cause"), [("bar", "Did you mean 'bare'"), ({"tags": ["rare"]}, "no rig is tagged rare")]
)
def test_a_run_that_no_host_can_serve_says_so(world, rig, cause):
    words = waiting_for(world, world.submit(HEALTHY, rig=rig))
    assert "No known host can" in words and cause in words


def test_timeout_starts_at_the_lease_and_queue_timeout_before_it(world):
    first = occupy(world)
    patient, impatient = world.submit(HEALTHY, timeout="1s"), world.submit(HEALTHY, queue_timeout="1500ms")
    reason = world.service.finished(impatient)["reason"]
    assert "queue_timeout" in reason and first in reason
    assert world.service.get(patient)["state"] == "queued"


def test_a_quarantined_rig_serves_nobody_until_it_is_released(world):
    assert world.command("rigs", "quarantine", "a", "--reason", "smells of smoke").returncode == 0
    run = world.submit(HEALTHY)
    assert "smells of smoke" in waiting_for(world, run)
    listed = {rig["name"]: rig["state"] for rig in documents(world.command("rigs", "--json").out)}
    assert listed == {"a": "quarantined", "b": "free", "bare": "free"}
    assert world.command("rigs", "release", "a").returncode == 0
    assert world.service.finished(run)["outcome"] == "passed"


def test_an_unhealthy_rig_is_quarantined_untouched(world):
    with world.lab.broken("a", "health"):
        ended = world.service.finished(world.submit(fault("plain")))
    assert ended["outcome"] == "incomplete" and "health is broken" in ended["reason"]
    assert not world.lab.devices["a"].count("inject", ended["id"])
    assert world.rig("a")["state"] == "quarantined"


def test_a_failed_restore_quarantines_the_rig_and_says_so(world, receiver):
    with world.lab.broken("a", "restore"):
        run = world.submit(fault("plain"), options={"callback_url": receiver.url})
        waited = world.command("wait", run)
    cleanup = world.service.get(run)["cleanup"]
    assert (cleanup["state"], cleanup["quarantined"]) == ("failed", True)
    announced = receiver.first("run.finished").message["data"]
    assert (waited.returncode, announced["outcome"]) == (2, "incomplete")
    assert "the restore failed" in announced["reason"] and "restore is broken" in announced["reason"]
    assert "RESTORE FAILED" in waited.out and "restore is broken" in waited.out
    assert "rig a is QUARANTINED" in waited.out
    assert receiver.first("rig.quarantined").message["data"].items() >= {"rig": "a", "run": run}.items()
    following = world.submit(HEALTHY)
    assert "quarantined" in waiting_for(world, following)
    world.post("rigs/a/release")
    assert world.service.finished(following)["outcome"] == "passed"


def test_a_fault_that_nothing_can_take_back_quarantines_the_rig(world):
    with world.lab.broken("bare", "undo"):
        cleanup = world.service.finished(world.submit(fault("blind"), rig="bare"))["cleanup"]
    assert cleanup["quarantined"] and "may still be there" in cleanup["detail"]


def test_a_hold_keeps_the_rig_for_the_runs_that_its_command_starts(world):
    device = world.lab.devices["a"]
    since, first = len(device.log()), occupy(world)
    outsider = world.submit(HEALTHY, options={"priority": 9})
    inner = (COMMAND, *OURS, "run", world.lab.write(HEALTHY), "--json")
    holder = world.start("rigs", "hold", "a", "--", COMMAND, "rigs", "hold", "b", "--", *inner)
    holder.until_it_says("Waiting for the run that has rig a")
    world.post(f"runs/{first}/cancel")
    assert holder.wait(60) == 0, holder.err
    assert world.service.finished(outsider)["outcome"] == "passed"
    assert turns(device, since) == [first, documents(holder.out)[0]["id"], outsider]


def test_a_hold_that_lapses_quarantines_its_rig_and_says_so_unasked(world, receiver):
    subscription = world.post("webhooks", url=receiver.url, events=["rig.quarantined"])
    world.post("rigs/a/hold", seconds=2)
    assert "lapsed" in receiver.first("rig.quarantined").message["data"]["reason"]
    world.service.http.delete(f"/v1/webhooks/{subscription['id']}")
    assert "lapsed" in waiting_for(world, world.submit(HEALTHY))


def test_a_hold_ends_with_its_command_or_with_a_wait_that_is_given_up(world):
    assert world.command("rigs", "hold", "a", "--", "sh", "-c", "exit 7").returncode == 7
    missing = world.command("rigs", "hold", "a", "--", "no-such-flasher")
    assert missing.returncode == 2 and "no-such-flasher" in missing.err
    occupy(world)
    holder = world.start("rigs", "hold", "a", "--", "true")
    holder.until_it_says("Waiting for the run")
    holder.terminate()
    assert holder.wait(60) == 2 and world.rig("a")["hold"] is None


def test_the_next_hold_waits_for_the_runs_that_a_command_has_only_queued(world):
    device = world.lab.devices["a"]
    since, detached = len(device.log()), (COMMAND, *OURS, "run", world.lab.write(MANUAL), "--detach")
    first = world.command("rigs", "hold", "a", "--", *detached)
    assert first.returncode == 0 and "stays held until these runs have ended" in first.err
    [asking], hold = world.rig("a")["hold_runs"], world.rig("a")["hold"]["id"]
    behind = world.submit(HEALTHY, options={"hold": hold})
    second = world.start("rigs", "hold", "a", "--", "true")
    second.until_it_says("holds until its runs have ended")
    world.question(asking)
    assert "until its runs have ended; waiting to hold it: " in world.command("rigs").out
    world.post(f"runs/{asking}/decision", decision="continue")
    assert second.wait(60) == 0 and turns(device, since) == [asking, behind]
    assert world.service.finished(behind)["outcome"] == "passed"
    late = world.service.finished(world.submit(HEALTHY, options={"hold": hold}))
    assert late["outcome"] == "incomplete" and "its hold on rig 'a' ended" in late["reason"]
