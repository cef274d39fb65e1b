"""Where a run is placed, and why it waits. These tests need no database."""

import pytest

from faultwright.protocol.hosts import Needs, Offer, RigOffer
from faultwright.records.events import RunImage
from faultwright.records.hosts import Drain
from faultwright.records.lab import Hold
from faultwright.records.wire import updated
from faultwright.service.scheduling.placement import Lease, Place, Placement, RigState, Wait
from faultwright.store.lab.hosts import KnownHost
from support.clocks import START

HOLD = Hold(id="h1", by="ann", expires=START, granted=True)
DRAIN = Drain(by="bob", at=START)
IMAGE = RunImage(url="https://builds.example/7.img", sha256="7" * 64)


def host(name, *rigs, owner="us", online=True, drained=None, provisions=(), **offered):
    offers = [
        RigOffer(
            name=rig,
            tiers=["wire"],
            tags=["any", f"tag-{rig}"],
            equipment=[rig],
            provisions=rig in provisions,
        )
        for rig in rigs
    ]
    defaults = {"tiers": ["memory", "wire"], "verbs": ["remove"], "referees": ["toy"], "slots": 2}
    return KnownHost(
        owner,
        name,
        Offer(version="1", folder=name, rigs=offers, **defaults | offered),
        START,
        online,
        drained,
    )


def needs(tier="memory", **more):
    return Needs(tier=tier, referees=["toy"], **more)


def lab(*hosts, rigs=(), busy=()):
    """Rigs are free unless they are in `rigs`. The owner named `dead` is interrupted."""
    free = [RigState(rig.name) for each in hosts for rig in each.offer.rigs]
    return Placement("us", hosts, [*free, *rigs], busy, lambda owner: owner == "dead")


def fill(placement, wanted):
    """Place runs until one has to wait. Returns their places, and that wait."""
    places = []
    while isinstance(found := placement.find(wanted), Place):
        placement.occupy(found, f"run{len(places)}")
        places.append(found)
    return places, found


def test_each_run_goes_to_the_host_with_the_smallest_share_of_its_slots_in_use():
    places, wait = fill(lab(host("small"), host("large", slots=4), busy=["small"]), needs())
    assert [each.host for each in places] == ["large", "large", "small", "large", "large"]
    assert wait == Wait("a free slot on a lab host")


def test_a_rig_takes_one_run_and_none_of_its_hosts_slots():
    placement = lab(host("h", "a", "b", slots=1))
    places, wait = fill(placement, needs("wire", tags=["any"]))
    assert places == [Place("h", "a"), Place("h", "b")]
    assert wait == Wait("rig 'a', which run run0 has; or rig 'b', which run run1 has")
    assert placement.find(needs()) == Place("h")


def test_a_rig_must_have_every_tag():
    assert lab(host("h", "a", "b")).find(needs("wire", tags=["any", "tag-b"])) == Place("h", "b")


@pytest.mark.parametrize(
    ("state", "online", "reason", "needs_person"),
    [
        ({"quarantine": "stuck", "lease": Lease("r1", "us")}, True, "is quarantined (stuck)", True),
        ({"lease": Lease("r1", "dead")}, True, "faultwright resume r1", True),
        ({"lease": Lease("r1", "us"), "hold": HOLD}, True, "which run r1 has", False),
        ({"hold": HOLD}, False, "which ann holds", False),
        ({}, False, "whose host 'h' is offline", False),
    ],
)
def test_a_wait_for_a_rig_names_its_first_obstacle(state, online, reason, needs_person):
    wait = lab(host("h", "a", online=online), rigs=[RigState("a", **state)]).find(needs("wire", rig="a"))
    assert reason in wait.reason
    assert wait.needs_person == needs_person


def test_a_held_rig_takes_a_run_that_names_the_hold():
    placement = lab(host("h", "a"), rigs=[RigState("a", hold=HOLD)])
    assert placement.find(needs("wire", rig="a", hold=HOLD.id)) == Place("h", "a")


def test_a_run_under_nested_holds_takes_the_rig_of_any_and_never_a_free_one():
    rigs = [RigState("b", hold=HOLD), RigState("c", hold=updated(HOLD, id="h2"))]
    places, _ = fill(lab(host("h", *"abc"), rigs=rigs), needs("wire", tags=["any"], hold="h1,h2"))
    assert [each.rig for each in places] == ["b", "c"]


def test_no_person_is_needed_while_any_suitable_rig_can_become_free_by_itself():
    rigs = [*(RigState(name, quarantine="stuck") for name in "abc"), RigState("d", lease=Lease("r1", "us"))]
    wait = lab(host("h", *"abcd"), rigs=rigs).find(needs("wire", tags=["any"]))
    assert (wait.reason.count("; or "), wait.needs_person) == (2, False)


