import pytest

from faultwright_worker.lab.host.host import _unique_across_machines


@pytest.mark.parametrize(
    "address", ["bmc-7.lab.example", "10.0.0.7:8443", "bmc7:443", "[fd00::7]:443", "ipmi://10.0.0.7"]
)
def test_a_network_address_is_the_same_equipment_on_every_machine(address):
    assert _unique_across_machines(address) == address


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1:8000", "http://localhost:1", "[::1]:443", "/run/qmp.sock", "rig:7", "qmp:/run/a.sock"],
)
def test_any_other_address_belongs_to_its_machine(address):
    assert _unique_across_machines(address).endswith(f" {address}")
