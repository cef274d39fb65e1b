"""Keeps servers and downloads out of the tests that `make quick` runs.

A test needs a server if it starts Temporal, PostgreSQL, a browser or any other third-party server, or if it
downloads a package. Such a test has the marker `needs_server`. A fixture gives its tests the marker by asking
for the fixture of that name. Every other test runs inside `refusing_servers`, and fails if it tries.
"""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

_LOG = "REFUSED_SERVERS_LOG"
_ADVICE = (
    "This test needs {}, so `make quick` must leave it out. Mark it with @pytest.mark.needs_server or, "
    "if a fixture has the need, add the fixture `needs_server` to that fixture's arguments."
)


@contextmanager
def refusing_servers():
    """The refusal is in the environment, so it reaches the commands that a test starts."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv(_LOG, f"{folder}/refused")
        patch.setenv("FAULTWRIGHT_TEMPORAL_BIN", str(Path(__file__).with_name("refuse_temporal.sh")))
        patch.setenv("CONDA_CHANNEL_ALIAS", f"file://{folder}/a-download-needs-the-marker-needs_server")
        yield


def check_marked(need):
    """Call it before starting a server or a download. `need` names it, as in "PostgreSQL"."""
    if _LOG in os.environ:
        pytest.fail(_ADVICE.format(need), pytrace=False)


def fail_if_refused(report):
    """A command that was refused Temporal exits 2, and a test that expects exit 2 would pass."""
    if (log := os.environ.get(_LOG)) and Path(log).exists():
        Path(log).unlink()
        report.outcome, report.longrepr = "failed", _ADVICE.format("Temporal")
    return report
