"""A run's link to the Temporal UI goes when a real Temporal server loses its history."""

from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.namespace.v1 import NamespaceConfig
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest, UpdateNamespaceRequest

from faultwright.protocol.step_outcome import Complete
from faultwright.store import runs
from faultwright.system.clock import now
from faultwright_worker.control.ended_workflows import workflow_status
from faultwright_worker.control.lost_histories import LostHistories
from support.processes import wait_for
from support.scripted_lab import scripted_lab

pytestmark = pytest.mark.xdist_group(__name__)

QUICK_TO_EXPIRE = (
    'system.namespaceMinRetentionLocal="1s"',
    'system.namespaceCacheRefreshInterval="100ms"',
    'history.retentionTimerJitterDuration="1ms"',
    'history.transferProcessorUpdateAckInterval="100ms"',
    'history.visibilityProcessorUpdateAckInterval="100ms"',
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory, needs_server):
    with scripted_lab(tmp_path_factory.mktemp("scripted"), *QUICK_TO_EXPIRE) as lab:
        yield lab


def finished_run(lab):
    run = lab.submit()
    lab.called("prepare").answer(Complete())
    lab.restore()
    lab.on_loop(lab.client.get_workflow_handle(run).result())
    return run


def linked_after_a_round(lab, *ids):
    lab.on_loop(LostHistories(lab.service.uow, lab.client).check_some())
    service = replace(lab.service, temporal_ui="https://temporal.example")
    return [bool(service.runs.summary(run).links.temporal_ui) for run in ids]


def is_gone(lab, run):
    return lab.on_loop(workflow_status(lab.client, run)) is None


def set_retention(lab, length):
    config = NamespaceConfig(workflow_execution_retention_ttl=length)
    request = UpdateNamespaceRequest(namespace=lab.client.namespace, config=config)
    lab.on_loop(lab.client.workflow_service.update_namespace(request))


def test_a_deleted_history_loses_its_link_and_no_other_does(lab):
    kept, deleted = finished_run(lab), finished_run(lab)
    assert linked_after_a_round(lab, kept, deleted) == [True, True]
    request = DeleteWorkflowExecutionRequest(
        namespace=lab.client.namespace, workflow_execution=WorkflowExecution(workflow_id=deleted)
    )
    lab.on_loop(lab.client.workflow_service.delete_workflow_execution(request))
    wait_for(lambda: linked_after_a_round(lab, kept, deleted) == [True, False], "the link to go")


def test_a_link_goes_just_before_its_history_may_expire(lab):
    old, newer = finished_run(lab), finished_run(lab)
    with lab.service.uow.write() as connection:
        runs.change(connection, old, finished_at=now() - timedelta(hours=24, seconds=-30))
        runs.change(connection, newer, finished_at=now() - timedelta(hours=23))
    assert linked_after_a_round(lab, old, newer) == [False, True] and not is_gone(lab, old)


def test_an_expired_history_has_no_link_also_if_the_retention_has_since_been_raised(lab):
    set_retention(lab, timedelta(seconds=1))
    ended = []

    def expired():
        """The server takes a moment to apply the new retention, so one run may not be enough."""
        ended.append(finished_run(lab))
        return next((run for run in ended if is_gone(lab, run)), None)

    run = wait_for(expired, "a history to expire")
    set_retention(lab, timedelta(hours=24))
    wait_for(lambda: linked_after_a_round(lab, run) == [False], "the link to go")
