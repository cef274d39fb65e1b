"""The BMC vertical's own lint rules."""

from faultwright.vertical import Caution, Freeze
from faultwright_bmc.tiers.mock import MockSetup

CAUTIONS = (
    Caution(
        rule="freeze-without-noise",
        verb=Freeze,
        applies=lambda setup: isinstance(setup, MockSetup) and not setup.noise,
        message="no reading of this mock moves, so a frozen sensor looks like all the others",
        fix="Add 'noise: true' to 'setup'",
    ),
)
