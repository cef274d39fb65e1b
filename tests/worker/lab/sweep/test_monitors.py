"""One-shot monitors, walked through the lab host's real steps."""

import json

import pytest

from support import scripted, shell_monitor
from support.shell_monitor import referee, scenario
from support.walker import Walk, open_host

NAMES_FANS = 'for n in fan1 fan2; do [ "$(get $n)" = 1.0 ] || { echo "$n failed"; bad=2; }; done; '
FANS = NAMES_FANS + "exit ${bad:-0}"
ROLLUP = '[ "$(get rollup)" = ok ] || { echo "health is bad"; exit 2; }'
CRASH = 'printf "Traceback (most recent call last):\\n  File x\\nKeyError: 1\\n" >&2; exit 1'
SET = {"set": {"to": 99}}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with open_host(tmp_path_factory.mktemp("host"), shell_monitor.PLUGIN, scripted.PLUGIN) as opened:
        yield opened


def walk(host, script, sweep=None, files=None, rejudges=None, **keys):
    keys = keys if "phases" in keys else {"sweep": {"faults": [SET], **(sweep or {})}, **keys}
    return Walk.of(host, scenario(script, **keys), files or {}, rejudges=rejudges)


def results(run):
    return " ".join(f"{case.entity}:{case.why or case.result}" for case in run.scorecard.results)


def after_fault(expected):
    return [{"action": {"remove": "fan1"}, "expect": {"referee": expected}}]


def test_a_monitor_is_blamed_for_the_part_that_it_never_fetched(host):
    run = walk(host, FANS).finish()
    assert (run.outcome, results(run)) == ("failed", "fan1:caught fan2:caught dimm1:never_fetched")
    miss = run.scorecard.results[2]
    assert (miss.kind, miss.detail) == ("dimm", "set dimm1 to 99; the referee never fetched it")
    assert (
        json.loads(host.evidence.get(run.evidence["cases/1/capture_002.json"]))["stdout"] == "fan1 failed\n"
    )


def test_reading_only_the_rollup_is_not_fetching_the_part(host):
    run = walk(host, "get rollup; get fan1", {"entities": "fan?"}).finish()
    assert results(run) == "fan1:silent fan2:never_fetched"


def test_a_removed_entity_is_still_recognised_by_name(host):
    assert results(walk(host, FANS, {"faults": "remove", "entities": "fan1"}).finish()) == "fan1:caught"


def test_an_entity_is_chosen_and_recognised_by_an_alias(host):
    script = '[ "$(get fan1)" = 1.0 ] || { echo "slot-fan1 failed"; exit 1; }'
    assert results(walk(host, script, {"entities": "slot-fan1"}).finish()) == "fan1:caught"


def test_a_rollup_is_noticed_and_is_neither_caught_nor_a_false_alarm(host):
    run = walk(host, ROLLUP, {"entities": "fan1"}).finish()
    card = run.scorecard
    assert (run.outcome, card.noticed, card.caught, card.false_alarms) == ("passed", 1, 0, 0)
    assert run.evidence["cases/1/undone/capture_002.json"] == card.results[0].after_undo.digest
    assert walk(host, ROLLUP, {"entities": "fan1", "minimum": "50%"}).finish().outcome == "failed"


@pytest.mark.parametrize(
    ("once_broken", "cause"),
    [
        ('get fan1; echo "timed out"; exit 2', "was not quiet after the undo"),
        ('echo "login refused"; exit 2', "never fetched what was faulted"),
        ('echo "cannot open fan1"; exit 2', "but the referee never fetched it"),
        (f"get fan1; {CRASH}", "crashed with a Python traceback (exit 1). It said: KeyError: 1"),
        (f"get fan1; echo fan1 failed; {CRASH}", "crashed with a Python traceback"),
        ('get fan1 >/dev/null; echo "no data"; exit 3', "it said UNKNOWN: no data"),
        ("get fan1; exit 7", "no readable report"),
    ],
)
def test_a_monitor_that_breaks_after_the_baseline_gets_no_credit(host, tmp_path, once_broken, cause):
    script = f"if [ -e {tmp_path}/used ]; then {once_broken}; fi; touch {tmp_path}/used"
    run = walk(host, script, {"entities": "fan1"}).finish()
    assert (run.outcome, results(run)) == ("incomplete", "fan1:incomplete")
    assert cause in run.scorecard.results[0].detail


def test_a_worker_that_dies_before_the_undo_still_confirms_what_was_noticed(host):
    arms = {"rollup": {"referee": referee(ROLLUP)}, "blind": {}}
    asked = walk(host, "get fan1", {"entities": "fan1"}, arms=arms, on_mismatch="ask").until()
    assert [each.path for each in asked.context.journal.standing()] == ["case-1/inject"]
    assert not [event for event in asked.events.values() if event.cases]
    run = asked.restart().answer("continue").finish()
    assert results(run) == "fan1:noticed fan1:silent"


@pytest.mark.parametrize(
    ("script", "keys", "outcome", "expected"),
    [
        ('echo "login refused"; exit 2', {}, "incomplete", "fan1:never_fetched"),
        ('echo "login refused"; exit 2', {"baseline": True}, "incomplete", "fan1:never_fetched"),
        (f'echo "old log entry"; {NAMES_FANS} exit 2', {}, "failed", "fan1:caught"),
        (f'echo "old log entry"; {NAMES_FANS} exit 2', {"baseline": True}, "passed", "fan1:caught"),
    ],
)
def test_a_monitor_that_is_never_quiet_is_reported_as_that(host, script, keys, outcome, expected):
    run = walk(host, script, {"entities": "fan1"}, **keys).finish()
    assert (run.outcome, results(run)) == (outcome, expected)
    [noisy] = run.scorecard.never_quiet
    assert (noisy.unknown, noisy.finding_count) == (False, 1)
    assert ("shell is never quiet" in run.reason) == (outcome != "passed")


