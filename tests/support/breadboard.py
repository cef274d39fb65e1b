"""A plug-in: the external `breadboard` tier, on the device of device.py, and its referee `eye`."""

import runpy
import sys
from pathlib import Path

from faultwright.vertical import (
    Endpoint,
    Entity,
    Finding,
    HostPath,
    Mode,
    Model,
    NoOptions,
    Referee,
    Report,
    Session,
    Tier,
    Vertical,
)

SCRIPT = str(Path(__file__).resolve().with_name("device.py"))
_device = runpy.run_path(SCRIPT)
PARTS = _device["PARTS"]


class Setup(Model):
    device: HostPath | None = None


class Breadboard(Session):
    """`disable: native` is the one fault that the tier injects itself."""

    def __init__(self, setup, context):
        super().__init__(setup, context)
        self._device = _device["Device"](setup.device)

    def endpoint(self, capture):
        return Endpoint(self._device.folder)

    def entities(self):
        faults = self._device.faults()
        return [
            Entity(part, "disabled" if part in faults else "reading")
            for part in PARTS
            if part not in faults or part == "native"
        ]

    def disable(self, entity):
        self._device.note("inject", entity)

    def restore(self, faults):
        if "native" in self._device.faults():
            self._device.note("undo", "native")


class Eye(Referee):
    def capture(self, endpoint, out):
        return ["-I", "-S", SCRIPT, endpoint.address, "capture", str(out)]

    def judge(self, case):
        folder = case.captures[-1].read_text().splitlines()[0]
        return [["-I", "-S", SCRIPT, folder, "judge", str(case.captures[-1])]]

    def read(self, case, outputs):
        _, *missing = outputs[0].stdout.split()
        findings = tuple(Finding(part, f"{part} is faulty") for part in missing)
        return Report(findings, checked=len(PARTS), declared=len(PARTS), matched=len(PARTS) - len(missing))


vertical = Vertical(
    name="breadboard",
    version="1",
    tiers=[
        Tier(
            name=name,
            summary="A folder that logs what is done to it",
            setup=Setup,
            session=Breadboard,
            state="external",
            wired=True,
            equipment=lambda setup: setup.device and str(setup.device),
        )
        for name in ("breadboard", "stripboard")
    ],
    referees=[Eye(name="eye", executable=sys.executable, modes={"look": Mode()}, options=NoOptions)],
)
