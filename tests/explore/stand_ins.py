"""What the lab host's code is given in place of its disk, its processes, its substrate and its referee.

Everything above these is the production code: the activities, the steps, the journal, the injector, the
rig's lock, the status of commands, the grader and the restore.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from explore.device import SETTLE
from explore.world import OUTAGE, Orphan
from faultwright.errors import NotFound
from faultwright.grading.verdict import Verdict
from faultwright.records.event_types import PhaseJudged
from faultwright.system.retries import retry
from faultwright.vertical import (
    Endpoint,
    Entity,
    FaultFailed,
    Finding,
    Output,
    Refusal,
    Report,
    Session,
    Verb,
)
from faultwright_worker.lab import faults, run_context
from faultwright_worker.lab.event_sink import EventBuffer
from faultwright_worker.lab.host import rig_commands
from faultwright_worker.lab.host.equipment import Equipment
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.processes import supervised
from faultwright_worker.lab.processes.run import Killed, hung
from faultwright_worker.lab.referee.verdicts import Judged
from faultwright_worker.lab.sources import rig_access
from faultwright_worker.lab.steps import capture, judge

stage = SimpleNamespace(world=None, inputs=None)
"""The world that the stand-ins act on now, and its rig and plan."""

IMAGE_FILE = Path("/image")
COMMAND_TAKES = 3
"""Longer than `settle`, so that counting from a command's start is wrong."""
JUDGING_TAKES = OUTAGE


class Line(dict):
    """A stored record. It is decoded once, however many workers read it."""

    __slots__ = ("decoded",)


def _decode_once(line, decode=records.decode):
    if not hasattr(line, "decoded"):
        line.decoded = decode(line)
    return line.decoded


class JournalFile:
    def __init__(self, path):
        self.torn, self._seen = False, None

    def create(self, first):
        world = stage.world
        world.journal = self._seen = (Line(first),)
        world.torn = False
        world.point("after creating the journal")

    def read(self):
        if (lines := stage.world.journal) is None:
            raise FileNotFoundError
        self.torn, self._seen = stage.world.torn, lines
        return enumerate(lines)

    def unchanged(self):
        return self._seen is stage.world.journal

    def append(self, record):
        world, kind = stage.world, record["kind"]
        if world.dying:
            world.die()
        trouble = world.point(f"writing `{kind}`", "torn write", "crash once it is written")
        if trouble == "torn write":
            world.torn = True
            world.die()
        world.journal = self._seen = (*world.journal, Line(record))
        world.torn = self.torn = False
        if kind == "done":
            world.device.reported |= set(record["injection"]["targets"])
        if trouble:
            world.die()
        return len(world.journal) - 1

    def at(self, offset):
        return stage.world.journal[offset]


class _Nowhere:
    """A path at which nothing is kept."""

    def __truediv__(self, name):
        return self

    def mkdir(self, **options):
        pass

    def glob(self, pattern):
        return ()


class Transcript:
    """It keeps nothing."""

    def __init__(self, file, clock):
        pass

    def follow(self, what, run, command):
        return run(command)

    def taken(self, at_least):
        return nullcontext(b"")


class RunFolder:
    journal = work = image = inputs = command_status = transcript = collecting = ledger = _Nowhere()

    def __init__(self, path):
        pass

    def cleanup(self):
        return stage.world.closed

    def record_cleanup(self, cleanup):
        stage.world.point("writing `closed`")
        stage.world.closed = cleanup

    def delete_work(self):
        pass


class SimulatedEquipment(Equipment):
    def __init__(self, address):
        self.address, self.record = address, "its owner record"

    def owner(self):
        return stage.world.owner

    def write(self, owner):
        if owner.run != "rival":
            stage.world.point(f"writing the owner record as {owner.state}")
        stage.world.owner = owner

    def restrictions(self):
        return {}

    def try_lock(self):
        orphan = stage.world.orphan
        return None if orphan and orphan.supervised else 1

    def unlock(self, descriptor):
        pass

    def worker_lives(self, owner):
        return owner.run == "rival"


