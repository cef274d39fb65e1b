import gc
import os
import signal
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import servers
from support.processes import Faultwright
from support.webhooks import Receiver

# The suite imports many large libraries, whose objects the default would scan again and again.
gc.set_threshold(50_000)

# A shell's background job ignores Ctrl-C, and so would every command that a test starts and interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    max_examples=50,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of third-party boards, dumps and conformance scenarios."""
    if not (folder := os.environ.get("FAULTWRIGHT_TEST_DATA")):
        pytest.skip("FAULTWRIGHT_TEST_DATA does not name the folder of third-party test data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def needs_server():
    """A fixture that starts a server asks for this one. That gives its tests the marker of the same name."""


@pytest.fixture(scope="session")
def check_redfish():
    """The path of each release. Its tests get the marker `needs_check_redfish`."""
    variables = {"1.9.0": "CHECK_REDFISH_1_9", "2.0.0": "CHECK_REDFISH_2_0"}
    if not all(map(os.environ.get, variables.values())):
        pytest.skip(f"{' and '.join(variables.values())} do not name the releases of check_redfish.py")
    return {release: Path(os.environ[name]).absolute() for release, name in variables.items()}


@pytest.fixture
def faultwright(tmp_path):
    """Runs the real command, with a state folder and a lock folder of its own."""
    with Faultwright(tmp_path / "faultwright") as command:
        yield command


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_server: starts a server or downloads; not in `make quick`")
    config.addinivalue_line("markers", "needs_check_redfish: runs the real plug-in; not in `make test`")


def pytest_itemcollected(item):
    if "needs_server" in item.fixturenames:
        item.add_marker("needs_server")
    if "check_redfish" in item.fixturenames:
        item.add_marker("needs_check_redfish")


def pytest_collection_modifyitems(items):
    """The long tests go first, so that the short ones keep every process busy to the end."""
    items.sort(key=lambda item: not item.get_closest_marker("needs_server"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with nullcontext() if item.get_closest_marker("needs_server") else servers.refusing_servers():
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _no_skip_in_ci(servers.fail_if_refused((yield)))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test. {report.longrepr[2]}"
    return report
