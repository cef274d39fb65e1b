import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.processes import Faultwright
from support.webhooks import Receiver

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


@pytest.fixture
def faultwright(tmp_path):
    """Runs the real command, with a state folder and a lock folder of its own."""
    with Faultwright(tmp_path / "faultwright") as command:
        yield command


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _no_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test. {report.longrepr[2]}"
    return report
