"""Made-up nights of a lab: as measured runs for the pure functions, or stored in a service as suites."""

import json
import math
import random
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import count

from faultwright.history import comparing
from faultwright.history.measures import Measured, measure
from faultwright.history.series import history_of
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.events import Cleanup, Event, RunImage
from faultwright.records.requests import RunOptions, Submission, Tags
from faultwright.records.run import RunSummary, fold
from faultwright.records.suite import Member, NewSuite, SuiteSummary
from faultwright.records.wire import updated
from faultwright.store import runs, transitions
from support import toy
from support.made_up_runs import START, capture, injection

OUTCOMES = {"P": "passed", "F": "failed", "I": "incomplete"}


@dataclass(frozen=True)
class Made:
    """A run. With `tags` it asked for those and landed on `rig`, and otherwise it asked for `rig`."""

    name: str = "fans"
    outcome: str = "passed"
    variables: dict = field(default_factory=dict)
    rig: str | None = "sled-1"
    tags: tuple = ()
    facts: dict = field(default_factory=lambda: {"build": "1"})
    facts_later: dict | None = None
    referee: str | None = "0.1"
    ready: tuple = ()
    detect: float | None = None
    interval: float = 5
    cases: tuple = ()
    revision: str = "first"
    file: str = "fans.yaml"
    rerun: bool = False
    refused: bool = False
    image: RunImage | None = None

    def events(self):
        made = {"tier": "memory", "referee": "toy", "mode": "presence", "referee_path": "/toy"}
        parts = [("prepared", {"provenance": {**made, "referee_version": self.referee}})]
        parts += [("facts", {"facts": facts}) for facts in (self.facts, self.facts_later) if facts]
        for number, seconds in enumerate(self.ready):
            reset = injection(number, description="reset", ready_after=seconds)
            parts.append(("ready", {"injection": reset}))
        parts += self._detection() if self.detect is not None else []
        if self.cases:
            parts += [("chosen", {"planned": len(self.cases)}), ("case", {"cases": self.cases})]
        return [Event(key=f"{n}", type=kind, message="", **part) for n, (kind, part) in enumerate(parts)]

    def _detection(self):
        """The referee sees the fault at the first capture after `detect` seconds."""
        times = [0.2 + n * self.interval for n in range(math.ceil(self.detect / self.interval) + 1)]
        taken = [capture(n, at=START + timedelta(seconds=at)) for n, at in enumerate(times, 1)]
        found = {"captures": len(times), "capture": len(times), "seconds": times[-1]}
        parts = [
            ("phase", {}),
            ("injected", {"injection": injection(99, description="pull", phase=1)}),
            *(("captured", {"capture": each}) for each in taken),
            ("judged", {"result": {"outcome": self.outcome, "detections": [found]}}),
        ]
        return [(kind, {**part, "phase": 1}) for kind, part in parts]

    def scenario(self):
        written = {**json.loads(toy.scenario(self.name)), "format": "faultwright/1"}
        written["phases"][0]["note"] = self.revision
        return json.dumps({**written, **({"vars": self.variables} if self.variables else {})})


def refused(name="fans", **fields):
    return Made(name, "incomplete", rig=None, refused=True, **fields)


def spelt(outcomes, **fields):
    """One night for each letter of a text such as `PPFI`. A field that is a list has a value for each."""
    return [
        [Made(outcome=OUTCOMES[letter], **{k: v[n] if isinstance(v, list) else v for k, v in fields.items()})]
        for n, letter in enumerate(outcomes)
    ]


def builds(names):
    return [{"build": name} for name in names]


