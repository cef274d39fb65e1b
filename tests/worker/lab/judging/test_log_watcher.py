"""Which entries each phase's `expect.log` sees, whenever they come and whatever befalls the worker."""

import json
from dataclasses import replace

import pytest

from faultwright.vertical import LogEntry
from faultwright_worker.lab.evidence.log_excerpts import KEPT, SHOWN
from faultwright_worker.lab.judging.log_watcher import PATIENCE
from support.counting import lines_run
from support.logbook import Machine, entry

REMOVED, PANIC = entry("Base.1.FanRemoved", "Warning"), entry("Base.1.Panic", "Critical", "It broke.")
HAS, NONE = {"has": {"id": "*.FanRemoved"}}, {"none": {"severity": "Critical"}}
UNDO = {"action": {"undo": "last"}}


def phase(action=None, log=None, **keys):
    return {"action": action, **({"expect": {"log": log}} if log else {}), **keys}


def pull(log=None, **keys):
    return phase({"cause": "a"}, log, **keys)


def boot(log=NONE, **keys):
    return phase({"reboot": None}, log, **keys)


def outcomes(run):
    return [each.outcome for each in run.phases]


class Killed(BaseException):
    pass


def kill():
    raise Killed


@pytest.fixture
def machine():
    return Machine(writes={"a": [(0, REMOVED)]})


def test_a_soak_names_the_entry_of_the_one_boot_that_logged_it(host, machine):
    machine.log(PANIC)  # From before the run.
    machine.on_apply = lambda: machine.injections["boot"] == 3 and machine.log(PANIC)
    walk = machine.walk(host, pull(HAS), UNDO, boot(repeat=4))
    run = walk.finish()
    assert outcomes(run) == ["passed", None, "passed", "passed", "failed", "passed"]
    assert run.reason == (
        "phase 5: log.none: expected no entry with severity Critical; "
        "observed Critical Base.1.Panic: It broke. (/log/Base.1.Panic)"
    )
    assert [each.id for each in run.phases[4].log.entries] == [PANIC.id]
    assert (
        json.loads(host.evidence.get(run.evidence["log_phase_5.json"]))["entries"][0]["text"] == "It broke."
    )
    assert sorted(run.evidence) == ["log_phase_1.json", "log_phase_5.json"]
    assert walk.paths[2:10] == [
        *("phase-1/inject", "phase-1/log", "phase-1/judge", "phase-2/inject", "phase-2/judge"),
        *("phase-3/inject", "phase-3/recover", "phase-3/log"),
    ]


def test_a_scenario_that_expects_nothing_of_the_log_never_reads_it(host, machine):
    run = machine.walk(host, pull() | {"expect": {"substrate": {"a": "absent"}}}).finish()
    assert (run.outcome, machine.readings, run.phases[0].log) == ("passed", 0, None)


@pytest.mark.parametrize("later", [boot(HAS), phase(None, HAS)], ids=["acts", "idle"])
@pytest.mark.parametrize("first", [pull(), pull(HAS), pull(NONE)], ids=["unread", "has", "none"])
def test_an_entry_of_an_earlier_phase_satisfies_no_later_one(host, machine, first, later):
    run = machine.walk(host, first, later).finish()
    assert run.phases[1].outcome == "failed" and run.phases[1].mismatches[0].observed == "no new entry"


@pytest.mark.parametrize(
    "phases",
    [
        [boot(), boot()],
        [boot(), phase(None, NONE)],
        [boot(), phase(wait="1m"), boot()],
        [phase(None, NONE), pull(HAS | NONE)],
        [boot(), boot({"none": {"id": "*.Other"}})],
    ],
    ids=["two boots", "no action", "a wait between", "has too", "another none"],
)
def test_no_entry_slips_between_two_phases_that_expect_none(host, phases):
    """The entry comes before each step in turn, from the first phase's action to the last reading."""
    paths = Machine(writes={"a": [(0, REMOVED)]}).walk(host, *phases).until().paths
    last = "/inject" if "id" in phases[-1]["expect"]["log"]["none"] else "/log"
    for path in paths[3 : paths.index(f"phase-{len(phases)}{last}") + 1]:
        machine = Machine(writes={"a": [(0, REMOVED)]})
        walk = machine.walk(host, *phases).until(path)
        machine.log(PANIC)
        assert outcomes(walk.finish()).count("failed") == 1, path


