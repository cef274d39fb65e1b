"""Faults written straight into a copy of the Dell recording, and a server for that copy.

Nothing here uses Faultwright, so it is a second opinion on what the plug-in says of a fault.
"""

import json
import re
import ssl
import subprocess
import threading
from contextlib import contextmanager
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import trustme

CHASSIS = "/redfish/v1/Chassis/System.Embedded.1"
SYSTEM = "/redfish/v1/Systems/System.Embedded.1"
ARRAYS = {
    "fan": (f"{CHASSIS}/Thermal", "Fans", "Reading"),
    "temperature": (f"{CHASSIS}/Thermal", "Temperatures", "ReadingCelsius"),
    "voltage": (f"{CHASSIS}/Power", "Voltages", "ReadingVolts"),
    "power supply": (f"{CHASSIS}/Power", "PowerSupplies", "LastPowerOutputWatts"),
}
PATHS = {
    "memory": f"{SYSTEM}/Memory/[^/]+",
    "processor": f"{SYSTEM}/Processors/[^/]+",
    "storage": f"{SYSTEM}/Storage/[^/]+",
    "drive": f"{SYSTEM}/Storage/[^/]+/Drives/[^/]+",
    "chassis": "/redfish/v1/Chassis/[^/]+",
}
SUMMARIES = {"memory": "MemorySummary", "processor": "ProcessorSummary"}


def read_recording(folder):
    files = folder.rglob("index.json")
    return {f"/{file.parent.relative_to(folder)}": json.loads(file.read_bytes()) for file in files}


def with_fault(recording, fault, kind, name):
    """The faulted copy, and the words by which the plug-in would name the part."""
    tree = deepcopy(recording)
    if kind == "storage controller":
        listed = (each for document in tree.values() for each in document.get("StorageControllers", ()))
        [part], reading, words = [each for each in listed if each["Name"] == name], "Reading", name
    elif kind in ARRAYS:
        path, key, reading = ARRAYS[kind]
        [part] = [each for each in tree[path][key] if each["Name"] == name]
        words = f"Power supply {int(part['MemberId']) + 1} " if kind == "power supply" else name
    else:
        fitting = (
            each for path, each in tree.items() if re.fullmatch(PATHS.get(kind, ".*/Sensors/.*"), path)
        )
        [part], reading = [each for each in fitting if name in (each.get("Name"), each.get("Id"))], "Reading"
        words = {"processor": part["Id"], "drive": f"Physical Drive {part['Name']}"}.get(kind, part["Name"])
    if fault in ("set", "trip"):
        high = part.get("UpperThresholdCritical") or part.get("Thresholds", {}).get("UpperCritical", {}).get(
            "Reading"
        )
        part[reading] = part["LowerThresholdCritical"] // 2 if high is None else high + 10
    if fault in ("health", "trip"):
        part["Status"]["Health"] = "Critical"
        if kind in SUMMARIES:
            tree[SYSTEM][SUMMARIES[kind]]["Status"].update(Health="Critical", HealthRollup="Critical")
    if kind == "fan" and fault in ("health", "trip", "absent"):
        tree[f"{CHASSIS}/Thermal"]["Redundancy"][0]["Status"]["Health"] = "Warning"
    if fault == "absent":
        part.update({"Status": {"State": "Absent", "Health": None}, reading: None})
    if fault == "disable":
        part.update({"Status": {**part["Status"], "State": "Disabled"}, reading: None})
    if fault == "remove":
        tree.pop(part["@odata.id"], None)
        _unlist(tree, part["@odata.id"])
    return tree, words


def _unlist(node, address):
    if isinstance(node, list):
        node[:] = [each for each in node if not (isinstance(each, dict) and each.get("@odata.id") == address)]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _unlist(child, address)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = unquote(self.path).partition("?")
        tree = self.server.tree
        document = tree.get(re.sub("/+", "/", path).rstrip("/"))
        if document and "$expand" in query and "Members" in document:
            document = {
                **document,
                "Members": [tree.get(each["@odata.id"], each) for each in document["Members"]],
            }
        self.send_response(200 if document else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document or {"error": {"message": "not found"}}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def asking():
    """Gives a function that serves a tree on loopback, and runs a plug-in on it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def ask(program, tree, flags):
            server.tree = tree
            command = [program, "-H", f"127.0.0.1:{server.server_port}", "--nosession", *flags]
            return subprocess.run(command, capture_output=True, text=True, timeout=120)

        try:
            yield ask
        finally:
            server.shutdown()
