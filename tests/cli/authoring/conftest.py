import json
import sys
from dataclasses import dataclass

import pytest

from faultwright.errors import FaultwrightError
from faultwright_cli.main import app
from faultwright_cli.options import Finished
from faultwright_cli.output import terminal

# It compares readings with their limits, and so misses everything else. With an alarm to raise, it waits
# while the file `pause` exists.
MONITOR = f"""#!{sys.executable} -IS
import json, pathlib, sys, time, urllib.request
here = pathlib.Path(__file__).parent
opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
thermal = json.load(opener.open(sys.argv[1] + "/redfish/v1/Chassis/1/Thermal"))
hot = [t["Name"] for t in thermal["Temperatures"] if (t["ReadingCelsius"] or 0) > t["UpperThresholdCritical"]]
while hot and (here / "pause").exists():
    (here / "paused").touch()
    time.sleep(0.02)
print("".join(f"CRITICAL: {{name}} is hot\\n" for name in hot) or "OK")
sys.exit(2 if hot else 0)
"""
PROFILE = """
name = "check_heat"
executable = "./check_heat"
[check]
arguments = ["{address}"]
format = "nagios"
"""


@dataclass
class Done:
    returncode: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Calls the command line in this process, in `tmp_path`. It is for what starts no server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTWRIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("FAULTWRIGHT_SERVER", raising=False)

    def call(*arguments):
        status = 0
        try:
            app(list(map(str, arguments)), standalone_mode=False)
        except Finished as finished:
            status = finished.status
        except FaultwrightError as error:
            terminal.error(error)
            status = 2
        return Done(status, *capsys.readouterr())

    return call


@pytest.fixture
def mockup(tmp_path):
    """Writes a mockup with these temperatures, and returns its folder."""

    def write(*names, folder="sled"):
        chassis = "/redfish/v1/Chassis/1"
        temperatures = [
            {
                "@odata.id": f"{chassis}/Thermal#/Temperatures/{index}",
                "Name": name,
                "ReadingCelsius": 30,
                "UpperThresholdCritical": 50,
                "Status": {"State": "Enabled", "Health": "OK"},
            }
            for index, name in enumerate(names or ("Inlet", "Exhaust"))
        ]
        documents = {
            "/redfish/v1": {"Chassis": {"@odata.id": "/redfish/v1/Chassis"}},
            "/redfish/v1/Chassis": {"Members": [{"@odata.id": chassis}]},
            chassis: {"Thermal": {"@odata.id": f"{chassis}/Thermal"}},
            f"{chassis}/Thermal": {"Temperatures": temperatures},
        }
        for path, document in documents.items():
            (resource := tmp_path / folder / path[1:]).mkdir(parents=True, exist_ok=True)
            (resource / "index.json").write_text(json.dumps({"@odata.id": path, **document}))
        return tmp_path / folder

    return write


@pytest.fixture
def profile(tmp_path):
    """A user's own one-shot monitor, in the folder `tools`."""
    (folder := tmp_path / "tools").mkdir()
    (folder / "check_heat").write_text(MONITOR)
    (folder / "check_heat").chmod(0o755)
    (folder / "check_heat.toml").write_text(PROFILE)
    return "tools/check_heat.toml"
