"""Turns the flags that name a substrate into one of this vertical's tiers, and its setup."""

from faultwright.vertical import Freeze, Refusal, SubstrateChoice, SubstrateRequest
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.tiers.mock import MOCK
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED


def choose_substrate(request: SubstrateRequest) -> SubstrateChoice | None:
    if request.tier not in (None, MOCK.name, PROXY.name, TESTBED.name, QEMU.name):
        return None
    if request.target:
        return _through_proxy(Access.of(request.target))
    # A stuck reading stands out only among readings that move.
    moving = Freeze.verb in request.faults or (request.mode and request.mode.warm_up > 1)
    noise = {"noise": True} if moving else {}
    if request.mockup:
        return SubstrateChoice(MOCK.name, {"mockup": request.mockup, **noise}, "A recorded BMC, on loopback.")
    if request.tier not in (None, MOCK.name):
        ways = "--target URL, or --rig NAME" if request.tier == PROXY.name else "--rig NAME"
        raise Refusal(f"--substrate: the {request.tier} tier needs a BMC. Give {ways}")
    if request.has_config and request.referee is SENSOR_AUDIT:
        note = "A healthy board, with the sensors that the config declares."
        return SubstrateChoice(MOCK.name, {"from_config": True, **noise}, note)
    return SubstrateChoice(MOCK.name, {"server": True, **noise}, "The healthy server that Faultwright ships.")


def _through_proxy(access: Access) -> SubstrateChoice:
    setup = access.model_dump(mode="json", exclude_none=True)
    if access.tls:
        setup["tls"] = access.tls.option()
    note = "The proxy faults the BMC's replies on their way. The BMC itself is only read."
    return SubstrateChoice(PROXY.name, setup, note)
