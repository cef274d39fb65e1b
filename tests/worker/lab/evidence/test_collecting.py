import sys
import threading
from dataclasses import replace

import psutil
import pytest

from faultwright.protocol.step_outcome import AskPerson
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.system.evidence import Evidence
from faultwright_worker.lab.activities.dispatch import perform
from faultwright_worker.lab.activities.upload import upload
from faultwright_worker.lab.evidence import collect_commands, collected_files, collector
from faultwright_worker.lab.host.equipment import Owner
from support.processes import wait_for

HOLDS, FAILS = ({"expect": {"substrate": {"plain": state}}} for state in ("reading", "absent"))
PULL = {"action": {"inject": {"fault": "pull", "with": {"fan": 1}}}}
UNDO = {"action": {"undo": "last"}, **HOLDS}
NOTE = "echo collect >> {here}/calls"


def die_afterwards(*arguments):
    collect_commands.run_commands(*arguments)
    raise KeyboardInterrupt


def gone(pid_file):
    pid = int(pid_file.read_text())
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("then", "calls"),
    [
        ("continue", ["inject 1", "collect", "undo 1", "inject 1", "undo 1", "restore"]),
        ("stop", ["inject 1", "collect", "undo 1", "restore"]),
    ],
)
def test_a_mismatch_is_collected_once_while_its_fault_stands(sled, then, calls):
    script = (
        f"{NOTE}; ls {{here}} | grep fan; echo oops >&2; mkdir sub; printf '\\377%s' $PDU_PASSWORD > sub/x"
    )
    sled.define(dump=script + "; echo $FAULTWRIGHT_RIG > $FAULTWRIGHT_OUT/$PDU_PASSWORD")
    walk = sled.walk(PULL | FAILS, UNDO, PULL | HOLDS, on_mismatch=then)
    run = walk.finish()
    assert run.outcome == "failed" and sled.calls() == calls
    assert sled.files(run, "collected/") == {
        "phase-1/dump/stdout": b"fan1\n",
        "phase-1/dump/stderr": b"oops\n",
        "phase-1/dump/files/sub/x": b"\xff[redacted]",
        "phase-1/dump/files/[redacted]": b"a\n",
    }
    assert [(each.folder, each.files, each.problems) for each in run.collections] == [
        ("collected/phase-1", 4, [])
    ]
    assert not list(walk.context.folder.collecting.iterdir())


def test_the_question_comes_after_the_collection(sled):
    sled.define(dump=NOTE)
    walk = sled.walk(PULL | FAILS, UNDO, on_mismatch="ask").until()
    assert isinstance(walk.last, AskPerson) and sled.calls() == ["inject 1", "collect"]
    assert b"inject 1" in sled.files(walk.events["commands/001.log"], "commands/")["001.log"]
    assert walk.answer("abort").finish().outcome == "failed" and sled.calls().count("collect") == 1


def test_an_incomplete_ending_and_a_cancel_are_collected_before_the_restore_and_a_pass_is_not(sled):
    sled.define("faults.dud.inject = ['true']\nfaults.dud.probe = ['false']", dump=NOTE)
    run = sled.walk(PULL | HOLDS, {"action": {"inject": "dud"}}).finish()
    assert run.outcome == "incomplete" and run.collections[0].folder == "collected/ending"
    sled.walk(PULL | HOLDS, UNDO).until("phase-2/inject").stop()
    assert not sled.walk(PULL | HOLDS).finish().collections
    assert sled.calls() == [
        *["inject 1", "collect", "undo 1", "restore"] * 2,
        "inject 1",
        "undo 1",
        "restore",
    ]


def test_a_sweeps_miss_is_collected_before_its_undo(sled):
    sled.define('faults.pull = {parameters.fan = ["plain"], performs.remove = "{fan}"}', dump=NOTE)
    run = sled.walk(sweep={"faults": ["remove"], "entities": ["plain"]}, referee="eye").finish()
    assert run.scorecard.missed == 1 and [each.folder for each in run.collections] == ["collected/case-1"]
    assert sled.calls() == ["inject plain", "collect", "undo plain", "restore"]


