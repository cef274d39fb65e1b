"""The shipped profile of a plug-in that was not written for Faultwright."""

from dataclasses import replace

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright_bmc import vertical
from support.pages import example
from support.processes import ROOT, documents
from support.programs import CHECK_HTTP, require
from support.walker import Walk, open_host

OUTAGE = (ROOT / "examples/check_http/outage.yaml").read_text()


@pytest.fixture
def host(tmp_path):
    with open_host(tmp_path, "faultwright_bmc") as opened:
        yield opened


@pytest.mark.needs_server
def test_the_documented_command_grades_the_real_check_http(faultwright):
    require(CHECK_HTTP)
    done = faultwright(*example("reference/referees.md", "sh", "outage").split()[1:], "--json", cwd=ROOT)
    assert done.returncode == 0, done.out + done.err
    [run] = documents(done.out)
    assert "monitoring-plugins" in run["provenance"]["referee_version"]
    assert run["gate"]["state"] == "passed"
    [finding] = run["phases"][1]["judgements"][0]["findings"]
    assert finding["text"].startswith("HTTP CRITICAL: HTTP/1.") and " 503 " in finding["text"]


def test_a_wrong_expectation_fails(host):
    require(CHECK_HTTP)
    wrong = OUTAGE.replace("gate: true", "").replace("kind: WARNING", "kind: CRITICAL")
    run = Walk.of(host, wrong, {}).finish()
    assert [phase.outcome for phase in run.phases] == ["passed"] * 3 + ["failed", "passed"], run.reason
    assert run.outcome == "failed"


def test_without_check_http_nothing_is_proved(host):
    absent = replace(host.catalog.referee("check_http"), executable="no-such-plug-in", other_executables=())
    catalog = Catalog.of(replace(vertical, referees=[absent], default_referee=None))
    run = Walk.of(replace(host, catalog=catalog), OUTAGE, {}).finish()
    assert run.outcome == "incomplete"
    assert "apt-get install monitoring-plugins-basic" in run.reason
