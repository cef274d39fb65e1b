"""qa-orchestrator's own scenarios, as it ships them."""

import shutil

import pytest

from support.peer import peer_sdist  # noqa: F401 (a fixture)
from support.processes import documents

pytestmark = pytest.mark.xdist_group("peer")

MADE_WRONG = {
    "sensor-removed.yaml": (
        " names: [Outlet]\n        not_names: [Inlet]",
        " not_names: [Outlet]",
        "findings.not_names",
    ),
    "partial-walk.yaml": ("audit: {exit: 0}", "audit: {exit: 1}", "exit"),
    "stuck-at.yaml": (" names: [Inlet]\n        not_names: [Outlet]", " names: [Outlet]", "findings.names"),
}


@pytest.fixture
def bundled(peer_sdist):  # noqa: F811
    return peer_sdist / "src/qa_orchestrator/verticals/bmc_scenarios"


def test_its_three_scenarios_pass_unchanged(faultwright, bundled):
    done = faultwright("run", "--json", bundled)
    assert [run["outcome"] for run in documents(done.out)] == ["passed"] * 3, done.err
    assert done.returncode == 0


def test_each_fails_with_one_expectation_made_wrong(faultwright, bundled, tmp_path):
    folder = shutil.copytree(bundled, tmp_path / "wrong")
    for file, (right, wrong, _) in MADE_WRONG.items():
        text = (folder / file).read_text(encoding="utf-8")
        assert text.count(right) == 1
        (folder / file).write_text(text.replace(right, wrong), encoding="utf-8")
    done = faultwright("run", "--json", folder)
    runs = documents(done.out)
    mismatches = [[each["what"] for phase in run["phases"] for each in phase["mismatches"]] for run in runs]
    assert sorted(mismatches) == sorted([what] for _, _, what in MADE_WRONG.values()), done.err
    assert [run["exit_code"] for run in runs] == [1, 1, 1]
    assert done.returncode == 1
