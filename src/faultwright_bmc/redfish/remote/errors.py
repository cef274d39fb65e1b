"""The ways in which a request to a real BMC fails."""

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.source import Unreadable


class Unanswered(Exception):
    """A request failed in a way that does not show whether it was carried out."""


class Unreachable(Unreadable):
    """The BMC gave no complete reply, or cannot let us in just now."""


class PasswordRefused(Refusal):
    """The password will not be tried again in this run, so waiting for the BMC does not help."""
