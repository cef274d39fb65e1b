"""What can befall a run. Each takes the world, the run's id and the sprung trap, if there is one."""

import shutil
import signal
import time

from temporalio.api.enums.v1 import PendingActivityState

from support.lab import descendants, kill
from support.processes import wait_for


def worker(world, run, held):
    """A command that it was running lives on, beside the next worker."""
    world.worker.sigkill()
    world.start_worker()


def child(world, run, held):
    """The rig's command, or the referee."""
    kill(held.pid)


def worker_and_child(world, run, held):
    world.worker.sigkill()
    kill(held.pid)
    world.start_worker()


def temporal(world, run, held):
    world.kill_temporal()


def service(world, run, held):
    """The API, the workflows' worker and the Temporal server at once."""
    world.restart_service()


def pause(world, run, held):
    """Stop the worker until Temporal gives up on the attempt, and keep that trapped until its retry runs."""

    def attempt():
        time.sleep(0.2)  # Each question is a new connection, which is too dear to make without a break.
        described = world.temporal(lambda client: client.get_workflow_handle(run).describe())
        pending = described.raw_description.pending_activities
        [step] = [each for each in pending if each.activity_type.name != "upload"]
        return step.attempt, step.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED

    stale, _ = wait_for(lambda: (found := attempt())[1] and found, "an attempt to run")
    world.worker.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: attempt()[0] > stale, "the attempt to time out")
    finally:
        world.worker.send_signal(signal.SIGCONT)
    wait_for(lambda: attempt()[1], "the retry")


def reboot(world, run, held):
    """Every process dies, the temporary and lock folders are wiped, and the devices lose their faults."""
    world.worker.send_signal(signal.SIGSTOP)
    kill(*descendants(world.worker.pid), *([held.pid] if held else []))
    world.worker.sigkill()
    world.service.process.sigkill()
    for folder in (world.temporary, world.faultwright.folder / "locks"):
        shutil.rmtree(folder, ignore_errors=True)
    world.temporary.mkdir()
    for device in world.lab.devices.values():
        device.note("reboot")
    world.lab.new_boot()
    world.service.start()
    world.start_worker()


def lost_journal(world, run, held):
    world.worker.sigkill()
    world.journal(run).unlink(missing_ok=True)
    world.start_worker()
