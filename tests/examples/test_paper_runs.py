"""A vertical that has never seen a BMC, through the whole engine."""

import pytest

from support.processes import ROOT, documents

PAPER = ROOT / "examples/paper"


@pytest.mark.needs_server
def test_the_scenarios_pass_with_the_plugin_option_and_no_other_vertical(faultwright):
    done = faultwright("--no-entry-points", "--plugin", "vertical.py", "run", "--json", ".", cwd=PAPER)
    assert [run["outcome"] for run in documents(done.out)] == ["passed", "passed"], done.err
    assert done.returncode == 0


@pytest.mark.needs_server
def test_the_variable_loads_it_too_and_a_wrong_expectation_exits_1(faultwright, tmp_path):
    text = (PAPER / "misquoted.yaml").read_text().replace("text: does not say", "text: never cited")
    (tmp_path / "wrong.yaml").write_text(text.replace("bibliography.json", str(PAPER / "bibliography.json")))
    done = faultwright("run", tmp_path / "wrong.yaml", env={"FAULTWRIGHT_PLUGINS": PAPER / "vertical.py"})
    assert done.returncode == 1, done.out + done.err
    assert "expected  a finding saying 'never cited' on tide-tables" in done.out


def test_without_the_plugin_nothing_is_proved(faultwright):
    done = faultwright("run", PAPER / "misquoted.yaml")
    assert done.returncode == 2
    assert "in the loaded verticals" in done.out