def test_an_entry_during_a_question_counts_against_none_and_never_for_has(host, machine):
    machine.writes["a"] = [(0, PANIC)]
    walk = machine.walk(host, pull(NONE), boot(HAS | NONE), on_mismatch="ask").until()
    machine.log(REMOVED, PANIC)
    walk.answer("continue").until().answer("continue")
    none, has = walk.finish().phases[1].mismatches
    assert none.observed.startswith("before this phase's action, Critical") and has.what == "log.has"


def test_a_none_with_no_action_sees_the_latest_action_but_not_what_a_has_awaited(host, machine):
    machine.writes["a"] = [(0, PANIC)]
    assert machine.walk(host, pull(), phase(None, NONE)).finish().outcome == "failed"
    machine.writes["a"] = [(5, PANIC)]
    awaited = phase(None, {"has": {"id": "*.Panic"}})
    assert machine.walk(host, pull(NONE), awaited, boot()).finish().outcome == "passed"
    machine.writes["a"] = [(0, PANIC)]
    assert machine.walk(host, boot(), pull(), boot()).finish().outcome == "passed"


@pytest.mark.parametrize(
    ("delay", "log", "wait", "outcome"),
    [
        (PATIENCE - 1, HAS, 0, "passed"),
        (PATIENCE + 1, HAS, 0, "failed"),
        (110, HAS | {"within": "2m"}, 0, "passed"),
        (3, HAS | {"within": "2s"}, 0, "failed"),
        (61, HAS | {"within": "2s"}, 60, "passed"),
        (30, {"none": HAS["has"]}, 0, "passed"),
        (30, {"none": HAS["has"]}, 31, "failed"),
    ],
)
def test_has_waits_for_a_late_entry_and_none_for_the_phases_wait(host, machine, delay, log, wait, outcome):
    machine.writes["a"] = [(delay, REMOVED)]
    assert machine.walk(host, pull(log, wait=wait)).finish().outcome == outcome
    assert machine.clock.elapsed <= delay + wait + 5 and machine.readings < 45


@pytest.mark.parametrize(
    ("written", "log", "outcome"),
    [
        ([], NONE, "incomplete"),
        ([], HAS, "incomplete"),
        ([PANIC], NONE, "failed"),
        ([REMOVED], HAS, "passed"),
    ],
)
def test_beside_a_gap_only_an_entry_that_was_seen_decides(host, machine, written, log, outcome):
    machine.writes["a"] = [(0, each) for each in written]
    machine.on_apply = lambda: machine.gaps.append("the log was cleared")
    run = machine.walk(host, pull(log)).finish()
    assert (run.outcome, run.phases[0].log.gaps) == (outcome, ["the log was cleared"])
    assert ("the log was cleared" in run.reason) == (outcome == "incomplete")


def test_an_entry_that_lacks_the_tested_field_is_not_waited_away(host, machine):
    machine.writes["a"] = [(0, LogEntry(address="/log/dump"))]
    machine.on_read = lambda: machine.entries.clear()
    assert machine.walk(host, pull(NONE)).finish().outcome == "incomplete"


@pytest.mark.parametrize(("severity", "second"), [(None, "passed"), ("Critical", "failed")])
def test_a_dump_that_a_collection_logs_does_not_make_a_failed_run_incomplete(
    host, machine, tmp_path, severity, second
):
    (tmp_path / "lab.toml").write_text('[rigs.a]\ntiers = ["logbook"]\ncollect.dump = ["true"]\n')
    machine.writes["a"] = [(0, PANIC)]
    walk = machine.walk(host, pull(NONE), boot(), inventory=tmp_path / "lab.toml").until("phase-1/collect")
    machine.log(LogEntry(address="/log/dump", severity=severity))
    run = walk.finish()
    assert (run.outcome, outcomes(run)) == ("failed", ["failed", second])


def test_a_gap_between_two_phases_leaves_the_second_none_unproved(host, machine):
    walk = machine.walk(host, boot(), boot()).until("phase-2/inject")
    machine.gaps, machine.on_apply = ["it wrapped"], lambda: machine.gaps.clear()
    assert outcomes(walk.finish()) == ["passed", "incomplete"]


