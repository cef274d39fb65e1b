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
    "power": (f"{CHASSIS}/Power", "PowerControl", "PowerConsumedWatts"),
}
PATHS = {
    "memory": f"{SYSTEM}/Memory/[^/]+",
    "processor": f"{SYSTEM}/Processors/[^/]+",
    "storage": f"{SYSTEM}/Storage/[^/]+",
    "drive": f"{SYSTEM}/Storage/[^/]+/Drives/[^/]+",
    "chassis": "/redfish/v1/Chassis/[^/]+",
    "system": "/redfish/v1/Systems/[^/]+",
    "manager": "/redfish/v1/Managers/[^/]+",
}
SUMMARIES = {"memory": "MemorySummary", "processor": "ProcessorSummary"}


def read_recording(folder):
    files = folder.rglob("index.json")
    return {f"/{file.parent.relative_to(folder)}": json.loads(file.read_bytes()) for file in files}


def _find(tree, kind, name, address):
    """The part's JSON, the key of its reading, and the words by which the plug-in would name it."""
    path, key, reading = ARRAYS.get(kind, (SYSTEM, None, None))
    for part in tree[path].get(key, ()):
        if part["Name"] == name:
            supply = kind == "power supply"
            return part, reading, f"Power supply {int(part['MemberId']) + 1} " if supply else name
    if kind == "trusted module":
        [part] = tree[SYSTEM]["TrustedModules"]
    elif kind == "storage controller":
        listed = (each for document in tree.values() for each in document.get("StorageControllers", ()))
        [part] = [each for each in listed if each["Name"] == name]
    else:
        pattern = re.escape(address) if address else PATHS.get(kind, ".*/Sensors/.*")
        fitting = (each for path, each in tree.items() if re.fullmatch(pattern, path))
        [part] = [each for each in fitting if name in (each.get("Name"), each.get("Id"))]
    if part.get("ProcessorType") == "GPU":
        return part, "Reading", part["Model"]  # 1.9.0 prints nothing else of it, and there is only one.
    return part, "Reading", {"processor": part.get("Id"), "drive": f"Physical Drive {name}"}.get(kind, name)


def with_fault(recording, fault, kind, name, address=None):
    """The faulted copy, and the words by which the plug-in would name the part."""
    tree = deepcopy(recording)
    part, reading, words = _find(tree, kind, name, address)
    if fault in ("set", "trip"):
        upper = (part.get("Thresholds", {}).get(key, {}) for key in ("UpperCritical", "UpperCaution"))
        high = part.get("UpperThresholdCritical") or next(
            filter(None, (each.get("Reading") for each in upper)), None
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
        part.update({"Status": {**part.get("Status", {}), "State": "Disabled"}, reading: None})
    if fault == "remove":
        tree.pop(part.get("@odata.id"), None)
        _unlist(tree, part)
    return tree, words


def _unlist(node, part):
    if isinstance(node, list):
        address = part.get("@odata.id", "none")
        node[:] = [
            each
            for each in node
            if not (each is part or (isinstance(each, dict) and each.get("@odata.id") == address))
        ]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _unlist(child, part)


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
