from contextlib import closing

import pytest

from faultwright.vertical import FaultFailed, Refusal
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.actions import act
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unanswered
from support.bmc import HANG_UP, ROOT, SYSTEM, Bmc, link

TASK, MONITOR = f"{ROOT}/TaskService/Tasks/1", f"{ROOT}/TaskService/TaskMonitors/1"
WHY = "The server is already off"


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture
def client(bmc):
    with closing(Client(Access.model_validate(bmc.access()), {})) as opened:
        yield opened


def error(**detail):
    return {"error": {"message": "See ExtendedInfo", "@Message.ExtendedInfo": [detail]}}


def task(state, **more):
    return {**link(TASK), "TaskState": state, "Messages": [{"Message": WHY}], **more}


def reset(bmc, client, reply):
    bmc.on_reset = lambda _: reply
    return act(client, f"{SYSTEM}/Actions/ComputerSystem.Reset", {"ResetType": "ForceRestart"})


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        *((status, Refusal) for status in (400, 403, 409, 412, 422, 429, 501)),
        *((status, Unanswered) for status in (307, 408, 500, 502, 503, 504)),
        (200, FaultFailed),
    ],
)
def test_a_post_is_sent_once_and_its_failure_has_the_bmcs_reason(bmc, client, status, kind):
    with pytest.raises(kind, match=rf"HTTP {status} \('{WHY}'\)"):
        reset(bmc, client, (status, error(Message=WHY, MessageId="Acme.1.Off", Severity="Warning"), {}))
    assert bmc.resets == ["ForceRestart"]


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (HANG_UP, Unanswered, "disconnected"),
        ((409, b"<html>", {}), Refusal, "HTTP 409$"),
        ((409, {"error": WHY}, {}), Refusal, WHY),
        ((409, error(Message=WHY * 99), {}), Refusal, rf"{WHY}.{{,300}}\.\.\.'\)$"),
        ((400, error(MessageId="Acme.1.WrongState"), {}), Refusal, "Acme.1.WrongState"),
        ((200, {"error": {"code": "Base.1.0.GeneralError", "message": WHY}}, {}), FaultFailed, WHY),
        ((200, error(MessageId="Acme.1.Whatever"), {}), Unanswered, "Acme.1.Whatever"),
        ((202, task("Exception"), {}), FaultFailed, WHY),
    ],
)
def test_other_forms_of_failure(bmc, client, reply, kind, said):
    with pytest.raises(kind, match=said):
        reset(bmc, client, reply)


@pytest.mark.parametrize(
    "reply",
    [
        204,
        202,
        (202, b"", {"Location": "http://[bad"}),
        (200, error(MessageId="Base.1.4.Success"), {}),
        (200, error(MessageId="iLO.2.14.ResetInProgress"), {}),
        (200, error(Message="Done", Severity="OK"), {}),
    ],
)
def test_an_action_may_be_accepted_with_no_task(bmc, client, reply):
    assert reset(bmc, client, reply) is None


@pytest.mark.parametrize(
    "accepted",
    [
        (202, task("New"), {}),
        (202, link(TASK), {}),
        (200, task("Running"), {}),
        (202, task("New"), {"Location": MONITOR}),
        (202, b"", {"Location": f"https://bmc.invalid{TASK}"}),
        (202, b"", {"Location": "../../../TaskService/Tasks/1"}),
    ],
)
def test_a_task_is_found_wherever_the_reply_names_it(bmc, client, accepted):
    started, bmc.replies[TASK] = reset(bmc, client, accepted), task("Killed")
    with pytest.raises(FaultFailed, match=f"{TASK} ended as Killed.*{WHY}"):
        started.progress(client)


@pytest.mark.parametrize(
    ("reply", "progress"),
    [
        ((202, b"", {}), "running"),
        (task("Interrupted"), "running"),
        (task("Completed", TaskStatus="Warning"), "completed"),
        ((204, b"", {}), "completed"),
        ((404, error(Message=WHY), {}), "unknown"),
        ((503, error(Message=WHY), {}), "unreadable"),
        ((500, b"", {}), "unreadable"),
        (HANG_UP, "unreadable"),
        (task("Completed", TaskStatus="Critical"), None),
        (task("Cancelled"), None),
        ((202, task("Exception"), {}), None),
        ((409, error(Message=WHY), {}), None),
        ((500, error(Message=WHY), {}), None),
    ],
)
def test_a_monitor_tells_how_the_task_is_doing(bmc, client, reply, progress):
    started, bmc.replies[MONITOR] = reset(bmc, client, (202, task("New"), {"Location": MONITOR})), reply
    if progress:
        assert started.progress(client) == progress
    else:
        with pytest.raises(FaultFailed, match=WHY):
            started.progress(client)
