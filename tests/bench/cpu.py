"""The CPU time that a running service has used so far."""

from contextlib import suppress
from dataclasses import astuple, dataclass

import psutil


def python_processes(process):
    """Those of an idle `up`, which has no referee running."""
    root = psutil.Process(process.pid)
    return [each for each in (root, *root.children(recursive=True)) if each.name() != "temporal"]


@dataclass(frozen=True)
class Cpu:
    """In seconds."""

    service: float
    temporal: float
    referees: float
    """Of every child process that has ended."""

    @classmethod
    def of(cls, process):
        """Call it while no referee is running."""
        root, service, temporal, ended = psutil.Process(process.pid), 0, 0, 0
        for each in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                times = each.cpu_times()
                ended += times.children_user + times.children_system
                if each.name() == "temporal":
                    temporal += times.user + times.system
                else:
                    service += times.user + times.system
        return cls(service, temporal, ended)

    @property
    def ours(self):
        return self.service + self.temporal

    def __sub__(self, earlier):
        return Cpu(*(now - then for now, then in zip(astuple(self), astuple(earlier), strict=True)))

    def __truediv__(self, parts):
        return Cpu(*(each / parts for each in astuple(self)))

    def __str__(self):
        return f"service {self.service:.3g} s, Temporal {self.temporal:.3g} s, referees {self.referees:.3g} s"
