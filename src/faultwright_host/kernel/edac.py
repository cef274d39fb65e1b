"""Memory controllers, each with one DIMM, and the errors that they count."""

from faultwright.vertical import Entity
from faultwright_host.kernel.state import Fault, Part, State
from faultwright_host.kernel.tree import Files, Tree, attributes

_COUNTERS = {Fault.CORRECTABLE_ERRORS: "ce_count", Fault.UNCORRECTABLE_ERRORS: "ue_count"}


class Controller(Part):
    kind = "memory controller"
    takes = (*_COUNTERS, Fault.REMOVE)

    @property
    def folder(self) -> str:
        return f"sys/devices/system/edac/mc/{self.name}"

    def files(self, state: State) -> Files:
        standing = state.of(self)
        corrected = state.count(standing.get(Fault.CORRECTABLE_ERRORS, 0) / 60)
        counts = {"ce_count": corrected, "ue_count": round(standing.get(Fault.UNCORRECTABLE_ERRORS, 0))}
        dimm = f"CPU_SrcID#{self.name.removeprefix('mc')}_MC#0_Chan#0_DIMM#0"
        return {
            **attributes(self.folder, **counts, ce_noinfo_count=0, ue_noinfo_count=0),
            **attributes(f"{self.folder}/csrow0", **counts, ch0_ce_count=corrected, ch0_dimm_label=dimm),
        }

    def entity(self, tree: Tree) -> Entity:
        return self._entity("reading" if tree.lists(self.folder) else "absent")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        return bool(tree.number(f"{self.folder}/{_COUNTERS[fault]}"))


PARTS = (Controller("mc0"), Controller("mc1"))


def files(state: State) -> Files:
    present = (each for each in PARTS if Fault.REMOVE not in state.of(each))
    return {path: entry for each in present for path, entry in each.files(state).items()}