def test_a_sweep_gains_the_time_for_a_collection_before_it_begins_even_if_a_result_is_lost(sled):
    sled.define('faults.pull = {parameters.fan = ["plain"], performs.remove = "{fan}"}', dump=NOTE)
    walk = sled.walk(sweep={"faults": ["remove"], "entities": ["plain"]}, referee="eye").until("case-1")
    for attempt in (lambda: walk, lambda: walk, walk.restart):
        lost = perform(attempt().context, StepRequest(job=walk.job, step=walk.step, token=walk.token))
        assert [each.grace for each in lost.events if each.grace] == [90]
        assert sled.calls() == ["inject plain"]
    assert walk.finish().scorecard.missed == 1 and walk.events["case-1/collect"].grace == 90
    assert sled.calls() == ["inject plain", "collect", "undo plain", "restore"]


def test_a_sweep_gains_no_time_on_a_rig_that_collects_nothing(sled):
    sled.define('faults.pull = {parameters.fan = ["plain"], performs.remove = "{fan}"}')
    walk = sled.walk(sweep={"faults": ["remove"], "entities": ["plain"]}, referee="eye")
    assert walk.finish().scorecard.missed == 1 and not any(each.grace for each in walk.events.values())


def test_a_soak_with_many_mismatches_collects_the_first_few_and_the_last(sled):
    sled.define(dump=NOTE)
    walk = sled.walk({"repeat": 50, **FAILS}, on_mismatch="continue")
    run = walk.finish()
    assert [each.folder for each in run.collections] == [f"collected/phase-{n}" for n in (1, 2, 3, 4, 5, 50)]
    assert sled.calls().count("collect") == 6 and (run.outcome, len(walk.mismatches)) == ("failed", 50)


def test_a_collection_waits_for_a_phase_that_watches_a_fault_which_wears_off(sled):
    sled.define("faults.pull.wears_off = true", dump=NOTE)
    walk = sled.walk(PULL | FAILS, HOLDS, UNDO, on_mismatch="continue")
    walk.finish()
    assert walk.paths[-4:-1] == ["phase-2/judge", "phase-1/collect", "phase-3/inject"]


def test_nothing_is_collected_from_a_rig_that_the_run_does_not_own(sled):
    sled.define(dump=NOTE)
    assert sled.walk({"action": {"inject": "nonesuch"}, **HOLDS}).finish().outcome == "incomplete"
    walk = sled.walk(FAILS, HOLDS, on_mismatch="continue").until("phase-1/collect")
    [equipment] = sled.host.equipment(walk.context.substrate.lock.addresses)
    equipment.write(Owner(database="other", run="rival", state="open"))
    assert not walk.finish().collections and not sled.calls()


def test_commands_that_misbehave_are_bounded_and_spoil_nothing(sled, monkeypatch):
    monkeypatch.setattr(collected_files, "MOST_BYTES", 100_000)
    monkeypatch.setattr(collect_commands, "MOST_SCRATCH", 4 << 20)
    (sled.folder / "beside.py").write_text("open('made', 'w').write('found')")
    sled.define(
        "collect_timeout = '2s'",
        hang="printf 'so far hunter2-se'; echo $$ > {here}/hang; trap '' TERM; exec sleep 600",
        daemon="setsid sleep 600 & echo $! > {here}/daemon",
        odd="mkfifo pipe; ln -s {here}/lab.toml link; ln -s {here} up; : > 'x\ny'; echo no >&2; exit 3",
        endless="exec yes > big",
        many="seq 250 | xargs touch",
        missing=["./nonesuch"],
        script=[sys.executable, "-I", "beside.py"],
    )
    run = sled.walk(PULL | FAILS).finish()
    files, problems = sled.files(run, "collected/phase-1/"), "\n".join(run.collections[0].problems)
    assert (run.outcome, run.cleanup.state) == ("failed", "restored")
    assert gone(sled.folder / "hang") and wait_for(lambda: gone(sled.folder / "daemon"))
    assert files["hang/stdout"] == b"so far [redacted]" and files["script/files/made"] == b"found"
    assert [name for name in files if name.startswith("odd/")] == ["odd/files/x\\ny", "odd/stderr"]
    assert sum(name.startswith("many/") for name in files) == 200
    assert 99_000 < sum(map(len, files.values())) <= 100_000
    for expected in (
        "hang hung: it did not end within 2s",
        "odd exited 3. It said: no",
        "odd has 3 files left out: links, pipes",
        "endless was killed, because it wrote more than 4 MiB",
        "endless/files/big was cut to",
        "many has 50 files left out",
        "missing could not be started",
    ):
        assert expected in problems


