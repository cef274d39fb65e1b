"""Scenarios of any size, in the shapes whose cost could grow faster than they do."""

import json

from support.roll_call import CLEAN


def doing(repeat=1, **action):
    return {"action": action, "repeat": repeat}


def setting(name, to=2, repeat=1):
    return doing(repeat, set={"entity": name, "to": to})


def names(size):
    return [f"e{number}" for number in range(size)]


def group(size, *phases):
    return {"repeat": size, "phases": phases}


ON_FEW_ENTITIES = {
    "undo last": lambda n: [setting("a", repeat=n), doing(n, undo="last")],
    "undo on a pile": lambda n: [group(n, setting("a"), setting("a", 3), doing(undo="last"))],
    "undo by verb": lambda n: [group(n, setting("a"), doing(disable="a"), doing(undo="disable"))],
    "undo by name": lambda n: [group(n, setting("a"), doing(remove="b"), doing(undo="b"))],
    "undo all": lambda n: [setting("a", repeat=n), doing(undo="all")],
    "different faults": lambda n: [*(setting("a", to) for to in range(n)), doing(n, undo="last")],
    "spare values": lambda n: [doing(n, drive={"entity": "a", "values": [*range(n)]}), doing(n, undo="last")],
    "baselines": lambda n: [group(n, {"baseline": True, "window": 2}, setting("a") | CLEAN | {"window": 2})],
}
ON_MANY_ENTITIES = {
    "oldest first": lambda n: [
        *(doing(remove=each) for each in names(n)),
        *(doing(undo=e) for e in names(n)),
    ],
    "newest first": lambda n: [*map(setting, names(n)), doing(n, undo="last")],
    "wide drive": lambda n: [doing(drive={"entities": {each: [2] for each in names(n)}}), doing(undo="e0")],
}
RENAMES = {
    "many names": lambda n: [
        *(doing(rename={"entity": each, "to": f"new {each}"}) for each in names(n)),
        *(doing(undo=each) for each in names(n)),
        {"expect": {"substrate": {"new e1": "absent"}}},
    ],
    "back and forth": lambda n: [
        group(n, doing(rename={"entity": "a", "to": "x"}), doing(rename={"entity": "x", "to": "a"})),
        doing(2 * n, undo="last"),
    ],
}


def sized(shape, size, substrate="memory", **keys):
    """For the `roll-call` referee."""
    phases = (ON_FEW_ENTITIES | ON_MANY_ENTITIES | RENAMES)[shape](size)
    present = [*"abc", *([] if shape in ON_FEW_ENTITIES else names(size))]
    setup = {"entities": [{"name": name, "reading": 1} for name in present]}
    head = {"format": "faultwright/1", "substrate": substrate, "referee": "roll-call", "config": "roll.json"}
    return json.dumps({**head, "setup": setup, "phases": [*phases, CLEAN], **keys}, indent=1)
