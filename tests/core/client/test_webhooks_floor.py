"""`verify_webhook` works with the oldest `standardwebhooks` that an installation may have."""

import os
import subprocess
import sys
import tomllib

import pytest

from support.processes import ROOT, WEBHOOK_SECRET
from support.tools import tool

_RECEIVER = """
import json, sys
from datetime import UTC, datetime
import standardwebhooks
from faultwright.client import BadSignature, verify_webhook

folder, secret = sys.argv[1:]
assert standardwebhooks.__file__.startswith(folder)
at = datetime.now(UTC)
body = json.dumps({"type": "test", "timestamp": at.isoformat()})
signature = standardwebhooks.Webhook(secret).sign("m", at, body)
headers = {"webhook-id": "m", "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}
print(verify_webhook(body.encode(), headers, secret).type)
try:
    verify_webhook(body.encode() + b" ", headers, secret)
except BadSignature:
    print("refused")
"""


@pytest.mark.needs_server
def test_a_webhook_is_verified_with_the_lowest_version_that_is_allowed(tmp_path):
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [requirement] = [each for each in required if each.startswith("standardwebhooks")]
    flags = ["--quiet", "--no-deps", "--resolution=lowest", "--python", sys.executable, "--target", tmp_path]
    subprocess.run([tool("uv"), "pip", "install", *flags, requirement], cwd=tmp_path, check=True)
    done = subprocess.run(
        [sys.executable, "-c", _RECEIVER, tmp_path, WEBHOOK_SECRET],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["test", "refused"], done.stderr
