"""BMCs on loopback: one that a test steers and that keeps its own log, and those of sushy-tools."""

import json
import secrets
import socket
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from faultwright.vertical import Context
from support.processes import Process, wait_for
from support.servers import check_marked

ROOT = "/redfish/v1"
CHASSIS = f"{ROOT}/Chassis/1"
SENSORS = f"{CHASSIS}/Sensors"
SYSTEM, MANAGER = f"{ROOT}/Systems/host", f"{ROOT}/Managers/bmc"
SESSIONS = f"{ROOT}/SessionService/Sessions"
USERNAME, PASSWORD = "qa", "pä55:never-shown"
NAMES = ("INLET", "FAN0", "P12V")
HANG_UP = object()


def board(names=NAMES):
    """The referee's config, as text."""
    return json.dumps({"Name": "Sled", "Exposes": [{"Name": name, "Type": "TMP75"} for name in names]})


def link(path):
    return {"@odata.id": path}


def collection(paths):
    return {"Members": [link(path) for path in paths], "Members@odata.count": len(paths)}


class Bmc(ThreadingHTTPServer):
    """`auth` is None, `basic` or `login`. It allows four logins at once.

    `replies` overrides a path with a document or `(status, body, headers)`. `on_request(method, path)` runs
    once a request is let in, and `on_login()` before a login: each may return a reply. `on_reset(type)` may
    return a status or a whole reply. Each of them may give `HANG_UP`. `refusals` counts wrong passwords.
    """

    protocol_version = "HTTP/1.0"
    request_queue_size = 128

    def __init__(self, auth=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.auth, self.down, self.replies = auth, False, {}
        self.readings = dict.fromkeys(NAMES, 20.0)
        self.requests, self.resets, self.logins, self.tokens, self.lockouts = [], [], {}, [], 0
        self.password, self.refusals, self.denial, self.connections = PASSWORD, 0, 401, set()
        self.on_request = self.on_reset = self.on_login = lambda *_: None
        self.system = _resettable(
            SYSTEM, "ComputerSystem", "On", "ForceOff", "ForceRestart", "GracefulRestart"
        )
        self.system["PowerState"] = "On"
        self.manager = {**_resettable(MANAGER, "Manager", "ForceRestart"), "FirmwareVersion": "2.14"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def access(self):
        credentials = {"username": USERNAME, "password_env": "SLED_PASSWORD"} if self.auth else {}
        return {"target": self.url, **credentials}

    def inventory(self, folder, more=""):
        keys = "".join(f'{key} = "{value}"\n' for key, value in self.access().items())
        (folder / "lab.toml").write_text(f'[rigs.sled]\ntiers = ["testbed", "proxy"]\n{keys}{more}')
        return folder / "lab.toml"

    def documents(self):
        sensors = {
            f"{SENSORS}/{name}": {"Name": name, "Reading": reading, "Status": {"State": "Enabled"}}
            for name, reading in list(self.readings.items())
        }
        return {
            ROOT: {"Links": {"Sessions": link(SESSIONS)}},
            f"{ROOT}/Chassis": collection([CHASSIS]),
            f"{ROOT}/Systems": collection([SYSTEM]),
            f"{ROOT}/Managers": collection([MANAGER]),
            CHASSIS: {"Sensors": link(SENSORS)},
            SENSORS: collection(sensors),
            SYSTEM: self.system,
            MANAGER: self.manager,
            **sensors,
        }

    def found_at(self, path):
        return self.documents().get(path)

    def answer(self, method, target, headers, body):
        path = target.rstrip("/")
        self.requests.append((method, path))
        if self.down:
            return HANG_UP
        if (method, path) == ("POST", SESSIONS):
            return self.on_login() or self._log_in(json.loads(body))
        if path != ROOT and not self._admits(headers):
            return self.denial, {"error": {"message": "Who are you?"}}, {}
        if (instead := self.on_request(method, path)) is HANG_UP or isinstance(instead, tuple):
            return instead
        if method == "DELETE":
            return (204 if self.logins.pop(path, None) else 404), b"", {}
        if method == "POST":
            self.resets.append(json.loads(body).get("ResetType"))
            status = self.on_reset(self.resets[-1])
            return status if status is HANG_UP or isinstance(status, tuple) else (status or 204, b"", {})
        found = self.replies.get(path) or self.found_at(path) or (404, b"Not here", {})
        return (200, {**link(path), **found}, {}) if isinstance(found, dict) else found

    def _admits(self, headers):
        if self.auth == "basic":
            right = f"Basic {b64encode(f'{USERNAME}:{self.password}'.encode()).decode()}"
            self.refusals += headers["Authorization"] not in (None, right)
            return headers["Authorization"] == right
        self.refusals += self.password != PASSWORD and "Authorization" in headers
        return self.auth is None or headers["X-Auth-Token"] in list(self.logins.values())

    def _log_in(self, given):
        if given != {"UserName": USERNAME, "Password": self.password}:
            self.refusals += 1
            return 401, {}, {}
        if len(self.logins) >= 4:
            self.lockouts += 1
            return 503, {"error": {"message": "Too many sessions"}}, {}
        path, token = f"{SESSIONS}/{len(self.tokens)}", secrets.token_hex(12)
        self.logins[path] = token
        self.tokens.append(token)
        body, headers = self.describe_login(path)
        return 201, body, {"X-Auth-Token": token, **headers}

    def describe_login(self, path):
        return link(path), {"Location": f"https://bmc.invalid{path}"}


def _resettable(path, kind, *types):
    action = {"target": f"{path}/Actions/{kind}.Reset", "ResetType@Redfish.AllowableValues": list(types)}
    return {"Actions": {f"#{kind}.Reset": action}}


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        self.protocol_version = self.server.protocol_version
        self.server.connections.add(self)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (answer := self.server.answer(self.command, self.path, self.headers, body)) is HANG_UP:
            return
        status, content, headers = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(OSError):
            self.send_response_only(status)
            usual = {"Date": self.date_time_string(), "Content-Length": len(content)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_DELETE = do_PATCH = do_GET

    def log_message(self, *_):
        """`requests` is the log."""


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def sushy(program, folder, *arguments):
    """Yields the process, which has a `url`."""
    check_marked(program)
    port = free_port()
    command = [Path(sys.executable).with_name(program), "-i", "127.0.0.1", "-p", str(port), *arguments]
    process = Process(command, folder / program, env={"TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"})

    def listening():
        assert process.poll() is None, process.err
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening, program)
        process.url = f"http://127.0.0.1:{port}"
        yield process
    finally:
        process.sigkill()


@contextmanager
def opener(tier, folder):
    """Yields a function that opens sessions of a tier, all of which are closed at the end."""
    sessions = []

    def open_session(setup, notes=None):
        context = Context(folder, notes={} if notes is None else notes)
        sessions.append(tier.session(tier.setup.model_validate(setup), context))
        return sessions[-1]

    try:
        yield open_session
    finally:
        for session in sessions:
            session.close()