@pytest.mark.parametrize(
    ("hosts", "wanted", "cause"),
    [
        ([], needs(), "none has registered"),
        ([host("h", owner="other")], needs(), "none has registered"),
        ([host("h", protocol=0)], needs(), "too old for this service"),
        ([host("h")], needs("qemu"), "lacks the tier 'qemu'"),
        ([host("h", referees=[])], needs(), "lacks the referee 'toy'"),
        ([host("h")], needs(verbs=["remove", "set"]), "lacks the verb 'set'"),
        ([host("h")], needs("wire", tags=["any"]), "none has a rig. Give the inventory with --lab"),
        ([host("h", "a")], needs("wire", rig="b"), "no rig named 'b'"),
        ([host("h", "a")], needs("wire", tags=["any", "big"]), "no rig is tagged any, big"),
        ([host("h", "a")], needs(rig="a"), "rig 'a' offers wire, not memory"),
        ([host("h", "a", referees=[])], needs("wire", rig="a"), "lacks the referee 'toy'"),
        ([host("h", "a")], needs("wire", rig="a", image=IMAGE), "rig 'a' cannot be given an image. Add"),
        ([host("h", "a", protocol=1)], needs("wire", rig="a", image=IMAGE), "too old for an image"),
        ([host("h", protocol=1)], needs(on_mismatch="ask"), "too old for on_mismatch"),
    ],
)
def test_a_run_that_no_host_can_serve_is_told_why(hosts, wanted, cause):
    wait = lab(*hosts).find(wanted)
    assert cause in wait.reason
    assert wait.needs_person


def test_an_offline_host_is_waited_for():
    assert lab(host("h", online=False)).find(needs()) == Wait("a lab host to come back online: h")


@pytest.mark.parametrize(
    ("owner", "online", "kept"), [("other", True, True), ("other", False, False), ("dead", True, False)]
)
def test_a_rig_is_kept_for_another_owners_run_only_if_that_could_start(owner, online, kept):
    placement, wanted = (
        lab(host("h", "a"), host("theirs", "a", owner=owner, online=online)),
        needs("wire", rig="a"),
    )
    placement.reserve(placement.find(wanted, owner), "r1", owner)
    assert placement.find(wanted) == (Wait("rig 'a', for which run r1 is next") if kept else Place("h", "a"))


def test_a_sweep_gets_lanes_on_our_online_hosts_that_can_serve_it():
    unusable = [host("off", online=False), host("blind", referees=[]), host("theirs", owner="other")]
    unusable.append(host("drained", drained=DRAIN))
    assert lab(host("a", cores=4), host("b"), *unusable).lanes(needs(sweep=True)) == {"a": 4, "b": 1}


def test_a_run_with_an_image_takes_only_a_rig_that_provisions_on_a_host_that_knows_images():
    hosts = host("old", "a", protocol=1, provisions="a"), host("new", "b", "c", provisions="c")
    places, _ = fill(lab(*hosts), needs("wire", tags=["any"], image=IMAGE))
    assert places == [Place("new", "c")]


def test_a_run_under_a_hold_does_not_leave_its_rig_for_one_that_provisions():
    placement = lab(host("h", "a", "b", provisions="b"), rigs=[RigState("a", hold=HOLD)])
    wait = placement.find(needs("wire", tags=["any"], hold=HOLD.id, image=IMAGE))
    assert "rig 'a' cannot be given an image" in wait.reason


@pytest.mark.parametrize("state", [{}, {"lease": Lease("r1", "us", "h")}, {"hold": HOLD}])
@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"online": False}, "offline"),
        ({"drained": DRAIN}, "drained (by bob)"),
        ({"online": False, "drained": DRAIN}, "offline and drained"),
    ],
)
def test_a_wait_for_a_rig_names_a_host_that_takes_no_runs_even_if_the_rig_is_in_use(state, how, words):
    wait = lab(host("h", "a", **how), rigs=[RigState("a", **state)]).find(needs("wire", rig="a"))
    assert f"whose host 'h' is {words}" in wait.cause
    assert wait.needs_person == ("drained" in how)


def test_a_wait_behind_another_owners_run_names_that_runs_lost_host():
    hosts = host("h", "a"), host("theirs", "a", owner="other", online=False)
    wait = lab(*hosts, rigs=[RigState("a", lease=Lease("r1", "other", "theirs"))]).find(
        needs("wire", rig="a")
    )
    assert wait.reason == "rig 'a', which run r1 has, and whose host 'theirs' is offline"


def test_a_rig_that_has_moved_is_not_said_to_wait_for_its_earlier_host():
    placement = lab(host("old", "a", online=False), host("new", "a"))
    assert fill(placement, needs("wire", rig="a"))[1] == Wait("rig 'a', which run run0 has")


def test_runs_go_round_a_drained_host():
    placement = lab(host("drained", "a", drained=DRAIN), host("well", "b"))
    assert placement.find(needs()) == Place("well")
    assert fill(placement, needs("wire", tags=["any"]))[0] == [Place("well", "b")]


@pytest.mark.parametrize("granted", [True, False])
def test_a_drained_host_takes_the_runs_of_a_hold_that_it_has_granted(granted):
    placement = lab(host("h", "a", drained=DRAIN), rigs=[RigState("a", hold=updated(HOLD, granted=granted))])
    assert isinstance(placement.find(needs("wire", rig="a", hold=HOLD.id)), Place) == granted
