"""An exporter of the `memory` tier's snapshot: `toy_exporter.py HOST PORT SNAPSHOT [HABIT]`.

Its habits are those of real ones: `sticky` never forgets a series, `counting` counts every low value
that it has ever seen, `nameless` has its own names for parts, and `fragile` crashes at a missing value.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

host, port, snapshot, *habits = sys.argv[1:]
values, low = {}, {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = Path(unquote(self.path.partition("target=")[2]) or snapshot)
        now = {name: each["value"] for name, each in json.loads(file.read_text())["entities"].items()}
        if "fragile" in habits and None in now.values():
            os._exit(2)
        if "sticky" not in habits:
            values.clear()
        values.update({name: value for name, value in now.items() if value is not None})
        low.update({name: 1 for name, value in values.items() if value < 1})
        prefix = "slot-" * ("nameless" in habits)
        lines = [f'level{{part="{prefix}{name}"}} {value}\n' for name, value in values.items()]
        lines += [f"low_total {len(low)}\n"] * ("counting" in habits)
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(lines).encode())


Path("pid").write_text(str(os.getpid()))
HTTPServer((host, int(port)), Handler).serve_forever()
