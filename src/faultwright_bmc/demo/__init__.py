"""What `faultwright demo` runs: a simulated server whose fan is on a relay that logs each switch."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from faultwright.vertical import Demo, DemoRig
from faultwright_bmc.demo import relay
from faultwright_bmc.redfish.source import Reply
from faultwright_bmc.tiers.mock import MockSetup, mock_tree

_SENSORS = [
    {"name": "INLET_TEMP", "reading": 24, "upper_critical": 55},
    {"name": "P12V", "reading": 12.05, "units": "V", "upper_critical": 13, "lower_critical": 11},
    {"name": "FAN0", "reading": 6400, "units": "RPM", "lower_critical": 1200},
]


@contextmanager
def _rig(folder: Path) -> Iterator[DemoRig]:
    from faultwright_bmc.redfish.server import Server

    log, inventory = folder / "relay.log", folder / "lab.toml"
    log.touch()
    whole, fanless = (
        mock_tree(MockSetup.model_validate({"entities": sensors})) for sensors in (_SENSORS, _SENSORS[:-1])
    )

    def answer(link: str) -> Reply:
        return (fanless if relay.is_off(log) else whole).reply(link)

    def command(word: str) -> str:
        return json.dumps([sys.executable, "-I", "-S", relay.__file__, str(log), word], ensure_ascii=False)

    with closing(Server(answer)) as server:
        inventory.write_text(
            f'host = "demo-lab"\n\n[rigs.demo-sled]\ntiers = ["testbed"]\ntarget = "{server.url}"\n\n'
            "[rigs.demo-sled.faults.pull-fan]\n"
            f"inject = {command('off')}\nprobe = {command('is-off')}\nundo = {command('on')}\n",
            encoding="utf-8",
        )
        yield DemoRig(inventory, lambda: relay.switchings(log).count("off"))


DEMO = Demo(scenario=Path(__file__).with_name("pull-fan.yaml"), rig=_rig)
