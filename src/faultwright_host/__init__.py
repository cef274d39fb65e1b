"""The host vertical: a Linux server as its kernel shows it, and the alert rules that watch it."""

from faultwright import __version__
from faultwright.vertical import Freeze, Trip, Vertical
from faultwright_host.prometheus.referee import PROMETHEUS
from faultwright_host.tier.session import HOST, choose_substrate
from faultwright_host.tier.verbs import VERBS

__all__ = ["vertical"]

vertical = Vertical(
    name="host",
    version=__version__,
    tiers=(HOST,),
    verbs=(Trip, Freeze, *VERBS),
    referees=(PROMETHEUS,),
    replaceable=(HOST.name, PROMETHEUS.name, *(each.verb for each in VERBS)),
    substrate=choose_substrate,
)
