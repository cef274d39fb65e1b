"""What can befall a run. Each takes the world, the run's id and the sprung trap, if there is one."""

import shutil
import signal
import time
from contextlib import suppress

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.service import RPCError

from chaos.rigs import near_end, supervisor_of
from support.lab import command_line, descendants, kill
from support.processes import wait_for


def worker(world, run, held):
    """A command that it was running lives on, beside the next worker."""
    world.worker.sigkill()
    world.start_worker()


def child(world, run, held):
    """The rig's command, or the referee. What the command has started, here or over `ssh`, is left."""
    kill(near_end(held))


def worker_and_child(world, run, held):
    command = near_end(held)
    world.worker.sigkill()
    kill(command)
    world.start_worker()


def supervisor(world, run, held):
    """The process that holds the rig's lock for the command, and would record how that ends."""
    kill(supervisor_of(held))


def worker_and_supervisor(world, run, held):
    """The command lives on, with nobody to hold the rig's lock for it."""
    world.worker.sigkill()
    kill(supervisor_of(held))
    world.start_worker()


def cut(world, run, held):
    """The server's side of an `ssh` connection."""
    world.lab.sshd.cut(held.pid)


def temporal(world, run, held):
    world.kill_temporal()


def service(world, run, held):
    """The API, the workflows' worker and the Temporal server at once."""
    world.restart_service()


def pause(world, run, held):
    """Stop the worker until Temporal gives up on the attempt, and keep that trapped until its retry runs."""

    def attempt():
        time.sleep(0.2)  # Each question is a new connection, which is too dear to make without a break.
        described = world.workflow(run, lambda handle: handle.describe())
        pending = described.raw_description.pending_activities
        if not (steps := [each for each in pending if each.activity_type.name != "upload"]):
            return 0, False  # The run is between two steps.
        [step] = steps
        return step.attempt, step.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED

    def running():
        # The strike before this one may have killed Temporal, which is still starting.
        with suppress(RuntimeError, RPCError):
            return (found := attempt())[1] and found

    stale, _ = wait_for(running, "an attempt to run")
    world.worker.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: attempt()[0] > stale, "the attempt to time out")
    finally:
        world.worker.send_signal(signal.SIGCONT)
    # A trap in the BMC does not hold the retry, so that may be over already.
    wait_for(lambda: (found := attempt())[1] or found[0] <= stale, "the retry")


def reboot(world, run, held):
    """Every process dies, the temporary and lock folders are wiped, and the devices lose their faults.

    The BMC is another machine, and goes on.
    """
    world.worker.send_signal(signal.SIGSTOP)
    doomed = {*descendants(world.worker.pid), *world.lab.local_processes()}
    while doomed:
        kill(*doomed)
        doomed = {*world.lab.local_processes(), *(each.pid for each in world.lab.sshd.far_ends())}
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


def can_reach(disturbance, world, held):
    """An earlier strike may have killed or orphaned the trapped process, or left this one no victim."""
    if disturbance is pause:
        trapped = world.worker.pid if held.point.startswith("holding-") else near_end(held)
        return trapped in (world.worker.pid, *descendants(world.worker.pid))
    if disturbance is cut:
        return bool(world.lab.sshd.connection_of(held.pid))
    if disturbance in (supervisor, worker_and_supervisor):
        return bool(supervisor_of(held))
    return bool(near_end(held) if disturbance in (child, worker_and_child) else command_line(held.pid))
