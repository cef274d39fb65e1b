"""Sends one reset, and tells from what the BMC shows whether it landed and whether it is over.

docs/reference/real-bmcs.md has these rules as tables.
"""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from faultwright.vertical import FaultFailed, Model, Refusal
from faultwright_bmc.redfish.remote.actions import Task
from faultwright_bmc.redfish.remote.errors import PasswordRefused, Unanswered
from faultwright_bmc.redfish.remote.moment import Moment
from faultwright_bmc.redfish.remote.restarts import (
    Boot,
    advanced,
    may_have_restarted,
    read_boot,
    restarted,
    seconds_until_a_restart_shows,
    unbroken,
)
from faultwright_bmc.redfish.source import Document
from faultwright_bmc.verbs.resets.request import Before, boot_progress_of, power_of, send_reset
from faultwright_bmc.verbs.resets.session import Resets

POWER_TIMEOUT = 120
"""Seconds that a change of power may take, where no operating system has a say."""
_SHORTEST_ABSENCE = 1.5
"""Seconds. A BMC or a sensor that is missing for less has had a hiccup, and not a restart."""
_LONGEST_BLINK = 5
"""Seconds between two looks in which no BMC could restart unseen."""

# Keys in the session's notes. Only older journals have the last two.
_LATEST = "latest reset"
_MOVES = "resets that move the reset time"
_SEEN_DOWN, _PUT_BACK = "seen down", "power put back"


class _Record(Model):
    """What has been seen of the latest attempt. The lack of an entry proves nothing: a crash may lose it."""

    number: int
    sent: Moment | None = None
    accepted: bool = False
    task: Task | None = None
    completed: bool = False
    """The task has ended well."""
    failure: str | None = None
    began: bool = False
    """The resource showed what only a reset explains."""
    faltered: bool = False
    """A request to the manager failed."""
    away: bool = False
    """The manager, or a sensor, was missing for longer than a hiccup."""
    over: bool = False
    """No change of power is still to come."""
    unmoved: bool = False
    """When the wait ended with no sign of a restart, the reset time or uptime showed none either."""
    unwatched: bool = False
    """Nobody was looking for a while, as after a refused password, so it may have been back unseen."""
    advanced_at: Moment | None = None
    """Since then, every look has found the reset time advanced and all else in order."""


@dataclass(frozen=True)
class _Look:
    boot: Boot
    power: str | None
    waited: float
    """The seconds from the request to the start of this look, or less if they are not known."""
    missing: Sequence[str] = ()
    """The sensors that were found missing."""
    newly_missing: bool = False
    """One of them had a reading before this reset."""
    task_runs: bool = False

    @property
    def all_reading(self) -> bool:
        return not self.missing


def next_number(session: Resets) -> int:
    return int(session.noted(_LATEST, {}).get("number", 0)) + 1


def read_before(session: Resets, path: str) -> tuple[Document, Boot]:
    """A reading of the resource against which its next restart will show."""
    resource, boot = read_boot(session.bmc, path)
    if not (seconds := seconds_until_a_restart_shows(boot)):
        return resource, boot
    time.sleep(seconds)
    return read_boot(session.bmc, path)


