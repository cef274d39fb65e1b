"""Reads the state of the service's lab, for its gauges."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from faultwright.protocol.hosts import Needs
from faultwright.records.events import Question
from faultwright.service.lab.rigs import Rigs
from faultwright.service.lab.stuck import IdleLab, in_service
from faultwright.service.runs import SERVICE
from faultwright.store import runs
from faultwright.store.lab import backlog, hosts
from faultwright.store.lab.backlog import Backlog
from faultwright.syntax.plain_text import without_controls
from faultwright.system.clock import now
from faultwright.telemetry.lab_state import LabState, QueueState
from faultwright.wording import clip

MOST_QUEUES = 100
"""Submitters choose the names, and each name is a series. The queues beyond these are summed up as one."""
_OTHER_QUEUES = "other"
_LONGEST_NAME = 100
_SCHEDULER_IS_LATE = timedelta(minutes=1)


def read(rigs: Rigs, is_interrupted: Callable[[str], bool]) -> LabState:
    with rigs.uow.read() as connection:
        known = hosts.known(connection, SERVICE)
        # A drained host raises no alarm, so a run that waits for one is not stuck.
        expected = [in_service(host) if host.drained else host for host in known]
        idle = IdleLab(connection, expected, is_interrupted)
        backlogs = backlog.queued(connection, SERVICE)
        waiting = backlog.waiting_for_people(connection, SERVICE)
    by_name = defaultdict(list)
    for each in backlogs:
        stuck = _is_overlooked(each) or not idle.can_start(each.needs)
        by_name[_name(each.needs)].append(QueueState(each.size, _age(each.since), each.size if stuck else 0))
    return LabState(
        hosts=[host.public() for host in known],
        rigs=rigs.states(),
        queues=_bounded({name: _sum(parts) for name, parts in by_name.items()}),
        questions=[
            _age(deadline - timedelta(seconds=row.decision_timeout))
            for row in waiting
            if row.question and (deadline := Question(**row.question).deadline)
        ],
        pauses=[_age(pause.since) for pause in map(runs.pause_of, waiting) if pause],
    )


def _is_overlooked(queued: Backlog) -> bool:
    """Whether no scheduler is at work, as when no replica has reached Temporal."""
    return not queued.admitted and now() - queued.since > _SCHEDULER_IS_LATE


def _name(needs: Needs) -> str:
    if needs.rig:
        name = f"rig {needs.rig}"
    else:
        name = f"tags {','.join(sorted(set(needs.tags)))}" if needs.tags else f"tier {needs.tier}"
    return clip(without_controls(name), _LONGEST_NAME)


def _bounded(queues: dict[str, QueueState]) -> dict[str, QueueState]:
    """Stuck queues keep their names first, and then the oldest."""
    names = sorted(queues, key=lambda name: (not queues[name].stuck, -queues[name].oldest, name))
    kept = {name: queues[name] for name in names[:MOST_QUEUES]}
    if rest := [queues[name] for name in names[MOST_QUEUES:]]:
        kept[_OTHER_QUEUES] = _sum(rest)
    return kept


def _sum(parts: Sequence[QueueState]) -> QueueState:
    return QueueState(
        depth=sum(each.depth for each in parts),
        oldest=max(each.oldest for each in parts),
        stuck=sum(each.stuck for each in parts),
    )


def _age(since: datetime) -> float:
    return max((now() - since).total_seconds(), 0)
