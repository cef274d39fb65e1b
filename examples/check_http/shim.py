#!/usr/bin/env python3
"""Gives check_http a referee's exit codes and a JSON report. Every verdict is check_http's own.

shim.py probe URL PAGE...       print what check_http says of each page
shim.py judge CAPTURE LIST...   report on the pages that the lists name, one a line
shim.py version
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

CHECK_HTTP = os.environ.get("CHECK_HTTP", "/usr/lib/nagios/plugins/check_http")
STATES = {0: "OK", 1: "WARNING", 2: "CRITICAL"}


def check_http(*arguments: str) -> dict[str, str]:
    done = subprocess.run([CHECK_HTTP, *arguments], capture_output=True, text=True, errors="replace")
    # What follows the bar is performance data.
    return {"state": STATES.get(done.returncode, "UNKNOWN"), "output": done.stdout.partition("|")[0].strip()}


def probe(address: str, *pages: str) -> int:
    url = urlsplit(address)
    secure = url.scheme == "https"
    server = ["-H", url.hostname or "", "-p", str(url.port or (443 if secure else 80)), *(["-S"] * secure)]
    print(json.dumps({page: check_http(*server, "-u", page) for page in pages}))
    return 0


def judge(capture: str, *lists: str) -> int:
    said = json.loads(Path(capture).read_text(encoding="utf-8"))
    pages = [page for each in lists for page in Path(each).read_text(encoding="utf-8-sig").split()]
    results = [{"page": page, **said[page]} for page in pages if page in said]
    problems = [each for each in results if each["state"] != "OK"]
    unchecked = [{"page": page, "why": "not probed"} for page in pages if page not in said]
    print(json.dumps({"problems": problems, "unchecked": unchecked, "checked": len(results)}))
    if any(each["state"] == "UNKNOWN" for each in problems):
        return 2
    return 1 if problems else 0


def main(command: str = "", *arguments: str) -> int:
    try:
        if command == "probe":
            return probe(*arguments)
        if command == "judge":
            return judge(*arguments)
        if command == "version":
            print(check_http("--version")["output"])
            return 0
        print(__doc__, file=sys.stderr)
    except OSError as error:
        hint = ". Install monitoring-plugins-basic, or set CHECK_HTTP" if error.filename == CHECK_HTTP else ""
        print(f"{error}{hint}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
