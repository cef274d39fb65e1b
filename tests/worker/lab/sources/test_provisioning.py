"""An image is installed at most once, and no phase runs until the rig is seen to hold it and be ready."""

import hashlib
import json

import pytest

from faultwright.protocol.step_outcome import AskPerson
from faultwright.records.events import RunImage
from faultwright.vertical import Session
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.processes.supervised import SupervisedCommands
from faultwright_worker.lab.sources.provisioning.readiness import Look, Watch
from faultwright_worker.lab.step_errors import Stopped

FLASH = "echo >> installs; cp {image} flash"
PROBE = "cmp -s {image} flash"
PULL = {"action": {"inject": "f"}, "expect": {"substrate": {"plain": "reading"}}}


class Died(BaseException):
    pass


@pytest.fixture
def start(rig, tmp_path):
    def start(install=FLASH, probe=PROBE, *, build="6.0", sha256=None, timeout="10s", **settings):
        (file := tmp_path / f"{build}.bin").write_text(build)
        (rig.device / "flash").touch()
        provision = {"install": install, "settle": "1s", "timeout": timeout} | (
            {"probe": probe} if probe else {}
        )
        settings = {"ready_timeout": "2s", "restore": "touch restored"} | settings
        rig.define(
            {"f": rig.relay("f", inject="touch f; cat flash >> tested")}, provision=provision, **settings
        )
        digest = sha256 or hashlib.sha256(build.encode()).hexdigest()
        return rig.walk(PULL, image=RunImage(url=file.as_uri(), sha256=digest, build=build))

    return start


def installs(rig):
    return len((rig.device / "installs").read_text()) if rig.has("installs") else 0


def reported(walk):
    return walk.events["provision"].image if "provision" in walk.events else None


def test_an_image_is_installed_once_and_then_found_by_the_probe(rig, start):
    walks = [(walk := start(build=build), walk.finish()) for build in ("6.0", "6.0", "7.0")]
    assert [(run.outcome, reported(walk).installed) for walk, run in walks] == [
        ("passed", True),
        ("passed", False),
        ("passed", True),
    ]
    assert (installs(rig), (rig.device / "tested").read_text()) == (2, "6.06.07.0")
    assert walks[0][0].events["install/1"].grace == 10 + 2 + 2 and "install/1" not in walks[1][0].events
    assert not list(rig.host.runs_folder.rglob("*.bin"))


def test_with_no_probe_every_run_installs(rig, start):
    assert [start(probe=None).finish().outcome for _ in range(2)] == ["passed"] * 2
    assert installs(rig) == 2


def test_a_wrong_digest_touches_no_rig(rig, start):
    run = start(sha256="0" * 64, health="touch checked").finish()
    assert (run.outcome, run.cleanup.state, run.cleanup.quarantined) == ("incomplete", "not_needed", False)
    assert "SHA-256" in run.reason and not (installs(rig) or rig.has("checked") or rig.has("restored"))


@pytest.mark.parametrize(
    ("install", "health", "cause"),
    [
        ("echo >> installs; echo no chip {image} >&2; exit 1", "true", "exited 1. It said: no chip"),
        (f"{FLASH}; exit 3", "true", "installing image 6.0 failed"),
        ("echo >> installs; : {image}", "true", "the probe says that the rig does not hold it"),
        (FLASH, "test ! -s flash", "was not ready 2s after the install of image 6.0: its health command"),
        (
            f"{FLASH}; touch boots",
            "test ! -e boots || : > flash",
            "the probe says that the rig does not hold it",
        ),
    ],
    ids=["fails", "fails after writing", "writes nothing", "leaves it sick", "falls back as it boots"],
)
def test_a_failed_install_is_not_repeated_and_quarantines_the_rig(rig, start, install, health, cause):
    run = (walk := start(install, health=health)).finish()
    assert (run.outcome, run.cleanup.quarantined, installs(rig)) == ("incomplete", True, 1)
    assert cause in run.reason and cause in run.cleanup.detail
    assert not (rig.has("tested") or rig.has("restored") or reported(walk) or walk.last.may_move)


def test_a_sick_rig_gets_no_image_and_the_run_may_move(rig, start):
    run = (walk := start(health="false")).finish()
    assert (run.cleanup.quarantined, walk.last.may_move, installs(rig)) == (True, True, 0)


def test_an_install_whose_connection_is_cut_by_the_reboot_is_found_by_the_probe(rig, start):
    late = f"echo >> probes; test $(wc -l < probes) -gt 4 && {PROBE}"
    assert (start(f"{FLASH}; exit 255", late).finish().outcome, installs(rig)) == ("passed", 1)