@pytest.mark.parametrize(("silence", "outcome"), [(PATIENCE - 2, "passed"), (10 * PATIENCE, "incomplete")])
@pytest.mark.parametrize("before_action", [True, False])
def test_a_log_that_does_not_answer_is_asked_again_for_a_while(
    host, machine, silence, outcome, before_action
):
    walk = machine.walk(host, boot()).until("phase-1/inject" if before_action else "phase-1/log")
    machine.silent_until = silence
    run = walk.finish()
    assert run.outcome == outcome and ("no route to host" in run.reason) == (outcome == "incomplete")
    assert machine.injections["boot"] == (not before_action or outcome == "passed")


@pytest.mark.parametrize(("log", "outcome"), [(HAS, "passed"), (NONE, "failed")])
def test_a_crash_after_the_action_loses_no_entry(host, machine, log, outcome):
    machine.writes["a"], machine.on_apply = [(0, REMOVED), (0, PANIC)], kill
    walk = machine.walk(host, pull(log))
    with pytest.raises(Killed):
        walk.until()
    machine.clock.sleep(600)
    for path in ("phase-1/log", "phase-1/judge"):
        walk.restart().until(path)
    assert (walk.restart().finish().outcome, machine.injections["a"]) == (outcome, 1)


@pytest.mark.parametrize("torn", [False, True])
def test_the_mark_moves_only_while_the_action_has_surely_not_begun(host, machine, torn):
    """A torn record may have been the intent, so an entry after the mark may be the action's."""
    machine.writes, machine.on_apply = {}, kill
    walk = machine.walk(host, pull(HAS))
    with pytest.raises(Killed):
        walk.until()
    *kept, intent = walk.journal.read_bytes().splitlines(keepends=True)
    walk.journal.write_bytes(b"".join(kept) + (intent[:20] if torn else b""))
    machine.on_apply = lambda: None
    machine.faults = {"a"} if torn else set()
    machine.log(REMOVED)
    if torn:
        walk.restart().until().answer("landed")
    assert walk.restart().finish().outcome == ("passed" if torn else "failed")


def test_a_restart_does_not_stretch_within(host, machine):
    machine.writes["a"] = [(60, REMOVED)]
    walk = machine.walk(host, pull(HAS | {"within": "30s"})).until("phase-1/log")
    machine.clock.sleep(100)
    run = walk.restart().finish()
    assert run.outcome == "incomplete" and "within 30s" in run.reason


@pytest.mark.parametrize(
    ("path", "delay", "outcome"),
    [("phase-2/mark", 5, "incomplete"), ("phase-2/log", 5, "passed"), ("phase-2/log", 500, "failed")],
)
def test_a_restart_that_puts_a_phase_off_until_after_its_entry_does_not_fail_it(
    host, machine, path, delay, outcome
):
    machine.writes["a"] = [(delay, REMOVED)]
    walk = machine.walk(host, pull(), phase(None, HAS)).until(path)
    machine.clock.sleep(10)
    assert walk.restart().finish().outcome == outcome


def test_the_time_that_a_person_takes_is_not_held_against_within(host, machine):
    walk = machine.walk(host, phase({"manual": "pull a"}, HAS | {"within": "30s"})).until()
    machine.clock.sleep(100)
    machine.log(REMOVED)
    assert walk.restart().answer("continue").finish().outcome == "passed"


def test_a_flood_is_graded_whole_and_kept_bounded_and_redacted(host, machine):
    leak = LogEntry(address="/log/hunter22", id="X", severity="Critical", text="hunter22 " * 5000)
    machine.writes["a"] = [(0, leak), *[(0, REMOVED)] * KEPT, (0, PANIC)]
    walk = machine.walk(replace(host, secrets=["hunter22"]), pull(NONE))
    run = walk.finish()
    kept = host.evidence.get(run.evidence["log_phase_1.json"])
    assert "It broke." in run.reason and (run.phases[0].log.count, len(run.phases[0].log.entries)) == (
        KEPT + 2,
        SHOWN,
    )
    assert len(json.loads(kept)["entries"]) == KEPT and len(kept) < 200_000
    assert b"hunter" not in kept + walk.journal.read_bytes()


def test_each_further_boot_of_a_soak_costs_the_same(host):
    def cost(boots):
        walk = Machine(writes={"boot": [(0, REMOVED)]}).walk(host, boot(HAS | NONE, repeat=boots))
        lines = lines_run(walk.finish)
        assert walk.document().outcome == "passed"
        return lines, walk.journal.stat().st_size

    _, small, middle, large = map(cost, (2, 10, 25, 40))
    assert all(c - b < 1.02 * (b - a) for a, b, c in zip(small, middle, large, strict=True))