class Nights:
    """Suites as the pure functions take them. The suite of night 3 is `s3`, and its first run `3.0`."""

    def __init__(self, nights):
        positions, self._cases = count(1), {}
        self.suites = [
            [self._measured(made, night, f"{night}.{n}", next(positions)) for n, made in enumerate(own)]
            for night, own in enumerate(nights)
        ]

    def _measured(self, made, night, id, position):
        about = {"name": made.name, "outcome": made.outcome, "variables": made.variables, "rig": made.rig}
        at = START + timedelta(days=night)
        summary = RunSummary(
            id=id, state="finished", suite=f"s{night}", created_at=at, image=made.image, **about
        )
        run = fold(summary, [] if made.refused else made.events())
        self._cases[id] = run.scorecard.results if run.scorecard else []
        inputs = {} if made.refused else {"revision": made.revision, "file": made.file}
        asked = {"tags": made.tags} if made.tags else {"rig": made.rig}
        measures = updated(measure(run), **inputs)
        return Measured(
            position=position,
            summary=summary,
            measures=measures,
            refused=made.refused,
            rerun=made.rerun,
            **asked,
        )

    def history(self, name="fans"):
        return history_of(name, self._named(name), self.suites[-1], limit=20)

    def series(self):
        [only] = self.history().series
        return only

    def compare(self, before=0, after=-1, **of_after):
        def side(night, **fields):
            own = self.suites[night]
            about = {"id": own[0].summary.suite, "name": "nightly", "state": "finished", "created_at": START}
            return comparing.Side(SuiteSummary(**about, **fields), own)

        return comparing.compare(side(before), side(after, **of_after), self)

    def _named(self, name):
        return [run for own in self.suites for run in own if run.summary.name == name]

    def around(self, run):
        mates = next(own for own in self.suites if run in own)
        return [*self._named(run.summary.name), *mates]

    def cases(self, run):
        return self._cases[run.summary.id]


def member(made):
    rig = Tags(tags=list(made.tags)) if made.tags else made.rig
    return Member(Submission(scenario=made.scenario(), scenario_path=made.file).bundle(), RunOptions(rig=rig))


def finish(service, run, made, night=0):
    """Record what a lab host would have said."""
    reason = {"passed": "every expectation held", "failed": "phase 1: no finding"}.get(
        made.outcome, "cancelled"
    )
    result = RunResult(run=run, outcome=made.outcome, reason=reason, cleanup=Cleanup(state="restored"))
    with service.uow.write() as connection:
        transitions.record(connection, StepRecord(run=run, events=made.events()))
        transitions.finish(connection, result)
        runs.change(connection, run, job={}, rig=made.rig, created_at=START + timedelta(days=night))


def store(service, nights):
    """Submit and finish each night as a suite. Returns their ids."""
    ids = []
    for night, own in enumerate(nights):
        suite = service.resources.suites.submit_suite(NewSuite(name="nightly", members=[*map(member, own)]))
        for run, made in zip(suite.runs, own, strict=True):
            finish(service, run.id, made, night)
        ids.append(suite.id)
    return ids


REGRESSION, SLOWDOWN = 4, 7
"""The nights on which a new build came, with the first one breaking fan 2 and the second the time to boot."""


def ten_nights(seed):
    """Those two, and a flaky `power cycle`. All else that happens is noise.

    Times scatter by 6%, each night is up to 4% faster or slower as a whole, and detections fall to either
    side of a capture. One run is three times too slow, one is cancelled, and one rig is always slower. The
    facts have an uptime and the id of a boot.
    """
    rng = random.Random(seed)
    flakes = {rng.choice((0, 1, 2)), rng.choice((4, 5)), rng.choice((7, 8, 9))}
    outlier, cancelled = rng.randrange(10), rng.choice((1, 2, 3, 6, 9))

    def night(number):
        load, build = rng.uniform(0.96, 1.04), f"2.{(number >= REGRESSION) + (number >= SLOWDOWN)}"

        def noisy(seconds):
            return round(seconds * load * rng.lognormvariate(0, 0.06), 2)

        def facts():
            return {"build": build, "uptime": str(rng.randrange(10**6)), "boot": f"{rng.getrandbits(32):08x}"}

        def made(name, passes=True, boots=(), **fields):
            about = {"facts": facts(), "facts_later": facts() if boots else None, "file": f"{name}.yaml"}
            return Made(
                name, "passed" if passes else "failed", ready=(*map(noisy, boots),), **about, **fields
            )

        fans = [
            made("fans", fan != 2 or number < REGRESSION, variables={"fan": str(fan)}, detect=noisy(10))
            for fan in (1, 2, 3)
        ]
        rig = rng.choice((1, 2, 3))
        return [
            *fans[:2],
            replace(fans[2], outcome="incomplete") if number == cancelled else fans[2],
            made("soak", boots=[95 if number >= SLOWDOWN else 60] * 5, rig="sled-2"),
            made("power cycle", number not in flakes, boots=[30], rig="sled-2"),
            made("host reset", boots=[120 if number == outlier else 40], rig="sled-2"),
            made("any sled", boots=[35 if rig == 3 else 20], rig=f"sled-{rig}", tags=("sled",)),
        ]

    return [night(number) for number in range(10)]