def test_a_monitor_that_can_never_tell_is_tried_on_one_entity_of_each_kind(host):
    script = 'echo "UNKNOWN: no data"; [ "$(get fan1)" = 1.0 ] || echo "CRITICAL: fan1 failed"; exit 3'
    run = walk(host, script, baseline=True).finish()
    assert (run.outcome, results(run)) == ("incomplete", "fan1:caught dimm1:never_fetched")
    assert run.reason == "shell is never quiet. With no fault, it cannot tell: UNKNOWN: no data"
    assert [each.entity for each in run.scorecard.skipped] == ["fan2"]


def test_each_arm_of_a_monitor_is_run_by_itself_and_one_crash_spoils_no_other(host):
    crashes = f'[ "$(get fan1)" = 1.0 ] || {{ {CRASH}; }}'
    arms = {"old": {"referee": referee(crashes)}, "new": {}, "blind": {"referee": referee("exit 0")}}
    run = walk(host, FANS, {"entities": "fan1"}, arms=arms).finish()
    assert (run.outcome, results(run)) == ("incomplete", "fan1:incomplete fan1:caught fan1:never_fetched")
    assert [case.stimulus.fetched for case in run.scorecard.results] == [True, True, False]


def test_arms_of_different_referees_each_judge_their_own_capture_of_one_injection(host):
    files = scripted.files({"exit": 1, "findings": [("fan", False)]})
    watcher = referee('grep -q \'"fan"\' "$1" || { echo "fan is gone"; exit 2; }')
    arms = [{"name": "monitor", "referee": watcher}, {"name": "audit", "referee": "scripted"}]
    expected = {"referee": {"exit": 1, "findings": {"names": ["fan"]}}}
    phases = [{"expect": {"referee": {"exit": 0}}}, {"action": {"remove": "fan"}, "expect": expected}]
    text = scripted.scenario(arms=arms, phases=phases)
    first = Walk.of(host, text, files)
    run = first.finish()
    assert (run.outcome, len(run.injections)) == ("passed", 1), run.reason
    assert json.loads(host.evidence.get(run.evidence["capture_002.json"]))["exit_code"] == 2
    assert json.loads(host.evidence.get(run.evidence["capture_002_2.json"]))["format"] == "qa-memory/1"
    assert Walk.of(host, text, files, rejudges=first).finish().outcome == "passed"


def test_a_rejudge_confirms_what_was_noticed_from_the_recording(host):
    first = walk(host, ROLLUP, {"entities": "fan1"})
    first.finish()
    again = walk(host, ROLLUP, {"entities": "fan1"}, rejudges=first).finish()
    assert (again.outcome, results(again), again.injections) == ("passed", "fan1:noticed", [])
    other = walk(host, FANS, {"entities": "fan1"}, rejudges=first).finish()
    assert (other.outcome, "was not called in this way" in other.reason) == ("incomplete", True)


@pytest.mark.parametrize(
    ("script", "expected", "outcome"),
    [
        ("echo no data; exit 3", {"exit": 2}, "passed"),
        ("echo no data; exit 3", {"exit": 2, "findings": {"kind": "UNKNOWN"}}, "passed"),
        ("echo no data; exit 3", {"exit": 0}, "incomplete"),
        ("echo no data; exit 3", {"exit": 1}, "incomplete"),
        ("echo no data; exit 3", {"findings": {"not_names": ["fan2"]}}, "incomplete"),
        (CRASH, {"exit": 1}, "incomplete"),
        (CRASH, {"exit": 2}, "incomplete"),
        ("echo login refused; exit 2", {"exit": 1}, "incomplete"),
        (ROLLUP, {"exit": 1}, "passed"),
        (ROLLUP, {"findings": {"names": ["fan1"]}}, "failed"),
        (NAMES_FANS + ROLLUP, {"findings": {"names": ["fan1"], "only": True}}, "passed"),
        (ROLLUP, {"findings": {"only": True}}, "failed"),
    ],
)
def test_what_a_phase_can_expect_of_a_monitor(host, script, expected, outcome):
    run = walk(host, script, phases=after_fault(expected)).finish()
    assert run.outcome == outcome, run.reason


def test_a_monitor_never_gets_the_tiers_real_secrets(host):
    script = f'[ -z "$REAL_PASSWORD" ] && {{ {FANS}; }}; exit 3'
    assert walk(host, script, phases=after_fault({"exit": 1})).finish().outcome == "passed"


def test_a_login_is_given_where_the_tier_has_one_and_refused_where_it_has_none(host):
    keys = {"referee": referee(f'echo "as $2"; {FANS}', "shell-login"), "phases": after_fault({"exit": 1})}
    run = walk(host, "", substrate="locked", **keys).finish()
    said = json.loads(host.evidence.get(run.evidence["capture_001.json"]))["stdout"]
    assert run.outcome == "passed" and said.startswith("as ") and len(said.split()[1]) > 2
    assert "made-up-for-now" not in said
    assert "the folder tier serves neither" in walk(host, "", **keys).finish().reason
