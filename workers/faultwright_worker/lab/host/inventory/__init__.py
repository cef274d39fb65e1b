"""A lab host's inventory: its rigs, their addresses, and the commands that fault and restore them."""

from faultwright_worker.lab.host.inventory.reader import Inventory
from faultwright_worker.lab.host.inventory.rig import LabRig, rig_settings
from faultwright_worker.lab.host.inventory.tables import Provision, RigEntry

__all__ = ["Inventory", "LabRig", "Provision", "RigEntry", "rig_settings"]
