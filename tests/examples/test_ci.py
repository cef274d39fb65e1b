"""The CI examples' own commands, on a scenario that does not pass."""

import shlex
from xml.etree import ElementTree

from ruamel.yaml import YAML

from support.processes import ROOT


def test_both_publish_the_report_that_their_command_writes_even_when_it_fails(faultwright, tmp_path):
    github, gitlab = (
        YAML().load(ROOT / "examples/ci" / name) for name in ("github-actions.yml", "gitlab-ci.yml")
    )
    *_, running, publishing = github["jobs"]["scenarios"]["steps"]
    job = gitlab["scenarios"]
    assert (publishing["if"], job["artifacts"]["when"]) == ("always()", "always")
    assert running["run"] == job["script"][-1]
    report = job["artifacts"]["reports"]["junit"]
    assert report in publishing["with"]["path"].split()

    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/broken.yaml").write_text("format: nonsense\n")
    assert faultwright(*shlex.split(running["run"])[1:], cwd=tmp_path).returncode == 2
    assert len(ElementTree.parse(tmp_path / report).findall(".//error")) == 1
