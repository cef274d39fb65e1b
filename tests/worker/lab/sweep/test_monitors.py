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


def when_faulted(script):
    return f'[ "$(get fan1)" = 1.0 ] || {{ {script}; }}'


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("""perl -e 'open F, "</nowhere" or die "cannot open: $!"'""", "incomplete"),
        ("set -u; echo $unset", "incomplete"),
        ("bash -uc 'echo $unset' || exit 1", "incomplete"),
        ('echo reading; printf "panic: nil map\\n\\ngoroutine 1 [running]:\\n" >&2; exit 2', "incomplete"),
        ('printf "TypeError: null\\n    at read (/opt/check.js:4:9)\\n" >&2; exit 1', "incomplete"),
        ("""echo "check.rb:3:in 'main': undefined method (NoMethodError)" >&2; exit 1""", "incomplete"),
        ("""perl -e 'warn "odd value"; print "fan1 failed"; exit 2'""", "caught"),
        ('echo "curl: (22) The requested URL returned error: 500" >&2; exit 2', "noticed"),
    ],
)
def test_a_crash_that_the_fault_causes_is_no_alarm_in_any_language(host, script, result):
    [case] = walk(host, when_faulted(script), {"entities": "fan1"}).finish().scorecard.results
    assert (case.result, "crashed" in case.detail) == (result, result == "incomplete")


OLD_ALARM = 'echo "CRITICAL: old log entry"; '
NO_DATA = 'echo "UNKNOWN: no data for fan1"'
CLEAN = {"expect": {"referee": {"exit": 0}}}
NAMED = {"findings": {"names": ["fan1"]}}
FAN1 = {"sweep": {"entities": "fan1"}}


@pytest.mark.parametrize(
    ("script", "keys"),
    [
        (when_faulted(f"{NO_DATA}; exit 3"), {"phases": after_fault(NAMED)}),
        (when_faulted(f"{OLD_ALARM}{NO_DATA}; exit 2"), {"phases": after_fault({"exit": 1, **NAMED})}),
        (when_faulted(f"{OLD_ALARM}{NO_DATA}; exit 2"), FAN1),
        (f"{OLD_ALARM}{when_faulted(NO_DATA)}; exit 2", {**FAN1, "baseline": True}),
        (
            f"{OLD_ALARM}{when_faulted(NO_DATA)}; exit 2",
            {"phases": [CLEAN, *after_fault({"exit": 1})], "baseline": True},
        ),
        (f'{OLD_ALARM}echo "UNKNOWN: no data"; {NAMES_FANS} exit 2', {**FAN1, "baseline": True}),
        (f'{OLD_ALARM}echo "UNKNOWN: no data"; exit 2', {"phases": [CLEAN, CLEAN], "baseline": True}),
    ],
)
def test_unknown_is_no_catch_and_no_baseline_hides_it(host, script, keys):
    run = walk(host, script, **keys).finish()
    said = [run.reason, *(case.detail for case in (run.scorecard.results if run.scorecard else ()))]
    assert (run.outcome, "UNKNOWN: no data" in str(said)) == ("incomplete", True), said


@pytest.mark.parametrize(("later", "outcome"), [("login refused", "failed"), ("12 old entries", "passed")])
def test_a_baseline_hides_an_alarm_with_no_name_only_by_its_words(host, tmp_path, later, outcome):
    script = f'[ -e {tmp_path}/used ] && echo {later} || echo "9 old entries"; touch {tmp_path}/used; exit 2'
    assert walk(host, script, phases=[CLEAN, CLEAN], baseline=True).finish().outcome == outcome


@pytest.mark.parametrize(("first", "outcome"), [(CRASH, "incomplete"), ("echo no reply; exit 3", "passed")])
@pytest.mark.parametrize("timed", [{"outages": 1}, {"within": 2}])
def test_a_crash_is_no_outage(host, tmp_path, first, timed, outcome):
    script = f"if [ ! -e {tmp_path}/used ]; then touch {tmp_path}/used; {first}; fi"
    phases = [{"captures": 2, "expect": {"referee": {"exit": 0, **timed}}}]
    assert walk(host, script, phases=phases).finish().outcome == outcome


def test_a_phase_does_not_hold_by_the_error_of_a_monitor_that_fetched_nothing(host):
    run = walk(host, 'echo "cannot connect for fan1"; exit 2', phases=after_fault(NAMED)).finish()
    assert (run.outcome, "never fetched" in run.reason) == ("incomplete", True)


def test_a_named_alarm_holds_beside_another_fault_that_was_not_fetched(host):
    phases = [{"action": {"remove": "dimm1"}}, *after_fault(NAMED)]
    assert walk(host, FANS, phases=phases).finish().outcome == "passed"


def test_a_rejudge_gives_no_arm_the_output_of_another_call(host):
    sees, blind = {"referee": referee(FANS)}, {"referee": referee("get fan1; exit 0")}
    keys = {"phases": after_fault({"exit": 1})}
    first = walk(host, FANS, arms={"a": sees, "b": blind}, **keys)
    assert first.finish().outcome == "failed"

    def again(script=FANS, **more):
        return walk(host, script, rejudges=first, **keys, **more).finish().outcome

    assert (again(), again(arms={"b": blind})) == ("passed", "failed")
    assert again("get fan1; exit 0") == again(arms={"a": blind, "b": sees}) == "incomplete"
    assert again(arms={"a": {**sees, "executable": "/other/release/no-such-shell"}}) == "incomplete"


@pytest.mark.parametrize(("limits", "outcome"), [("max=5", "passed"), ("max=500", "incomplete")])
def test_a_rejudge_does_not_pretend_that_a_monitor_read_an_edited_config(host, limits, outcome):
    keys = {"referee": referee(FANS, "shell-config"), "config": "limits", "phases": after_fault({"exit": 1})}
    first = walk(host, "", files={"limits/fans": "max=5"}, **keys)
    first.finish()
    assert walk(host, "", files={"limits/fans": limits}, rejudges=first, **keys).finish().outcome == outcome


def test_a_daemon_that_one_arm_leaves_does_not_fetch_for_the_next(host, tmp_path):
    pids = tmp_path / "pids"
    daemon = f"setsid sh -c 'echo $$ >> {pids}; touch up; while sleep 0.01; do echo fan1 >> fetched; done'"
    leaves = f"timeout 20 {daemon} & until [ -e up ]; do sleep 0.01; done"
    arms = {"leaves": {"referee": referee(leaves)}, "idle": {"referee": referee("sleep 0.1")}}
    idle = walk(host, "", {"entities": "fan1"}, arms=arms).finish().scorecard.results[1]
    assert (idle.why, len(pids.read_text().split())) == ("never_fetched", 2)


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