def test_a_cancel_ends_a_collection_and_keeps_what_it_had(sled):
    sled.define(dump=f"echo early; {NOTE}; exec sleep 600")
    walk = sled.walk(PULL | FAILS, UNDO, on_mismatch="continue").until("phase-1/collect")
    collecting = threading.Thread(target=walk.until, args=["phase-2/inject"])
    collecting.start()
    wait_for(lambda: "collect" in sled.calls())
    assert walk.stop().state == "restored"
    collecting.join()
    run = walk.document()
    assert sled.calls() == ["inject 1", "collect", "undo 1", "restore"]
    assert sled.files(run, "collected/") == {"phase-1/dump/stdout": b"early\n"}
    assert run.collections[0].problems == ["dump was stopped with the run"]


@pytest.mark.parametrize("then", ["continue", "stop"])
def test_a_worker_that_dies_in_a_collection_does_not_begin_it_again(sled, monkeypatch, then):
    sled.define(dump=f"{NOTE}; echo early")
    walk = sled.walk(PULL | FAILS, UNDO, on_mismatch=then)
    monkeypatch.setattr(collector, "run_commands", die_afterwards)
    with pytest.raises(KeyboardInterrupt):
        walk.finish()
    run = walk.restart().finish()
    assert run.outcome == "failed" and sled.calls() == ["inject 1", "collect", "undo 1", "restore"]
    assert sled.files(run, "collected/") == {"phase-1/dump/stdout": b"early\n"}
    assert b"inject 1" in sled.files(run, "commands/")["001.log"]


@pytest.mark.parametrize(("password", "kept"), [("hunter2-secret", [b"[redacted]\n"]), ("rotated", [])])
def test_a_restarted_worker_stores_only_what_it_can_redact(sled, monkeypatch, password, kept):
    sled.define(dump="echo $PDU_PASSWORD")
    walk = sled.walk(FAILS)
    monkeypatch.setattr(collector, "run_commands", die_afterwards)
    with pytest.raises(KeyboardInterrupt):
        walk.finish()
    monkeypatch.setenv("PDU_PASSWORD", password)
    run = walk.restart().finish()
    assert list(sled.files(run, "collected/").values()) == kept
    assert ("were dropped" in run.collections[0].problems[0]) == (not kept)


def test_a_disk_that_is_nearly_full_is_left_to_the_journal(sled, monkeypatch):
    monkeypatch.setattr(collect_commands, "LEAST_FREE", 1 << 60)
    sled.define(dump=NOTE)
    run = sled.walk(FAILS).finish()
    assert run.outcome == "failed" and "nearly full" in run.collections[0].problems[0]
    assert sled.calls() == ["restore"]


def test_a_remote_host_uploads_what_the_restore_kept(sled, tmp_path):
    class Service(Evidence):
        upload = Evidence.put

    service = Service(tmp_path / "service")
    sled.host = replace(sled.define(dump="echo dumped"), shares_evidence=False, service=service)
    walk = sled.walk(PULL | FAILS)
    run = walk.finish()
    step = Step(activity="upload", path="upload", words="upload")
    upload(walk.restart().context, StepRequest(job=walk.job, step=step, token=walk.token))
    assert service.get(run.evidence["collected/phase-1/dump/stdout"]) == b"dumped\n"
    assert b"restored" in service.get(run.evidence["commands/001.log"])
