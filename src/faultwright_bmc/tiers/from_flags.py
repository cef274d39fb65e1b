"""Turns the flags that name a substrate into one of this vertical's tiers, and its setup."""

from faultwright.vertical import Freeze, Refusal, SubstrateChoice, SubstrateRequest
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.ipmi.tier import IPMI
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.tiers.mock import MOCK
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED

_READS_IPMI = "check_ipmi_sensor"


def choose_substrate(request: SubstrateRequest) -> SubstrateChoice | None:
    reads_ipmi = request.referee and request.referee.name == _READS_IPMI
    if request.tier == IPMI.name or (reads_ipmi and request.tier is None):
        return _simulated(request)
    if request.tier not in (None, MOCK.name, PROXY.name, TESTBED.name, QEMU.name):
        return None
    if request.target:
        return _through_proxy(Access.of(request.target))
    # A stuck reading stands out only among readings that move.
    mode = request.mode
    moving = Freeze.verb in request.faults or (mode and (mode.warm_up > 1 or mode.virtual_time))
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


def _simulated(request: SubstrateRequest) -> SubstrateChoice:
    if request.target or request.mockup:
        flag = "--target" if request.target else "--mockup"
        raise Refusal(f"{flag} is for Redfish, and the ipmi tier simulates a BMC of its own. Leave it out")
    return SubstrateChoice(IPMI.name, {}, "A healthy server, behind OpenIPMI's simulator of a BMC.")


def _through_proxy(access: Access) -> SubstrateChoice:
    setup = access.model_dump(mode="json", exclude_none=True)
    if access.tls:
        setup["tls"] = access.tls.option()
    note = "The proxy faults the BMC's replies on their way. The BMC itself is only read."
    return SubstrateChoice(PROXY.name, setup, note)
