"""The public path of `RedfishSession`. The class is defined in `tiers`, because it imports the verbs."""

from faultwright_bmc.tiers.served_session import RedfishSession, SetupT

__all__ = ["RedfishSession", "SetupT"]
