"""The BMC vertical: Redfish and IPMI tiers, and the profiles of the programs that watch a BMC."""

from pathlib import Path

from faultwright import __version__
from faultwright.vertical import Freeze, Trip, Vertical
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.demo import DEMO
from faultwright_bmc.ipmi.tier import IPMI
from faultwright_bmc.ipmi.verbs import Flap, PowerOff, Silence, Unplug, Warn
from faultwright_bmc.lint_rules import CAUTIONS
from faultwright_bmc.recording import record
from faultwright_bmc.scaffold import scaffold
from faultwright_bmc.tiers.from_flags import choose_substrate
from faultwright_bmc.tiers.mock import MOCK
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.resets.verbs import ManagerReset, SystemReset
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Delay, Malformed, Paginate, Patch, Truncate

__all__ = ["vertical"]

_SCENARIOS = Path(__file__).parent / "scenarios"
_MONITORS = Path(__file__).parent / "monitors"
_IPMI_VERBS = (Warn, Unplug, Flap, Silence, PowerOff)

vertical = Vertical(
    name="bmc",
    version=__version__,
    tiers=(MOCK, TESTBED, PROXY, QEMU, IPMI),
    verbs=(
        *(Health, Trip, Absent, Freeze, Rename, Threshold),
        *(Delay, Paginate, Malformed, Truncate, Patch, SystemReset, ManagerReset),
        *_IPMI_VERBS,
    ),
    referees=(SENSOR_AUDIT,),
    profiles=sorted(_MONITORS.glob("*.toml")),
    replaceable=(IPMI.name, *(each.verb for each in _IPMI_VERBS)),
    default_referee=SENSOR_AUDIT.name,
    example=(_SCENARIOS / "sensor-removed.yaml", _SCENARIOS / "board.json"),
    demo=DEMO,
    scaffold=scaffold,
    record=record,
    cautions=CAUTIONS,
    substrate=choose_substrate,
)
