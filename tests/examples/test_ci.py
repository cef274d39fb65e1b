"""The CI examples' own commands, on a scenario that does not pass."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML

from support.processes import COMMAND, ROOT

EXAMPLES = ROOT / "examples/ci"


@pytest.fixture
def shell(faultwright, tmp_path):
    """Runs a job's command in a workspace whose one scenario is broken, and returns its exit code."""
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/broken.yaml").write_text("format: nonsense\n")
    path = f"{Path(COMMAND).parent}:{faultwright.env['PATH']}"

    def run(command, **variables):
        env = {**faultwright.env, "PATH": path, **variables}
        return subprocess.run(["sh", "-xec", command], cwd=tmp_path, env=env).returncode

    return run


def errors_in(report):
    return len(ElementTree.parse(report).findall(".//error"))


def test_github_and_gitlab_publish_what_their_command_writes_even_when_it_fails(shell, tmp_path):
    github, gitlab = (YAML().load(EXAMPLES / name) for name in ("github-actions.yml", "gitlab-ci.yml"))
    *_, running, publishing = github["jobs"]["scenarios"]["steps"]
    job = gitlab["scenarios"]
    assert (publishing["if"], job["artifacts"]["when"]) == ("always()", "always")
    assert running["run"].partition(" --markdown")[0] == job["script"][-1]
    report = job["artifacts"]["reports"]["junit"]
    assert report in publishing["with"]["path"].split()

    summary = tmp_path / "step summary"
    assert shell(running["run"], GITHUB_STEP_SUMMARY=str(summary)) == 2
    assert errors_in(tmp_path / report) == 1
    assert "broken" in summary.read_text()


def test_jenkins_publishes_only_this_builds_report_and_lets_the_shell_expand_variables(shell, tmp_path):
    code = re.sub(r"(?m)^\s*//.*", "", (EXAMPLES / "Jenkinsfile").read_text())
    assert '"' not in re.sub(r"'[^'\\\n]*'", "", code), "Groovy would expand what is in double quotes"
    cleaning, _, _, running = re.findall(r"(?:\bsh|script:) '(.*)'", code)
    always = code.partition("always {")[2]
    report = tmp_path / re.search(r"junit\('(.*)'\)", always)[1]
    page = tmp_path / re.search(r"artifacts: '([^,]*)", always)[1]

    report.write_text("<testsuite/>")
    assert (shell(cleaning), report.exists()) == (0, False)
    (tmp_path / ".faultwright").symlink_to(Path(COMMAND).parents[1])
    assert shell(running, BUILD_TAG="jenkins-fans $(exit 1)-7") == 2
    assert errors_in(report) == 1
    assert "jenkins-fans $(exit 1)-7" in page.read_text()
