import pytest

from faultwright.protocol.workflow import Job
from faultwright.system.clock import Clock
from faultwright_worker.lab.host.equipment import Equipment
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.step_errors import Fenced, RigUnfit


@pytest.fixture
def lock_for(tmp_path):
    def lock_for(database, run, epoch, cleared=0, moves=0):
        lease = {"rig": "a", "epoch": epoch, "cleared": cleared, "moves": moves}
        job = Job(run=run, database=database, manifest="", host="h", **lease)
        return RigLock([Equipment(tmp_path, "rig:a")], job, tmp_path / "alive", 1, Clock())

    return lock_for


def test_a_late_attempt_of_an_earlier_lease_is_fenced(lock_for):
    old, new = lock_for("ours", "old", 1), lock_for("ours", "new", 2)
    old.take(wait_for_dead_owner=True)
    old.mark("closed")
    with pytest.raises(Fenced, match="already restored"):
        old.check()
    new.take(wait_for_dead_owner=True)
    with pytest.raises(Fenced, match="passed to run new"):
        old.check()
    new.mark("closed")
    with pytest.raises(Fenced, match="is over"):
        old.take(wait_for_dead_owner=True)


@pytest.mark.parametrize("left", ["closed", "quarantined"])
def test_a_run_that_moved_off_a_rig_can_take_it_again_once_it_is_released(lock_for, left):
    first, again = lock_for("ours", "run", 1), lock_for("ours", "run", 2, cleared=1, moves=1)
    first.mark(left)
    assert again.closed_as() is None
    again.take(wait_for_dead_owner=True)
    assert again.held() and not first.held()


def test_a_release_does_not_cover_a_later_quarantine_from_another_database(lock_for, tmp_path):
    equipment = Equipment(tmp_path, "rig:a")
    lock_for("ours", "first", 1).mark("closed")
    # Leases that were cancelled before they opened have put the database's epoch ahead of the host's.
    equipment.clear(5)
    lock_for("theirs", "second", 1).mark("quarantined", "it smokes")
    equipment.clear(5)
    with pytest.raises(RigUnfit, match="it smokes"):
        lock_for("ours", "third", 7, cleared=5).take(wait_for_dead_owner=True)
    equipment.clear(7)
    lock_for("theirs", "fourth", 2).take(wait_for_dead_owner=True)
    assert equipment.owner().run == "fourth"
