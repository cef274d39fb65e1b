"""Results that are larger than Temporal's payload limit."""

import json

import pytest

from support.roll_call import PLUGIN, expecting, scenario

pytestmark = pytest.mark.needs_server


def test_a_remote_worker_reports_megabytes_of_mismatches_in_full(faultwright, tmp_path):
    service = faultwright.up("--no-worker", plugins=[PLUGIN])
    faultwright.worker(service, plugins=[PLUGIN], env={"FAULTWRIGHT_HOME": tmp_path / "host"})
    names = [f"{number:01000}" for number in range(800)]
    phase = expecting({"remove": "a"}, exit=1, findings={"not_names": names}, phase={"note": "🌡" * 200})
    files = {"roll.json": json.dumps({"declared": ["a", *names]})}
    ended = service.finished(service.submit(scenario(phase).replace(r"\ud83c\udf21", "🌡"), files))
    mismatches = ended["phases"][0]["mismatches"]
    assert (ended["outcome"], ended["cleanup"]["state"], len(mismatches)) == ("failed", "restored", 800)
    events = service.http.get(f"/v1/runs/{ended['id']}/events").content
    assert len(events) > 2 << 20
