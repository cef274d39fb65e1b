import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from support import scripted
from support.walker import Walk, open_host

GATED = scripted.scenario(gate={"fault": {"remove": "fan"}}, phases=[{"expect": {"referee": {"exit": 0}}}])


def flagging(*subjects, exit_code=1):
    return {"exit": exit_code, "findings": [(each, False) for each in subjects]}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with open_host(tmp_path_factory.mktemp("host"), scripted.PLUGIN) as opened:
        yield opened


@pytest.mark.parametrize(
    "files",
    [
        scripted.files(flagging("fan")),
        scripted.files(flagging("FAN", "pump")),
        scripted.files(flagging("rotor"), paired={"fan": ["rotor"]}),
    ],
    ids=["by name", "by another spelling", "by its paired subject"],
)
def test_an_anchor_is_named_as_in_any_phase_and_leaves_no_trace_in_the_run(host, files):
    run = Walk.of(host, GATED, files).finish()
    assert (run.outcome, run.gate.state) == ("passed", "passed"), run.reason
    assert (run.injections, [len(each.captures) for each in run.phases]) == ([], [1])


@pytest.mark.parametrize(
    ("files", "anchor", "cause"),
    [
        (scripted.files(flagging("fan", "pump"), flagging("pump")), "clean", "it did not stay silent"),
        (scripted.files(flagging("fan"), {"exit": 2}), "clean", "could not complete"),
        (scripted.files({"exit": 0}), "faulty", "it did not fire"),
        (scripted.files(flagging("pump")), "faulty", "a finding on fan"),
        (scripted.files(flagging("fan", exit_code=0)), "faulty", "exit: expected 1"),
        (scripted.files(flagging("fan", exit_code=2)), "faulty", "could not complete"),
    ],
)
def test_a_referee_that_fails_an_anchor_ends_the_run_before_it_is_opened(host, files, anchor, cause):
    walk = Walk.of(host, GATED, files)
    run = walk.finish()
    assert (run.outcome, run.gate.state, run.gate.anchor) == ("incomplete", "failed", anchor)
    assert cause in run.reason and not walk.journal.exists()


@pytest.mark.parametrize("verdict", [flagging("fan"), {"exit": 0}], ids=["passed", "failed"])
def test_the_anchors_captures_and_reports_are_kept_as_evidence(host, verdict):
    evidence = Walk.of(host, GATED, scripted.files(verdict)).finish().evidence
    kept = {name: digest for name, digest in evidence.items() if name.startswith("gate/")}
    assert sorted(kept) == [
        "gate/anchor-clean/capture_001.json",
        "gate/anchor-clean/report.json",
        "gate/anchor-faulty/capture_002.json",
        "gate/anchor-faulty/report.json",
    ]
    report = json.loads(host.evidence.get(kept["gate/anchor-faulty/report.json"]))
    assert report["exit_code"] == verdict["exit"]


def test_a_remote_host_sends_a_failed_gates_evidence_though_it_has_no_journal(host):
    uploaded = []
    service = SimpleNamespace(missing=list, upload=uploaded.append)
    remote = replace(host, shares_evidence=False, service=service)
    evidence = Walk.of(remote, GATED, scripted.files({"exit": 0})).finish().evidence
    assert host.evidence.get(evidence["gate/anchor-faulty/report.json"]) in uploaded
