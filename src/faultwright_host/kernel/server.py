"""The whole server: every subsystem, and the exporter that reads them."""

from dataclasses import dataclass

from faultwright.vertical import Entity
from faultwright_host.kernel import background, capacity, disks, edac, hwmon, interfaces, processors, raid
from faultwright_host.kernel.state import Fault, Part, State
from faultwright_host.kernel.tree import Files, Tree, unreadable

_STOPPED = "run/node_exporter.stopped"


@dataclass(frozen=True)
class Collector(Part):
    source: str
    """The file or folder without which it fails."""

    kind = "collector"
    takes = (Fault.UNREADABLE,)

    def entity(self, tree: Tree) -> Entity:
        return self._entity("reading" if tree.opens(self.source) else "disabled", None, self.name.split()[0])

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        return not tree.opens(self.source)


class Exporter(Part):
    kind = "exporter"
    takes = (Fault.TAKE_DOWN,)

    def is_down(self, tree: Tree) -> bool:
        return tree.lists(_STOPPED)

    def entity(self, tree: Tree) -> Entity:
        return self._entity("disabled" if self.is_down(tree) else "reading")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        return self.is_down(tree)


EXPORTER = Exporter("node_exporter")
_COLLECTORS = (Collector("hwmon collector", hwmon.CLASS), Collector("mdadm collector", raid.MDSTAT))
PARTS: tuple[Part, ...] = (
    *(*hwmon.PARTS, *edac.PARTS, *raid.PARTS, *disks.PARTS, *interfaces.PARTS),
    *(*processors.PARTS, *capacity.PARTS, *_COLLECTORS, EXPORTER),
)


def files(state: State) -> Files:
    shown: Files = {_STOPPED: ""} if state.of(EXPORTER) else {}
    for subsystem in (hwmon, edac, raid, disks, interfaces, processors, capacity, background):
        shown |= subsystem.files(state)
    for source in (each.source for each in _COLLECTORS if state.of(each)):
        shown = {path: entry for path, entry in shown.items() if not path.startswith(f"{source}/")}
        shown |= unreadable(source)
    return shown
