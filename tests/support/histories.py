"""Workflow histories: those of a live Temporal server, and the recorded ones."""

import shlex
from contextlib import contextmanager

from faultwright.config.settings import Settings
from faultwright_cli.temporal.binary import find_temporal
from support.lab import new_world
from support.processes import ROOT

RECORDED = ROOT / "tests/worker/workflows/histories"


@contextmanager
def forgetful_world(folder, **options):
    """Its Temporal server suggests continuing as new after 150 events, and not 4,096."""
    server = shlex.quote(str(find_temporal(Settings.load().temporal_bin)))
    limit = "--dynamic-config-value=limit.historyCount.suggestContinueAsNew=150"
    wrapper = folder / "temporal"
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = server ] && set -- "$@" {limit}\nexec {server} "$@"\n')
    wrapper.chmod(0o755)
    with new_world(folder / "world", TEMPORAL_BIN=wrapper, **options) as world:
        yield world


def histories_of(world, run):
    """One for each time that the run's workflow began, oldest first."""

    async def fetch(client):
        await client.get_workflow_handle(id).result()
        found, execution = [], None
        while execution != "":
            found.insert(0, await client.get_workflow_handle(id, run_id=execution).fetch_history())
            execution = (
                found[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
            )
        return found

    world.service.finished(run)
    id = world.service.workflow_id(run)
    return world.temporal(fetch)
