"""Makes the moves that `protocol.decide` names, and journals each before it touches the rig."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, assert_never

from faultwright.errors import Refusal, Unproved
from faultwright.plugins.substrate import Session
from faultwright.records.event_types import InstallInDoubt
from faultwright.records.events import Answer, Decision, Question
from faultwright.records.wire import updated
from faultwright.syntax.fields import show_duration
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.rig_commands import CommandFailed, InstallCommands, RigCommandRunner
from faultwright_worker.lab.journal import memos, records
from faultwright_worker.lab.journal.injector import Lock
from faultwright_worker.lab.journal.records import Install
from faultwright_worker.lab.journal.state import Journal, Notes
from faultwright_worker.lab.sources.provisioning import protocol
from faultwright_worker.lab.sources.provisioning.protocol import Move, Seen
from faultwright_worker.lab.sources.provisioning.readiness import Look, Watch, look_at
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import NeedsDecision


@dataclass(kw_only=True)
class Installer:
    journal: Journal
    image: str
    """Its name, for messages."""
    runner: RigCommandRunner
    open_session: Callable[[], Session[Any]]
    lock: Lock
    clock: StepClock
    redact: Callable[[str], str]
    emit: Emit
    watch: Watch | None = None

    def next_move(self, offered: Callable[[], InstallCommands], decision: Decision | None) -> Move:
        """Looks at the rig, and changes nothing there. `offered` has the inventory's commands."""
        install = self.journal.install
        if install is None:
            seen, answer = Seen(self.runner.holds_image(offered())), None
        else:
            install = self._see_to_its_end(install)
            answer = decision.decision if decision and decision.question == install.question else None
            seen = self._look(install, answer)
        return protocol.decide(install, seen, answer, torn=self.journal.may_lack_an_intent)

    def make(self, move: Move, offered: Callable[[], InstallCommands]) -> None:
        """Raises `Unproved` for an install that has failed, and `NeedsDecision` for one in doubt."""
        match move:
            case "skip":
                look = look_at(self.open_session)
                self._write(
                    Install(
                        number=0,
                        commands=offered(),
                        ready=True,
                        version=shown_version(look.version, self.redact),
                    )
                )
            case "install":
                self._install(offered())
            case "assume":
                self._write(self._next_intent(offered()))
            case "wait":
                self.clock.sleep(_pause(self._latest.commands))
            case "ready":
                assert self.watch
                with suppress(OSError):  # A restore that has no journal then knows that the install is over.
                    self.runner.processes.announce("", 0)
                self._write(
                    updated(
                        self._latest,
                        ready=True,
                        version=shown_version(self.watch.latest.version, self.redact),
                    )
                )
            case "ask":
                self._ask()
            case "failed" | "not_there" | "never_ready":
                self._fail(self._why(move))
            case _:
                assert_never(move)

    @property
    def _latest(self) -> Install:
        assert self.journal.install
        return self.journal.install

    def _write(self, install: Install) -> Install:
        self.journal.write(records.InstallNoted(install=install))
        return install

    def _next_intent(self, commands: InstallCommands) -> Install:
        self.watch = None
        return Install(number=self.journal.next_install_number(), commands=commands)

    def _install(self, commands: InstallCommands) -> None:
        with self.lock.locked():
            self.lock.check()
            self.clock.raise_if_stopping()
            if self.journal.recall(memos.READING_BEFORE_INSTALL) is None:
                Notes(self.journal).clear()  # The password that one image refused, the next may take.
            install, deadline = self._next_intent(commands), self.clock.monotonic() + commands.timeout
            self.runner.processes.announce(install.question, commands.timeout)
            self._write(install)
            try:
                self.runner.install(commands)
            except Refusal:
                self._write(updated(install, ending="not_started"))
                raise
            except CommandFailed as failure:
                ending = self.runner.processes.ending(install.question)
                self._write(updated(install, ending=ending, trouble=self.redact(str(failure))))
            else:
                self._write(self._after_exit_0(install, deadline))

    def _see_to_its_end(self, install: Install) -> Install:
        """For a command that outlived its worker. A probe would see it half done."""
        if install.ending:
            return install
        with self.lock.locked():
            ending = self.runner.processes.ending(install.question)
            unstarted = self.runner.processes.never_started(install.question)
            if ending == "succeeded":
                deadline = self.clock.monotonic() + install.commands.timeout
                return self._write(self._after_exit_0(install, deadline))
        return self._write(updated(install, ending="not_started" if unstarted else ending))

    def _after_exit_0(self, install: Install, deadline: float) -> Install:
        """A process that it left may be the flasher itself. Only the probe can show it to be harmless."""
        clock, commands = self.clock.unstoppable(), install.commands
        while self.runner.processes.left_running(install.question) and not self.runner.holds_image(commands):
            if clock.monotonic() > deadline:
                limit = show_duration(commands.timeout)
                trouble = f"the install command left a process that is still running after {limit}"
                return updated(install, ending="cut_off", trouble=trouble)
            clock.sleep(_pause(commands))
        return updated(install, ending="succeeded")

    def _look(self, install: Install, answer: Answer | None) -> Seen:
        if install.ending in ("not_started", "failed"):
            return Seen(None)
        commands, began = install.commands, self.clock.monotonic()
        holds = self.runner.holds_image(commands)
        vouched = protocol.is_vouched_for(install, holds, answer)
        look = self._fitness(commands) if vouched else Look("it is not known to hold the image")
        self.watch = watch = (self.watch or Watch(began)).after(look, self.clock.monotonic())
        before = self.journal.recall(memos.READING_BEFORE_INSTALL)
        return Seen(
            holds,
            answers=not look.problem,
            ready=watch.is_ready(
                before,
                commands.settle,
                commands.ready_timeout,
                max(began, watch.steady_since or began),
                had_version=bool(self.journal.recall(memos.VERSION_BEFORE_INSTALL)),
            ),
            overdue=began - watch.began >= commands.ready_timeout,
        )

    def _fitness(self, commands: InstallCommands) -> Look:
        try:
            look = look_at(self.open_session)
        except Refusal as refusal:
            self._fail(f"after the install of image {self.image}, {refusal}")
        problem = look.problem or self.runner.health_after(commands)
        return Look(problem) if problem else look

    def _ask(self) -> NoReturn:
        install = self._latest
        if not install.asked:
            self._write(updated(install, asked=True))
        self.watch = None  # The person's time is not the rig's.
        self.emit(InstallInDoubt(key=f"doubt/{install.question}", message=self.doubt))
        answers: list[Answer] = ["landed", "not_landed", "abort"]
        raise NeedsDecision(Question(key=install.question, kind="in_doubt", text=self.doubt, answers=answers))

    @property
    def doubt(self) -> str:
        install = self._latest
        unseen = "exited 0" if install.ending == "succeeded" else "was not seen to end well"
        trouble = (install.trouble or f"the install command {unseen}").rstrip(".")
        probe = "the probe does not confirm it" if install.commands.probe else "the rig has no probe for it"
        return f"it is not known whether image {self.image} was installed: {probe}, and {trouble}"

    def _why(self, move: Move) -> str:
        install, image = self._latest, f"image {self.image}"
        waited = show_duration(install.commands.ready_timeout)
        if move == "failed":
            trouble = install.trouble or "the install command failed while the worker was down"
            return f"installing {image} failed: {trouble}"
        if move == "not_there":
            return f"{waited} after the install of {image}, the probe says that the rig does not hold it"
        assert self.watch
        return f"the rig was not ready {waited} after the install of {image}: {self.watch.latest.problem}"

    def _fail(self, reason: str) -> NoReturn:
        failure = self.redact(reason)
        self._write(updated(self._latest, failure=failure))
        raise Unproved(failure)


def _pause(commands: InstallCommands) -> float:
    """Seconds between two looks."""
    return min(max(commands.settle / 5, 0.25), 2)


def shown_version(version: str | None, redact: Callable[[str], str]) -> str | None:
    return redact(version)[:200] if version else None
