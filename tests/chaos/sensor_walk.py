"""Captures a BMC's sensors that have no reading: `python -I -S sensor_walk.py FOLDER URL OUT`."""

import json
import runpy
import sys
from http.client import HTTPConnection
from pathlib import Path

folder, url, out = sys.argv[1:]


def get(path):
    connection = HTTPConnection(url.removeprefix("http://").rstrip("/"), timeout=30)
    connection.request("GET", path)
    return json.load(connection.getresponse())


runpy.run_path(str(Path(__file__).parents[1] / "support/device.py"))["trap"](
    f"{folder}/../traps", "in-capture"
)
sensors = [get(each["@odata.id"]) for each in get("/redfish/v1/Chassis/1/Sensors")["Members"]]
Path(out).write_text(
    "\n".join([folder, *sorted(each["Name"] for each in sensors if each["Reading"] is None)])
)
