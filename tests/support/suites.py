"""Makes and ends suites on an in-process service, in place of its reconciler and lab hosts."""

import json

from sqlalchemy import select

from faultwright.records.requests import RunOptions
from faultwright.records.suite import Member, NewSuite
from faultwright.scenario.bundle import Bundle
from faultwright.store import runs, tables
from support import queues, toy

HOOK = "http://127.0.0.1:9/hook"
"""Deliveries to it are only queued: an in-process service sends none."""


def scenario(name, **keys):
    return json.dumps({**json.loads(toy.scenario(name)), "format": "faultwright/1", **keys})


def member(name, keys=None, files=None, **options):
    files = {f"{name}.yaml": scenario(name, **keys or {}).encode(), **(files or {})}
    return Member(Bundle(f"{name}.yaml", files, f"{name}.yaml"), RunOptions(**options))


def new_suite(*members, name="night", **keys):
    """A member that is only a name is a scenario of that name."""
    return NewSuite(name=name, members=[member(m) if isinstance(m, str) else m for m in members], **keys)


def end(service, suite, *outcomes, rig=None):
    """End the suite's live runs with these outcomes, in order, and return the suite."""
    live = [run for run in suite.runs if run.state != "finished"]
    for run, outcome in zip(live, outcomes, strict=True):
        if rig:
            with service.uow.write() as connection:
                runs.change(connection, run.id, rig=rig)
        queues.finish(service, run.id, outcome, f"why {run.name} {outcome}")
    return service.suites.suite(suite.id)


def messages(service):
    """The body of each delivery, oldest first."""
    with service.uow.read() as connection:
        bodies = connection.scalars(select(tables.deliveries.c.body).order_by(tables.deliveries.c.seq))
        return [json.loads(body) for body in bodies]
