"""The contract fails for each way of breaking it."""

from contextlib import closing
from pathlib import Path

import pytest

from faultwright.testing import TierContract
from faultwright.testing.contract import Bench
from faultwright.vertical import Disable, Endpoint, Entity, Model, Session, Tier


class Setup(Model):
    folder: Path


class Lamps(Session):
    """A sound external tier: a lamp is off while a file of its name exists."""

    def endpoint(self, capture):
        return Endpoint(str(self.setup.folder))

    def entities(self):
        return [
            Entity(name, "disabled" if (self.setup.folder / name).exists() else "reading") for name in "ab"
        ]

    def disable(self, entity):
        (self.setup.folder / entity).touch()

    def restore(self, faults):
        for name in "ab":
            (self.setup.folder / name).unlink(missing_ok=True)


class Inert(Lamps):
    def disable(self, entity):
        pass


class NeverRestores(Lamps):
    def restore(self, faults):
        pass


class Toggles(Lamps):
    def restore(self, faults):
        was_off = (self.setup.folder / "a").exists()
        super().restore(faults)
        if faults and not was_off:
            self.disable("a")


class BreaksANeighbour(Lamps):
    def restore(self, faults):
        super().restore(faults)
        self.disable("b")


class ResetsOnOpening(Lamps):
    def __init__(self, setup, context):
        super().__init__(setup, context)
        self.restore(())


class AlwaysLanded(Disable):
    def landed(self, session, before):
        return True


class IdleUndo(Disable):
    def undo(self, session, before):
        pass


class RemembersASet(Disable):
    def remember(self, session):
        return {"a"}


class InjectsInCheck(Disable):
    def check(self, session):
        session.disable("b")


def failures(folder, session, state, verb):
    class Contract(TierContract):
        tier = Tier("lamps", "", Setup, session, state)
        patience = 0

    found = []
    for name in [name for name in vars(TierContract) if name.startswith("test_")]:
        (folder / name).mkdir()
        try:
            with closing(Bench(Contract(), {"folder": folder / name}, verb(entity="a"), folder)) as bench:
                getattr(Contract(), name)(bench)
        except AssertionError as error:
            found.append(str(error))
    return found


def test_the_tier_that_the_others_break_passes(tmp_path):
    assert failures(tmp_path, Lamps, "external", Disable) == []


@pytest.mark.parametrize(
    ("session", "state", "verb", "problem"),
    [
        (Inert, "external", Disable, "`landed` is not True after `apply`"),
        (NeverRestores, "external", Disable, "still shows after the first restore"),
        (Toggles, "external", Disable, "still shows after the second restore"),
        (BreaksANeighbour, "external", Disable, "the entities differ after the first restore"),
        (ResetsOnOpening, "external", Disable, "`landed` is not True after the crash"),
        (Lamps, "process", Disable, "still shows in a new session of a `process` tier"),
        (Lamps, "external", AlwaysLanded, "`landed` is True before `apply`"),
        (Lamps, "external", IdleUndo, "still shows after the undo"),
        (Lamps, "external", RemembersASet, "cannot be journaled"),
        (Lamps, "external", InjectsInCheck, "`check` or `remember` changed the substrate"),
    ],
)
def test_a_broken_tier_or_verb_fails(tmp_path, session, state, verb, problem):
    assert problem in "\n".join(failures(tmp_path, session, state, verb))