@dataclass(frozen=True, kw_only=True)
class Host(LabHost):
    name, evidence_cache, runs_folder, lock_file = "lab", SimpleNamespace(put=len), _Nowhere(), "lock"

    @property
    def boot_id(self):
        return f"boot {stage.world.boot}"

    def equipment(self, addresses):
        return list(map(SimulatedEquipment, addresses))


_ENDINGS = (
    "fails",
    "acts and fails",
    "loses its connection",
    "loses its connection, and acts later",
    "hangs, and acts later",
    "is killed",
)
_WITH_THE_WORKER = (
    "is orphaned",
    "is orphaned, and its supervisor dies",
    "is orphaned, and its intent is damaged",
    "dies with the worker",
)


class Commands(supervised.SupervisedCommands):
    """A command's arguments are what it does to the device, and to which parts."""

    def _read(self):
        return stage.world.command_status

    def _write(self, text):
        stage.world.point("announcing a command")
        stage.world.command_status = text

    def _lives(self, family):
        return bool(stage.world.orphan)

    def _supervise(self, command, announced, *, changes):
        what, *parts = (each for each in command.arguments if each != str(IMAGE_FILE))
        return _change(what, parts, command.timeout) if changes else Output(_probe(*parts), "", "")


def _probe(part):
    device = stage.world.device
    if device.habits.probe == "unsure":
        return 2
    return 0 if part in device.faulty or (part == "image" and device.image == "ours") else 1


def _change(what, parts, timeout):
    world = stage.world
    name = " ".join([what, *parts])
    # Where no probe can tell, a command that exits 0 is believed. docs/guarantee.md states that limit.
    lies = ["exits 0 without effect"] * (world.device.habits.probe == "honest")
    trouble = world.point(f"starting `{name}`", *_ENDINGS, *lies, *_WITH_THE_WORKER)
    _touch()
    world.command_status += "started 1\n"
    if what == "install":
        _begin_install(writes=trouble != "exits 0 without effect")
    elif what == "inject":
        _test_the_image()
    if trouble in _WITH_THE_WORKER:
        if trouble != "dies with the worker":
            world.orphan = Orphan(world.now + OUTAGE, (what, parts), supervised="supervisor" not in trouble)
        if "damaged" in trouble and world.journal and world.journal[-1]["kind"] == "intent":
            world.journal, world.torn = world.journal[:-1], True
        world.die()
    world.sleep(timeout if trouble == "hangs, and acts later" else COMMAND_TAKES)
    if trouble is None or "acts" in trouble:
        world.act(world.now + OUTAGE * ("later" in (trouble or "")), what, parts)
    world.sleep(0)
    if trouble in ("hangs, and acts later", "is killed"):
        world.command_status += "hung\n" if "hangs" in trouble else "exited -9\n"
        raise hung(timeout) if "hangs" in trouble else Killed("was killed")
    status = (255 if "connection" in trouble else 1) if trouble in _ENDINGS else 0
    if what == "inject" and not trouble:
        status = int(world.device.habits.reports_failure)
        world.device.reported |= set() if status else set(parts)
    world.command_status += f"exited {status}\n"
    return Output(status, "", "")


def _begin_install(*, writes):
    device = stage.world.device
    if not device.spare_installs or device.image == "ours":
        stage.world.violate("installed its image twice")
    device.spare_installs, device.image = 0, "half" if writes else device.image


def _test_the_image():
    if not stage.world.device.runs_our_image:
        stage.world.violate("tested a device that did not run its image")


def _touch():
    world = stage.world
    if world.rival_until is not None or world.closed:
        world.violate("touched a rig that it had given up")


