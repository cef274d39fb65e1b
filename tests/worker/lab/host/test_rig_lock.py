import pytest

from faultwright.protocol.workflow import Job
from faultwright_worker.lab.host.rig_lock import Equipment, RigLock
from faultwright_worker.lab.step_errors import Fenced, RigUnfit


@pytest.fixture
def claim(tmp_path):
    def claim(database, run, epoch, cleared=0):
        job = Job(run=run, database=database, manifest="", host="h", rig="a", epoch=epoch, cleared=cleared)
        return RigLock(tmp_path, ["rig:a"], job, tmp_path / "alive", 1)

    return claim


def test_a_late_attempt_of_an_earlier_lease_is_fenced(claim):
    old, new = claim("ours", "old", 1), claim("ours", "new", 2)
    old.take(patient=True)
    old.mark("closed")
    with pytest.raises(Fenced, match="already restored"):
        old.check()
    new.take(patient=True)
    with pytest.raises(Fenced, match="passed to run new"):
        old.check()
    new.mark("closed")
    with pytest.raises(Fenced, match="is over"):
        old.take(patient=True)


def test_a_release_does_not_cover_a_later_quarantine_from_another_database(claim, tmp_path):
    equipment = Equipment(tmp_path, "rig:a")
    claim("ours", "first", 1).mark("closed")
    # Leases that were cancelled before they opened have put the database's epoch ahead of the host's.
    equipment.clear(5)
    claim("theirs", "second", 1).mark("quarantined", "it smokes")
    equipment.clear(5)
    with pytest.raises(RigUnfit, match="it smokes"):
        claim("ours", "third", 7, cleared=5).take(patient=True)
    equipment.clear(7)
    claim("theirs", "fourth", 2).take(patient=True)
    assert equipment.owner().run == "fourth"
