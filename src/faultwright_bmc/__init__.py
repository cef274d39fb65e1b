"""The BMC vertical: Redfish tiers, and the profile of `bmc-sensor-audit`."""

from pathlib import Path

from faultwright import __version__
from faultwright.vertical import Vertical
from faultwright_bmc.audit import SENSOR_AUDIT
from faultwright_bmc.mock import MOCK

__all__ = ["vertical"]

_SCENARIOS = Path(__file__).parent / "scenarios"

vertical = Vertical(
    name="bmc",
    version=__version__,
    tiers=(MOCK,),
    referees=(SENSOR_AUDIT,),
    default_referee=SENSOR_AUDIT.name,
    example=(_SCENARIOS / "sensor-removed.yaml", _SCENARIOS / "board.json"),
)