class Board(Session):
    """Its entities read whatever is wrong with them, so they are no help in confirming a fault."""

    def endpoint(self, capture):
        return Endpoint("board")

    def entities(self):
        if stage.world.device.habits.image and stage.world.device.down:
            raise Refusal("no answer")
        return [Entity(part, "reading") for part in "ab"]

    def restore(self, faults):
        pass


class Reset(Verb):
    """It begins a second after the request. With a probe that is `unsure`, it leaves no trace."""

    verb = "reset"
    interrupts = True

    def remember(self, session):
        return stage.world.device.count("inject", "b")

    def apply(self, session, before):
        world = stage.world
        trouble = world.point(
            "sending the reset", "is lost", "loses its reply", "is refused", "fails as a task"
        )
        _touch()
        if trouble == "is refused":
            raise Refusal("not now")
        if trouble == "fails as a task":
            world.device.reported |= {"failed task"}
        elif trouble != "is lost":
            world.device.later(world.now + 1, "reset", "b")
        if trouble in ("is lost", "loses its reply"):
            raise OSError("no answer")

    def landed(self, session, before):
        device = self._device()
        return None if device.habits.probe == "unsure" else device.count("inject", "b") > before

    def recovered(self, session, before):
        device = self._device()
        return not device.down and not any(what == "reset" for _, what, _ in device.pending)

    def settle(self, session):
        return SETTLE

    def lasts(self, session):
        return False

    def _device(self):
        if "failed task" in stage.world.device.reported:
            raise FaultFailed("the task failed")
        return stage.world.device


class Referees:
    """One referee, which flags whatever it can see. A capture's digest is the names of those parts."""

    def __init__(self, *, folders, **options):
        self.folders = folders
        self.host = SimpleNamespace(evidence_cache=SimpleNamespace(fetch=self._lacking))

    def _lacking(self, digest):
        raise NotFound("no report is kept, so no finding is known to be new")

    def unreported(self):
        return self

    def of(self, arm):
        self.arm = arm
        return self

    def capture(self, endpoint):
        stage.world.point("taking a capture")
        _test_the_image()
        return "".join(sorted(stage.world.device.shown)), False

    def validate(self, sample):
        pass

    require_answer = validate

    def judge(self, samples, healthy):
        stage.world.sleep(JUDGING_TAKES)
        findings = tuple(Finding(part, "is faulty") for part in samples[-1].digest)
        verdict = Verdict(int(bool(findings)), Report(findings, checked=2))
        return Judged(verdict, "report", samples[0].number, samples[-1].number)


class Grades(EventBuffer):
    """Keeps only the events that the checks read, which saves a fifth of the time."""

    def emit(self, event):
        if isinstance(event, PhaseJudged):
            super().emit(event)


def _try_before_retrying(attempt, clock, *, on, attempts):
    """The same as `retry`, which takes longer to set up than a simulated probe takes to run."""
    try:
        return attempt()
    except Exception as error:
        if not on(error):
            raise
    return retry(attempt, clock, on=on, attempts=attempts - 1)


def _one_after_another(first, *others):
    result = first()
    for each in others:
        each()
    return result


@contextmanager
def installed():
    replacements = [
        (run_context, "JournalFile", JournalFile),
        (run_context, "RunFolder", RunFolder),
        (run_context, "Transcript", Transcript),
        (run_context, "RunInputs", lambda *arguments: stage.inputs),
        (run_context, "Referees", Referees),
        (run_context, "EventBuffer", Grades),
        (rig_commands, "retry", _try_before_retrying),
        (faults, "check_programs", lambda commands: None),
        (rig_access.RigAccess, "obtain_image", lambda *arguments: IMAGE_FILE),
        (rig_access, "SupervisedCommands", Commands),
        (supervised, "new_tag", lambda: "tag"),
        (records, "decode", _decode_once),
        (capture, "together", _one_after_another),
        (judge, "together", _one_after_another),
    ]
    with ExitStack() as stack:
        for module, name, stand_in in replacements:
            stack.enter_context(patch.object(module, name, stand_in))
        yield
