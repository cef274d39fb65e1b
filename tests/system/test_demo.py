import pytest

pytestmark = pytest.mark.needs_server


def test_the_demo_kills_its_worker_and_the_device_counts_one_injection(faultwright):
    demo = faultwright("demo")
    said = demo.out + demo.err
    assert demo.returncode == 0, said
    assert "Killed the worker" in said
    assert "signature verified: passed" in said
    assert "Injections by the device's own count: 1" in said
