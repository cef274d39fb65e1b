"""A reload takes effect only if the file and the service allow it, and says why otherwise."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from faultwright.errors import Conflict, Unavailable
from faultwright.records.wire import updated
from faultwright.store.lab import rigs as rig_rows
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.upkeep.registration import Registration, Reloads
from support import lab, services
from support.walker import Walk

RIG_B = '[rigs.b]\ntiers = ["breadboard"]\ndevice = "b"\n'


@pytest.fixture
def reloading(served_host, rigs):
    """`reload` writes the inventory and asks for it."""
    signals, state = count(1), SimpleNamespace(asked=0, secrets=[], text=rigs.inventory.read_text())
    reloads = Reloads(lambda: state.asked, lambda: Inventory.load(rigs.inventory, served_host.catalog))
    state.registration = Registration(served_host, reloads, state.secrets.extend)
    (rigs.folder / "b").mkdir()

    def reload(text):
        rigs.inventory.write_text(text)
        state.asked = next(signals)
        state.registration.renew()

    state.registration.renew()
    state.reload = reload
    return state


def listed(service):
    return next(host for host in service.hosts.hosts() if host.name == "lab-1")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda text: text + "[rigs.b", "lab.toml"),
        (lambda text: text + RIG_B + "helth = []\n", "unknown key 'helth'"),
        (lambda text: "", "it names no host and no rig"),
        (lambda text: text.replace("lab-1", "lab-9"), "rename the host from 'lab-1' to 'lab-9'"),
        (lambda text: text + RIG_B.replace("rigs.b", "rigs.taken"), "the service refuses it: rig 'taken'"),
    ],
)
def test_a_bad_inventory_leaves_the_old_one_and_is_explained_until_it_is_mended(
    reloading, service, caplog, change, why
):
    taken = updated(services.OFFER.rigs[0], name="taken")
    service.hosts.register("lab-2", updated(services.OFFER, rigs=[taken]))
    reloading.reload(change(reloading.text))
    reloading.registration.renew()
    assert why in listed(service).inventory_problem
    assert caplog.text.count(why) == 1
    assert listed(service).rigs == list(reloading.registration.host_for("a").inventory.rigs) == ["a"]

    reloading.reload(reloading.text + RIG_B)
    assert (listed(service).rigs, listed(service).inventory_problem) == (["a", "b"], None)


def test_a_new_rig_that_cannot_be_offered_does_not_take_the_host_offline(
    reloading, served_host, rigs, service
):
    rigs.inventory.write_text(reloading.text + RIG_B)
    added = Inventory.load(rigs.inventory, served_host.catalog).rigs["b"]
    (record := served_host.equipment(added.equipment)[0].record).mkdir(parents=True)
    reloading.reload(reloading.text + RIG_B)
    assert (listed(service).rigs, record.name in listed(service).inventory_problem) == (["a"], True)


def test_secrets_of_every_inventory_stay_secrets(reloading, monkeypatch):
    monkeypatch.setenv("FIRST", "first-secret")
    monkeypatch.setenv("SECOND", "second-secret")
    reloading.reload('relay_env = "FIRST"\n' + reloading.text)
    reloading.reload('relay_env = "SECOND"\n' + reloading.text)
    assert {*reloading.registration.host.secrets} == {*reloading.secrets} == {"first-secret", "second-secret"}


def test_a_reload_whose_answer_is_lost_serves_the_new_rig_and_is_proposed_again(reloading, service):
    registration, answers = reloading.registration, []

    def register(host, offer):
        welcome = service.hosts.register(host, offer)
        if not answers:
            raise Unavailable("the connection was reset")
        return welcome

    registration.host = replace(registration.host, service=SimpleNamespace(register=register))
    with pytest.raises(Unavailable):
        reloading.reload(reloading.text + RIG_B)
    assert [list(registration.host_for(rig).inventory.rigs) for rig in "ab"] == [["a"], ["a", "b"]]
    answers.append(True)
    registration.renew()
    assert list(registration.host.inventory.rigs) == listed(service).rigs == ["a", "b"]


def test_a_live_run_keeps_a_removed_rig_and_one_that_had_not_begun_ends_clearly(reloading, rigs):
    def walk():
        host = reloading.registration.host_for("a")
        return Walk.of(host, lab.scenario(lab.fault("plain")), lab.FILES, rig="a")

    live = walk().until("phase-1/inject")
    reloading.reload('host = "lab-1"\n' + RIG_B)
    late = walk().finish()
    assert (late.outcome, late.cleanup.state) == ("incomplete", "not_needed")
    assert "no rig named 'a' in this host's inventory" in late.reason
    assert (live.finish().outcome, rigs.devices["a"].count("inject")) == ("passed", 1)


def test_a_removed_rig_cannot_move_to_another_machine_while_its_run_is_live(reloading, service):
    with service.uow.write() as connection:
        row = rig_rows.every(connection)["a"]
        rig_rows.lease(connection, row, "live")
    reloading.reload('host = "lab-1"\n' + RIG_B)
    heir = updated(services.OFFER.rigs[0], name="heir", equipment=row.offer["equipment"])
    with pytest.raises(Conflict, match="run live still has the equipment of rig 'heir'"):
        service.hosts.register("lab-2", updated(services.OFFER, rigs=[heir]))
