"""Shows runs as they go, on standard error: live on a terminal, and as plain lines in a pipe."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from faultwright.records.event_types import (
    CaptureTaken,
    EarlierCaptureJudged,
    FaultInjected,
    FaultUndone,
    OutputKept,
    PhaseStarted,
    RunFinished,
    RunPaused,
    RunPrepared,
    RunStarted,
    RunSubmitted,
)
from faultwright.records.events import Event
from faultwright.records.run import Run, titles
from faultwright.syntax.plain_text import escaped, unwrapped
from faultwright.wording import clip
from faultwright_cli.output import terminal
from faultwright_cli.output.sweep_progress import SweepProgress

if TYPE_CHECKING:
    from rich.live import Live

_NEVER_SHOWN = {RunSubmitted.type, RunFinished.type, OutputKept.type}
_TRANSIENT = {CaptureTaken.type, EarlierCaptureJudged.type, RunStarted.type, RunPrepared.type}
"""On a terminal, events of these types are shown only until the next event."""


class Progress:
    def __init__(self, runs: list[Run]) -> None:
        several = len(runs) > 1
        self._prefixes = {
            run.id: f"[{title}{f' on {run.rig}' if run.rig else ''}] " if several else ""
            for run, title in zip(runs, titles(runs, name=40, brief=True), strict=True)
        }
        self._sweeps: dict[str, SweepProgress] = {}
        self._latest: dict[str, str] = {}
        self._terminal = sys.stderr.isatty()
        self._live: Live | None = None

    def event(self, run: str, event: Event) -> None:
        if event.type == RunFinished.type:
            self._latest.pop(run, None)
        # A sweep's faults have no phase, and its cases are shown instead.
        if event.type in _NEVER_SHOWN or (
            event.type in (FaultInjected.type, FaultUndone.type) and not event.phase
        ):
            return
        if event.planned is not None:
            self._sweeps[run] = SweepProgress(event.planned, event.at)
        line, lasting = _describe(event), not (self._terminal and event.type in _TRANSIENT)
        if event.cases and (sweep := self._sweeps.get(run)):
            line, lasting = sweep.advance(event, in_log=not self._terminal)
        self._latest[run] = line = self._prefixes[run] + line
        if event.question or event.type == RunPaused.type:
            del self._latest[run]
        if lasting:
            self.say(line)
        else:
            self._draw()

    def say(self, line: str) -> None:
        with self.hidden():
            terminal.err(line)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Remove the live lines while something else is printed."""
        self.close()
        yield
        self._draw()

    def close(self) -> None:
        if self._live:
            self._live.stop()
            # Never reuse it: on a restart it erases as many lines as it last drew, now other output.
            self._live = None

    def _draw(self) -> None:
        if self._terminal and self._latest:
            from rich.console import Console, Group
            from rich.live import Live
            from rich.spinner import Spinner
            from rich.text import Text

            self._live = self._live or Live(
                console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
            )
            width = self._live.console.width - 3
            lines = (clip(escaped(unwrapped(line)), width) for line in self._latest.values())
            self._live.update(
                Group(*(Spinner("dots", Text(line, "dim")) for line in lines)), refresh=self._live.is_started
            )
            self._live.start(refresh=True)


def _describe(event: Event) -> str:
    if event.type == PhaseStarted.type:
        return f"phase {event.phase}: {event.message}"
    if event.result and event.result.mismatches:
        return f"  MISMATCH {event.message}"
    if event.question:
        return f"WAITING: {event.question.in_words()}"
    if event.type == RunPaused.type:
        return f"PAUSED: {event.message.removeprefix('paused ')}"
    return f"  {event.message}" if event.phase else event.message
