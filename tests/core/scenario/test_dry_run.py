from pathlib import Path

import pytest

from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import inspect
from faultwright.syntax.encoding import ScenarioError
from faultwright.vertical import Context

CONFORMANCE = Path(__file__).parents[2] / "conformance/scenarios"


def test_fault_on_what_an_earlier_phase_removed_is_refused(write, refusal):
    path = write("action: {remove: spare}\n  - action: {disable: spare}")
    assert refusal(path).problem.startswith("phase 3: no entity named 'spare'")


def test_undone_fault_can_be_injected_again(write, read):
    path = write(
        "action: {remove: spare}\n  - action: {undo: last}\n  - action: {remove: spare}", native=True
    )
    assert len(read(path).phases) == 4


@pytest.mark.parametrize("name", ["spare", "ROTOR_A", "(walk)"], ids=["substrate", "config", "referee"])
def test_expectation_may_use_a_name_that_one_side_knows(write, read, name):
    plan = read(write(f"expect: {{audit: {{not_names: [{name}]}}}}"))
    assert plan.phases[1].expect.referee.findings.not_names == (name,)


def test_rehearsal_writes_no_state_file(write, read, tmp_path):
    read(write("action: {remove: spare}", {"{entities:": f"{{state_file: '{tmp_path}/state', entities:"}))
    assert not (tmp_path / "state").exists()


def test_inspection_checks_faults_and_names_and_changes_nothing(write, catalog, tmp_path):
    plan = OnDisk(write("{action: {remove: spare}, expect: {audit: {names: [nobody]}}}")).plan(catalog)
    session, checked = plan.tier.session(plan.setup, Context(tmp_path)), []
    with pytest.raises(ScenarioError, match="phase 2: no entity named 'nobody'"):
        inspect(plan, session, lambda fault, undone: checked.append(fault))
    assert checked == [*plan.phases[1].actions]
    assert session.observe("spare").presence == "reading"


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("stop-broken-config", "truncated.json"),
        ("stop-setup-field", "Did you mean 'reading'?"),
        ("trap-fail-unserved", "/redfish/v1/Chassis/1/Thermal"),
        ("trap-shape-typo", "Did you mean 'legacy'?"),
        ("trap-unjudged-not-names", "truncated.json"),
    ],
)
def test_what_only_the_vertical_can_tell_is_refused_before_the_run(refusal, file, cause):
    assert cause in refusal(CONFORMANCE / f"{file}.yaml").problem
