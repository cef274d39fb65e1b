import signal
from datetime import datetime

import pytest

from support.lab import MANUAL, fault
from support.processes import documents

pytestmark = pytest.mark.xdist_group(__name__)


def test_an_injection_in_doubt_waits_for_a_decision_across_restarts(world, receiver):
    run = world.submit(fault("murky"), options={"callback_url": receiver.url})
    question = world.question(run)
    assert question["kind"] == "in_doubt" and "exited 1" in question["text"]
    assert receiver.first("run.waiting", run).message["data"]["question"] == question
    asked = world.service.get(run)
    assert asked["injections"][0]["state"] == "in_doubt"
    allowed = datetime.fromisoformat(question["deadline"]) - datetime.fromisoformat(asked["started_at"])
    assert 3600 <= allowed.total_seconds() < 3700
    world.worker.sigkill()
    world.restart_service()
    world.start_worker()
    assert world.question(run) == question
    assert world.command("decide", run, "landed", "--note", "the LED is off").returncode == 0
    ended = world.service.finished(run)
    [decision] = ended["decisions"]
    assert (decision["by"], decision["note"]) == (ended["submitted_by"], "the LED is off")
    assert ended["started_at"] < decision["at"] < ended["finished_at"]
    assert (ended["outcome"], ended["injections"][0]["how"]) == ("passed", "decision")
    assert world.lab.devices["a"].count("inject", run) == 1


def test_not_landed_allows_one_more_attempt_and_is_then_spent(world):
    run = world.submit(fault("blind-dud"))
    first = world.question(run)
    world.post(f"runs/{run}/decision", decision="not_landed")
    assert world.question(run)["key"] != first["key"]
    world.post(f"runs/{run}/decision", decision="abort")
    ended = world.service.finished(run)
    assert ended["outcome"] == "incomplete" and "aborted by" in ended["reason"]
    assert world.lab.devices["a"].count("miss", run) == 2


def test_a_manual_action_takes_only_its_own_answers(world):
    run = world.submit(MANUAL)
    assert world.question(run)["text"] == "pull PSU 2"
    wrong = world.service.http.post(f"/v1/runs/{run}/decision", json={"decision": "landed"})
    assert wrong.status_code == 409 and "continue" in wrong.text
    world.worker.sigkill()
    world.post(f"runs/{run}/decision", decision="continue")
    world.start_worker()
    ended = world.service.finished(run)
    assert (ended["outcome"], ended["injections"][0]["how"]) == ("passed", "person")
    assert world.service.http.post(f"/v1/runs/{run}/decision", json={"decision": "abort"}).status_code == 409


@pytest.mark.parametrize("phase", [MANUAL, fault("murky")], ids=["manual", "in doubt"])
@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"decision_timeout": "200ms"}, "nobody decided within"),
        ({"on_unanswered": "incomplete"}, "nobody can be asked"),
    ],
)
def test_an_unanswered_question_ends_the_run_and_restores_the_rig(world, phase, keys, reason):
    ended = world.service.finished(world.submit(phase, **keys))
    assert ended["outcome"] == "incomplete" and reason in ended["reason"]
    assert ended["cleanup"]["state"] == "restored" and not world.lab.devices["a"].faults()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_run_cancels_it_on_the_service(world, number):
    client = world.start("run", world.lab.write(fault("plain"), {"action": MANUAL["action"]}), "--json")
    client.until_it_says("faultwright decide")
    client.send_signal(number)
    assert client.wait(60) == 2
    assert "cancelled by" in documents(client.out)[0]["reason"]
    assert not world.lab.devices["a"].faults()


def test_run_survives_a_hangup(world):
    client = world.start("run", world.lab.write(MANUAL))
    run = client.until_it_says(r"faultwright decide (\w+)")[1]
    client.send_signal(signal.SIGHUP)
    world.post(f"runs/{run}/decision", decision="continue")
    assert client.wait(60) == 0


def test_a_detached_run_goes_on_and_wait_gives_its_exit_code(world):
    detached = world.command(
        "run", world.lab.write({**MANUAL, "expect": {"referee": {"exit": 1}}}), "--detach"
    )
    run = detached.out.strip()
    assert detached.returncode == 0 and world.question(run)
    world.post(f"runs/{run}/decision", decision="continue")
    assert world.command("wait", run).returncode == 1