@pytest.mark.parametrize(
    ("install", "probe"),
    [
        ("echo >> installs; : {image}; exit 255", PROBE),
        (f"{FLASH}; exit 255", None),
        (FLASH, ": {sha256}; exit 2"),
    ],
    ids=["cut off and not there", "cut off with no probe", "the probe cannot tell"],
)
def test_an_install_in_doubt_that_nobody_decides_quarantines_the_rig(rig, start, install, probe):
    walk = start(install, probe).until()
    assert walk.last.question.text.startswith("it is not known whether image 6.0 was installed: ")
    assert walk.restart().until().last.question.key == "install#1"
    cleanup = walk.stop()
    assert cleanup.quarantined and "not known whether" in cleanup.detail
    assert installs(rig) == 1 and not (rig.has("tested") or rig.has("restored"))


def test_an_install_that_outlasts_its_timeout_is_in_doubt(rig, start):
    walk = start("echo >> installs; : {image}; sleep 60", timeout="300ms").until()
    assert isinstance(walk.last, AskPerson) and installs(rig) == 1


def test_each_answer_not_landed_allows_one_more_install(rig, start):
    walk = start("echo >> installs; test $(wc -l < installs) = 3 || exit 255; cp {image} flash").until()
    assert (walk.answer("not_landed").until().last.question.key, installs(rig)) == ("install#2", 2)
    assert (walk.restart().until().last.question.key, installs(rig)) == ("install#2", 2)
    assert (walk.answer("not_landed").finish().outcome, installs(rig)) == ("passed", 3)


@pytest.mark.parametrize(("probe", "outcome"), [(None, "passed"), (PROBE, "incomplete")])
def test_a_person_is_believed_unless_the_probe_says_otherwise(rig, start, probe, outcome):
    run = start("echo >> installs; : {image}; exit 255", probe).until().answer("landed").finish()
    assert (run.outcome, run.cleanup.quarantined, installs(rig)) == (outcome, outcome != "passed", 1)


def die_in_install(walk, monkeypatch, *, once_run):
    real = RigCommandRunner.install

    def install(self, commands):
        if once_run:
            real(self, commands)
        raise Died

    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(RigCommandRunner, "install", install)
        walk.until()
    return walk.restart()


@pytest.mark.parametrize("once_run", [False, True])
@pytest.mark.parametrize("probe", [None, PROBE])
def test_a_worker_that_dies_around_the_command_installs_once(rig, start, monkeypatch, once_run, probe):
    run = die_in_install(start(probe=probe), monkeypatch, once_run=once_run).finish()
    assert (run.outcome, installs(rig)) == ("passed", 1)
    assert [each.type for each in run.incidents] == ["recovered"]


@pytest.mark.parametrize("once_run", [False, True])
def test_a_cancel_sees_an_install_to_its_end_and_begins_none(rig, start, monkeypatch, once_run):
    walk = die_in_install(start(), monkeypatch, once_run=once_run)
    assert (walk.stop().state, installs(rig), bool(reported(walk))) == ("restored", once_run, once_run)


def test_a_cancel_does_not_cut_the_command_short(rig, start, monkeypatch):
    walk, real = start(f"sleep 0.2; {FLASH}"), SupervisedCommands.carry_out
    monkeypatch.setattr(SupervisedCommands, "carry_out", lambda *given: walk.context.stop() or real(*given))
    with pytest.raises(Stopped):
        walk.until()
    monkeypatch.undo()
    assert (walk.stop().state, reported(walk).installed, rig.has("tested")) == ("restored", True, False)


def test_the_flasher_goes_on_if_its_supervisor_is_killed(rig, start):
    walk = start(f"kill -9 $PPID; sleep 0.3; {FLASH}", timeout="1h")
    assert (walk.finish().outcome, installs(rig)) == ("passed", 1)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_flasher_that_daemonises_is_waited_for(rig, start, monkeypatch, restarted):
    walk = start(f"setsid sh -c 'while [ ! -e go ]; do sleep 0.02; done; {FLASH}' &", None, timeout="24h")
    real = SupervisedCommands.left_running
    monkeypatch.setattr(
        SupervisedCommands, "left_running", lambda *given: (real(*given), (rig.device / "go").touch())[0]
    )
    run = (die_in_install(walk, monkeypatch, once_run=True) if restarted else walk).finish()
    (rig.device / "go").touch()
    assert (run.outcome, (rig.device / "tested").read_text()) == ("passed", "6.0")


