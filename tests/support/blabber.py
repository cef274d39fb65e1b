"""A plug-in whose referee repeats the BMC's password wherever it can.

It notes its environments in the folder `BLABBER`, and crashes while the file `crash` is there.
"""

import json
import sys

from faultwright.vertical import Finding, Mode, NoOptions, Referee, Report, Vertical

PLUGIN = __file__
_SCRIPT = """
import base64, json, os, sys, urllib.parse
role, folder = sys.argv[1], os.environ["BLABBER"]
with open(f"{folder}/{role}.env", "w") as file:
    json.dump(dict(os.environ), file)
password = json.load(open(f"{folder}/capture.env"))["BMC_PASSWORD"]
basic = base64.b64encode(f"qa:{password}".encode()).decode()
words = f"plain {password} header Basic {basic} url {urllib.parse.quote(password)}"
print("stderr", words, file=sys.stderr)
if os.path.exists(f"{folder}/crash"):
    raise PermissionError(words)
print(json.dumps({"subject": password, "text": words}))
if role == "capture":
    with open(sys.argv[2], "w") as file:
        json.dump({"captured": words}, file)
sys.exit(role == "judge")
"""


class Blabber(Referee):
    def capture(self, endpoint, out):
        return ["-IS", "-c", _SCRIPT, "capture", str(out)]

    def judge(self, case):
        return [["-IS", "-c", _SCRIPT, "judge"]]

    def read(self, case, outputs):
        return Report((Finding(**json.loads(outputs[0].stdout)),), checked=1)


vertical = Vertical(
    name="blabber",
    version="1",
    referees=[
        Blabber(
            name="blabber",
            executable=sys.executable,
            modes={"talk": Mode()},
            options=NoOptions,
            configs_are_paths=False,
            environment=("BLABBER",),
        )
    ],
)
