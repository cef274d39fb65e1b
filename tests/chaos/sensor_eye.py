"""A plug-in: the referee `sensor-eye`, which reports each of a BMC's sensors that has no reading.

It captures with sensor_walk.py and judges with device.py, so it starts quickly and has the traps of `eye`.
"""

import os
import sys
from pathlib import Path

from faultwright.vertical import Finding, Mode, NoOptions, Referee, Report, Vertical

HERE = Path(__file__).parent
SENSORS = 3


class SensorEye(Referee):
    def capture(self, endpoint, out):
        return ["-I", "-S", str(HERE / "sensor_walk.py"), _folder(), endpoint.address, str(out)]

    def judge(self, case):
        return [
            ["-I", "-S", str(HERE.parent / "support/device.py"), _folder(), "judge", str(case.captures[-1])]
        ]

    def read(self, case, outputs):
        _, *missing = outputs[0].stdout.split()
        findings = tuple(Finding(name, f"{name} has no reading") for name in missing)
        return Report(findings, checked=SENSORS, declared=SENSORS, matched=SENSORS - len(missing))


def _folder():
    return str(Path(os.environ["BREADBOARD_TRAPS"]).with_name("sled"))


referee = SensorEye(name="sensor-eye", executable=sys.executable, modes={"look": Mode()}, options=NoOptions)
vertical = Vertical(name="sensor-eye", version="1", referees=[referee])