@pytest.mark.parametrize("probe", [PROBE, None])
def test_only_a_probe_shows_that_a_process_left_by_the_install_is_harmless(rig, start, probe):
    walk = start(f"{FLASH}; while [ ! -e go ]; do sleep 0.05; done &", probe, timeout="5s").until()
    quarantined = walk.stop().quarantined
    (rig.device / "go").touch()
    assert (rig.has("tested"), quarantined) == (bool(probe), not probe)
    assert probe or "left a process that is still running after 5s" in walk.last.question.text


@pytest.mark.parametrize("ready", [False, True])
def test_with_no_journal_the_restore_command_is_run_only_once_the_install_is_over(
    rig, start, monkeypatch, ready
):
    walk = start(probe=None)
    walk = walk.until("phase-1/inject") if ready else die_in_install(walk, monkeypatch, once_run=True)
    walk.journal.unlink()
    cleanup = walk.restart().stop()
    assert (cleanup.quarantined, "unfinished" in cleanup.detail, rig.has("restored")) == (
        True,
        not ready,
        ready,
    )


def test_a_rig_that_loses_its_provision_table_during_the_run_says_so(rig, start):
    walk = start().until("fetch")
    run = walk.restart(rig.define({"f": rig.relay("f")})).finish()
    assert (run.outcome, run.cleanup.quarantined) == ("incomplete", False) and "was removed" in run.reason


def test_a_version_that_comes_late_is_waited_for(start, monkeypatch):
    versions = iter(["v5", *[None] * 20])
    monkeypatch.setattr(Session, "image_version", lambda session: next(versions, "v6"))
    (walk := start(probe=None, ready_timeout="1m")).finish()
    assert reported(walk).version == "v6"


def test_a_released_worker_leaves_only_the_journal_of_a_run_with_an_image_alone(rig, start):
    walks = [start().until("install"), rig.walk(PULL)]
    walks[0].stop()
    walks[1].finish()
    heads = [each.journal.read_text().splitlines()[0] for each in walks]
    assert [json.loads(head[head.index("{") :])["version"] for head in heads] == [2, 1]


def test_a_rig_that_was_given_another_image_during_a_pause_is_not_judged(rig, start):
    walk = start().until("phase-1/inject")
    (rig.device / "flash").write_text("7.0")
    run = walk.pause(60).finish()
    assert (run.outcome, rig.has("tested")) == (
        "incomplete",
        False,
    ) and "does not hold image 6.0" in run.reason


def test_a_rig_that_falls_back_to_another_image_earns_the_build_no_pass(rig, start):
    walk = start().until("phase-1/judge")
    (rig.device / "flash").write_text("5.0")
    run = walk.finish()
    assert (run.outcome, run.cleanup.state) == ("incomplete", "restored") and "does not hold" in run.reason


@pytest.mark.parametrize(("later", "outcome"), [("v6", "passed"), (None, "passed"), ("v5", "incomplete")])
def test_with_no_probe_another_version_shows_another_image(start, monkeypatch, later, outcome):
    monkeypatch.setattr(Session, "image_version", lambda session: "v6")
    walk = start(probe=None).until("phase-1/judge")
    monkeypatch.setattr(Session, "image_version", lambda session: later)
    assert (walk.finish().outcome, reported(walk).version) == (outcome, "v6")


def seconds_until_ready(looks, before):
    """One look a second. The last goes on for ever."""
    watch = Watch(0)
    for now in range(200):
        watch = watch.after(looks[min(now, len(looks) - 1)], now)
        if watch.is_ready(before, 5, 60, now):
            return now
    return None


def up(*reading, version="7"):
    return Look(None, frozenset(reading), version)


DOWN = Look("no answer")


@pytest.mark.parametrize(
    ("looks", "before", "seconds"),
    [
        ([up("a")], ["a"], 5),
        ([up("a", version="6")] * 4 + [DOWN] * 10 + [up("a")], ["a"], 19),
        ([up("a", version="6")] * 4 + [up("a")], ["a"], 9),
        ([up("a")] * 20 + [up("a", "b")], ["a", "b"], 25),
        ([up("a")], ["a", "renamed"], 60),
        ([up()] * 20 + [up("a")], None, 25),
        ([up("a", "b"), up("a")] * 100, ["a"], 5),
        ([up("a", version=str(n)) for n in range(200)], ["a"], 70),
        ([Look()], ["a"], 5),
        ([DOWN], ["a"], None),
    ],
    ids=[
        "never away",
        "answers before it restarts",
        "restarts between two looks",
        "a sensor comes late",
        "a sensor never comes",
        "dead before",
        "a sensor flickers",
        "never steady",
        "no list of entities",
        "never back",
    ],
)
def test_a_rig_is_ready_once_it_has_answered_steadily_with_what_it_had(looks, before, seconds):
    assert seconds_until_ready(looks, before) == seconds
