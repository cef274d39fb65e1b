"""The host vertical: a Linux server as its kernel shows it, and the alert rules that watch it."""

from faultwright import __version__
from faultwright.vertical import Vertical

__all__ = ["vertical"]

vertical = Vertical(name="host", version=__version__)