class Attempt:
    """It keeps nothing itself, so any process can take it up from the journal."""

    def __init__(self, session: Resets, was: Before, starts_within: float, *, of_manager: bool) -> None:
        self._session, self._was, self._starts_within = session, was, starts_within
        self._of_manager = of_manager
        latest = _Record.model_validate(session.noted(_LATEST, {"number": -1}))
        self._superseded = latest.number > was.number
        if latest.number == was.number:
            self._record = latest
        elif was.number == 0:
            away, over = bool(session.noted(_SEEN_DOWN)), bool(session.noted(_PUT_BACK))
            self._record = _Record(number=0, faltered=away, away=away, over=over)
        else:
            self._record = _Record(number=was.number)

    def send(self) -> None:
        self._record, self._session.answering_until = _Record(number=self._was.number), None
        self._note(sent=Moment.now())
        try:
            task = send_reset(self._session, self._was)
        except (Refusal, FaultFailed) as final:
            self._note(failure=str(final))
            raise
        except Unanswered:
            self._note(sent=Moment.now())  # The request may have arrived at any time until now.
            raise
        self._note(sent=Moment.now(), accepted=True, task=task)
        self._session.answering_until = time.monotonic()

    def landed(self) -> bool | None:
        if self._superseded:
            return None
        # Missing sensors could have another cause, unless the BMC is known to have taken the reset on.
        look = self._look(at_sensors=self._record.accepted and not (self._was.ends_as or self._seen))
        record = self._record
        if record.began or (record.accepted and record.away):
            return True
        if look is None or not self._overdue(look):
            return None
        if not self._never_began(look):
            return True if record.completed and not self._was.ends_as else None
        if not record.accepted:
            self._note(over=True)
            return False
        # False could have it sent again, and the BMC has taken it on once.
        return None if self._was.ends_as else self._fail_for_no_sign(look)

    def recovered(self) -> bool:
        was = self._was
        if self._superseded or (was.ends_as and self._record.over):
            return True
        look = self._look(at_sensors=was.ends_as != "Off")
        if look is None or look.task_runs:
            return False
        if was.ends_as:
            return self._switched(look, look.all_reading)
        if not (look.power in ("On", None) and look.all_reading):
            return False
        # A BMC still looks ready just before it goes down, so a sign of the restart is waited for.
        if self._seen or not self._overdue(look):
            return self._seen
        if self._record.accepted and self._never_began(look):
            self._fail_for_no_sign(look)
        if self._record.accepted and self._shows_no_restart(look.boot):
            return False  # The operating system may still act, and that would show.
        self._note(unmoved=bool(was.marks) and not may_have_restarted(was, look.boot))
        return True

    def lost_sensors(self) -> list[str]:
        """The sensors that are missing, if the reset is over in every other respect."""
        was = self._was
        look = None if self._superseded or was.ends_as == "Off" else self._look(at_sensors=True, last=True)
        if look is None or look.task_runs or look.power not in ("On", None):
            return []
        restart_is_past = self._seen or (self._overdue(look) and not self._of_manager)
        if not was.ends_as and (not restart_is_past or self._shows_no_restart(look.boot)):
            return []
        return [*look.missing]

    def back_for(self) -> float:
        since = self._record.advanced_at
        return (Moment.now().since(since) or 0) if since and self._record.began else 0

    def interruption_seen(self) -> bool | None:
        was, record = self._was, self._record
        if self._seen or (was.ends_as is not None and was.power == was.ends_as):
            return None if record.unwatched else True
        if self._of_manager and record.accepted and record.unmoved:
            raise Refusal(f"{was.path} accepted the {was.type}, but nothing shows that it restarted")
        return None if record.completed or (record.accepted and not was.marks) else False

    def conclude(self) -> None:
        """Call it before switching the power back. Raises `Refusal` if this reset may yet switch it."""
        was = self._was
        if self._superseded or self._record.over or not was.switches_to:
            return
        try:
            look = self._look(at_sensors=False)
            pending = look is None or look.task_runs or not self._switched(look, all_reading=True)
        except FaultFailed:
            pending = False
        if pending:
            raise Refusal(
                f"{was.path} has not been seen {was.switches_to} since its {was.type}, which may still take "
                "effect. Look at the system, and put its power right"
            )
        self._note(over=True)

    @property
    def _seen(self) -> bool:
        return self._record.began or self._record.away

    @property
    def _prompt(self) -> bool:
        """Whether it begins within `starts_within` or never. The others wait for an operating system."""
        graceful = self._was.type in ("GracefulRestart", "GracefulShutdown", "PushPowerButton")
        return self._of_manager or self._was.power == "Off" or not graceful

    @property
    def _kind(self) -> str:
        """What is learnt holds for one kind: a restart from `Off` may move what a warm one does not."""
        was = self._was
        return " ".join([was.path, was.type, str(was.power), *was.marks])

    def _overdue(self, look: _Look) -> bool:
        return look.waited >= self._starts_within and not look.task_runs

    def _shows_no_restart(self, boot: Boot) -> bool:
        was, session = self._was, self._session
        declared = was.type in (session.setup.reset_time_moves or {}).get(was.path, ())
        return (declared or self._kind in session.noted(_MOVES, [])) and unbroken(was, boot)

    def _never_began(self, look: _Look) -> bool:
        """For an attempt that is overdue, and has given no sign."""
        was = self._was
        if not self._prompt or (was.ends_as and look.power in (None, was.ends_as)):
            return False
        # Another manager than the one that serves Redfish could restart unseen, if it has no reset time.
        always_answered = self._of_manager and bool(was.marks) and self._session.answering_until is not None
        return always_answered or self._shows_no_restart(look.boot)

    def _switched(self, look: _Look, all_reading: bool) -> bool:
        was = self._was
        if look.power == was.ends_as or (look.power is None and (was.ends_as == "On" or self._overdue(look))):
            self._note(over=all_reading)
        elif (
            self._prompt and not self._record.began and look.waited >= max(self._starts_within, POWER_TIMEOUT)
        ):
            if self._record.accepted:
                self._fail_for_no_sign(look)
            self._note(over=True)
        return self._record.over

    def _look(self, at_sensors: bool, *, last: bool = False) -> _Look | None:
        """None if the BMC does not answer. Raises `FaultFailed` if the reset has failed."""
        if self._record.failure:
            raise FaultFailed(self._record.failure)
        was, session, waited = self._was, self._session, self._waited()
        if time.monotonic() - (session.answering_until or 0) > _LONGEST_BLINK:
            session.answering_until = None
        missing_since = None
        while True:
            began = time.monotonic()
            look = self._read(at_sensors, last, waited)
            # A BMC that is silent says nothing about its host, unless the reset cuts the power of both.
            missing = (
                (self._of_manager or was.type == "FullPowerCycle") if look is None else look.newly_missing
            )
            if not missing or self._seen or was.ends_as:
                break
            if missing_since is None:
                missing_since = began
            elif began - missing_since >= _SHORTEST_ABSENCE:
                self._note(away=True)
                break
            time.sleep(0.25)
        if look is None:
            self._note(advanced_at=None)
            return None
        if not look.newly_missing and at_sensors and self._shows_no_restart(look.boot):
            self._note(away=False)
        # A system's reset time that moves only late in its boot would be missed by a probe.
        if restarted(was, look.boot) and (self._of_manager or self._waited() <= self._starts_within):
            session.note(_MOVES, [*sorted({*session.noted(_MOVES, []), self._kind})])
        look = replace(look, task_runs=self._task_runs())
        self._note_if_only_advanced(look)
        if session.answering_until is not None:
            session.answering_until = time.monotonic()
        return look

    def _note_if_only_advanced(self, look: _Look) -> None:
        """An advanced reset time is believed late, since the BMC may yet go down. It is then timed back."""
        record = self._record
        in_order = look.power in ("On", None) and not (look.newly_missing or look.task_runs)
        if not (record.accepted and in_order and advanced(self._was, look.boot)) or self._was.ends_as:
            self._note(advanced_at=None)
            return
        watched = self._session.answering_until is not None
        if not look.all_reading:
            self._note(advanced_at=None)
        elif not self._seen:
            self._note(advanced_at=(record.advanced_at or Moment.now()) if watched else None)
        if not self._seen and self._overdue(look):
            self._note(began=True, unwatched=not watched)

    def _read(self, at_sensors: bool, last: bool, waited: float) -> _Look | None:
        """Notes any sign of the reset. The `last` look waits out a busy BMC, since no other will follow."""
        was, session, pauses = self._was, self._session, self._session.bmc.password_pauses
        try:
            with nullcontext() if last else session.bmc.watching():
                resource, boot = read_boot(session.bmc, was.path)
                power = None if self._of_manager else power_of(resource)
                if self._shows_a_reset(resource, boot, power):
                    self._note(began=True, advanced_at=None)
                if not at_sensors:
                    return _Look(boot, power, waited)
                reading = Counter(session.reading(skip_silent=last or bool(was.lost_earlier)))
            missing = Counter([*was.reading, *was.lost_earlier]) - reading
            return _Look(boot, power, waited, [*missing], bool(Counter(was.reading) - reading))
        except PasswordRefused:
            raise
        except Refusal:
            session.answering_until = None
            self._note(faltered=self._of_manager)
            return None
        finally:
            if session.bmc.password_pauses != pauses:
                session.answering_until = None
                self._note(unwatched=True)

    def _shows_a_reset(self, resource: Document, boot: Boot, power: str | None) -> bool:
        was = self._was
        return (
            restarted(was, boot)
            or (self._record.faltered and may_have_restarted(was, boot))
            or (power not in (None, was.power) and (was.power in ("On", "Off") or power == "Off"))
            or (was.boot_progress == "OSRunning" and boot_progress_of(resource) not in (None, "OSRunning"))
        )

    def _task_runs(self) -> bool:
        """A manager's restart ends its own tasks, so what it says of one afterwards is not believed."""
        record = self._record
        if record.task is None or record.completed or (self._of_manager and self._seen):
            return False
        try:
            progress = record.task.progress(self._session.bmc)
        except FaultFailed as failure:
            self._fail(str(failure))
        self._note(completed=progress == "completed")
        # A read that fails does not show that the task has ended, and the reset may still be waiting in it.
        return progress == "running" or (progress == "unreadable" and not self._seen)

    def _waited(self) -> float:
        """If the time since the request is not known, the wait begins again."""
        now = Moment.now()
        if (waited := now.since(self._record.sent or self._was)) is None:
            self._note(sent=now)
        return waited or 0

    def _fail_for_no_sign(self, look: _Look) -> NoReturn:
        self._fail(
            f"the BMC accepted the {self._was.type} of {self._was.path}, but it had not begun after "
            f"{look.waited:.0f}s. If it can take longer to begin, raise `starts_within`"
        )

    def _fail(self, reason: str) -> NoReturn:
        self._note(failure=reason)
        raise FaultFailed(reason)

    def _note(self, **seen: Any) -> None:
        if (record := self._record.model_copy(update=seen)) != self._record:
            self._record = record
            self._session.note(_LATEST, record.model_dump(mode="json", exclude_defaults=True))
