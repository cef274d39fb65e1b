"""Every verb on the parts of two real machines, judged by an oracle that reads only the raw documents."""

import json
import random
import re
from collections import Counter
from functools import cache, partial
from itertools import accumulate

import pytest

from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.vertical import Context, Disable, NoOptions, Refusal, Remove, Set, Trip
from faultwright_bmc.redfish.recorded_tree import read_mockup
from faultwright_bmc.redfish.session import RedfishSession
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.sensor import Rename, Threshold

VERBS = (Health, Trip, Absent, Remove, Disable, Set)
READINGS = ("Reading", "ReadingCelsius", "ReadingVolts", "SpeedRPM", "PowerConsumedWatts")
HEALTHY_WORDS = re.compile(
    r"/(DetectorState|StatusIndicator|CurrentState|OperationalStatus/0|DriveState|RollupStatus)"
    r"=(OK|Normal|Ready)"
)
DERIVED = re.compile(
    r"/Status/HealthRollup$|Summary/|Redundancy/[^/]+/Status/|(Subsystem|LeakDetection)#/Status/"
    r"|/DellSystem/\w+Status$"
)


def flat(node, pointer):
    """Every object and value by its pointer. An element is keyed by what it is, since positions shift."""
    yield pointer, node
    if isinstance(node, dict):
        for key, value in node.items():
            yield from flat(value, f"{pointer}/{key}")
    elif isinstance(node, list):
        for position, item in enumerate(node):
            keys = ("DataSourceUri", "@odata.id", "Name") if isinstance(item, dict) else ()
            identity = next((item[key] for key in keys if item.get(key)), position)
            yield from flat(item, f"{pointer}/{str(identity).replace('/', '|')}")


class Oracle:
    def __init__(self, documents):
        self.documents = documents
        self.nodes = dict(each for path, document in documents.items() for each in flat(document, f"{path}#"))
        objects = {pointer: node for pointer, node in self.nodes.items() if isinstance(node, dict)}
        self.excerpts = {at: node["DataSourceUri"] for at, node in objects.items() if "DataSourceUri" in node}
        self.things = {at: node for at, node in objects.items() if node.keys() & {"Status", "PowerLimit"}}
        marks = {at: set(self._marks(at, node)) for at, node in self.things.items()}
        alike = Counter((mark, self._form(at)) for at, each in marks.items() for mark in each)
        self.marks = {
            at: {mark for mark in each if mark[0] == "serial" or alike[mark, self._form(at)] == 1}
            for at, each in marks.items()
        }

    def _form(self, at):
        return self.things[at].get("@odata.type", "")

    def _marks(self, at, node):
        """Within a machine, or one of the GB200's chassis, an `Id` or a `Name` means one thing."""
        scope = at.split("/")[4] if "/Chassis/" in at and "Enclosure" not in at else ""
        if node.get("SerialNumber") and "Processor" in self._form(at):
            yield "serial", node["SerialNumber"]
        if "Chassis" in self._form(at) and scope:
            return
        for key in ("Id", "Name"):
            if re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]| .* ", str(node.get(key))) and "/Settings" not in at:
                yield key, scope, node[key], "Interface" in at and self._form(at)

    def views(self, address):
        """The pointers of all objects that show the thing at this address."""
        found = {at for at, node in self.things.items() if address in (at.rstrip("#"), node.get("@odata.id"))}
        found = {at for at in found if "/Settings" not in at}
        assert found, address
        while True:
            marks = set().union(*(self.marks[at] for at in found))
            if (wider := found | {at for at, each in self.marks.items() if each & marks}) == found:
                break
            found = wider
        paths = {at[:-1] for at in found if at.endswith("#")}
        found |= {at for at, source in self.excerpts.items() if source in paths}
        found |= {f"{at}/SpeedPercent" for at in found}
        found |= {f"{path}/{below}#" for path in paths for below in ("Metrics", "Settings")}
        for at in list(found):
            copies = self.nodes.get(f"{at}/Oem/Dell", {}).values()
            found |= {f"{each.get('@odata.id')}#" for each in copies if isinstance(each, dict)}
        return found & self.nodes.keys()

    def check(self, fault, entity, served):
        changed = {path: each for path, each in served.items() if each is not self.documents[path]}
        now = dict(pair for path, each in changed.items() if each for pair in flat(each, f"{path}#"))
        views = self.views(entity.address)
        for at in views:
            node = now.get(at) if at.partition("#")[0] in changed else self.nodes[at]
            assert self.shows(fault, entity, at, node), f"{at} still looks healthy"
        old = dict(pair for path in changed for pair in flat(self.documents[path], f"{path}#"))
        for at in old.keys() | now.keys():
            before, after = old.get(at), now.get(at)
            if (
                isinstance(before, dict | list)
                or isinstance(after, dict | list)
                or repr(before) == repr(after)
            ):
                continue
            assert None in (before, after) or type(before) is type(after), f"{at} changed its type"
            assert self.may_change(fault, views, at), f"{at} is of another part"

    def shows(self, fault, entity, at, node):
        if fault.verb == "remove" or node is None:
            return fault.verb == "remove" and node is None
        status = node.get("Status")
        readings = [node[key] for key in READINGS if node.get(key) is not None]
        if fault.verb in ("disable", "absent"):
            state = {"disable": "Disabled", "absent": "Absent"}[fault.verb]
            return not readings and (not status or status["State"] == state)
        if fault.verb == "set":
            return all(abs(each - fault.to) < 1 for each in readings)
        if fault.verb == "trip" and any(abs(each - entity.value) < 0.05 * each for each in readings):
            return False
        words = (f"{pointer}={value}" for pointer, value in flat(node, ""))
        return (not status or status["Health"] == "Critical") and not any(map(HEALTHY_WORDS.search, words))

    def may_change(self, fault, views, at):
        above = [*accumulate(at.split("/"), lambda head, key: f"{head}/{key}")][::-1]
        holder = next((each for each in above if each in views or each in self.things), None)
        if holder in views or at.endswith("@odata.etag"):
            return True
        if fault.verb != "remove":
            return fault.verb in ("health", "trip", "absent") and bool(DERIVED.search(at))
        # What is under a removed part goes with it, and so do links to either.
        gone = tuple(f"{self.nodes[each].get('@odata.id', each)}/".replace("#", "") for each in views)
        objects = [self.nodes[each] for each in above if isinstance(self.nodes.get(each), dict)]
        links = [at, *(each.get("DataSourceUri") or each.get("@odata.id") for each in objects)]
        is_gone = any(f"{link}/".replace("#", "").startswith(gone) for link in links)
        return is_gone or at.endswith("@odata.count") or "Summary/" in at


@cache
def recording(folder):
    tree = read_mockup(folder)
    return tree, Oracle(tree.documents)


class Machine:
    def __init__(self, folder, scratch):
        self.tree, self.oracle = recording(folder)
        self.session = RedfishSession(NoOptions(), Context(scratch), self.tree)
        self.applied = AppliedFaults(self.session)

    def served(self):
        return {path: self.session.resource(path) for path in self.tree.documents}

    def inject(self, verb, entity):
        """None if the entity cannot take this fault."""
        try:
            fault = verb.aimed_at(entity)
            fault.check(self.session)
            before = json.loads(json.dumps(fault.remember(self.session)))
        except Refusal:
            return None
        self.applied.add(id(fault), fault, partial(fault.apply, self.session, before))
        assert fault.landed(self.session, before) is not False
        return fault


@pytest.fixture(params=["dell-idrac", "nvidia-gb200"])
def machine(request, test_data, tmp_path):
    return Machine(test_data / "vendor-dumps" / request.param, tmp_path)


@pytest.fixture
def dell(test_data, tmp_path):
    return Machine(test_data / "vendor-dumps" / "dell-idrac", tmp_path)


def one_of_each_kind(entities):
    shuffled = random.Random(13).sample(entities, len(entities))
    shuffled.sort(key=lambda each: each.low is not None or each.high is not None)
    return {each.kind: each for each in shuffled if each.presence == "reading"}.values()


def test_a_fault_shows_in_every_view_and_in_no_other_part_until_it_is_undone(machine):
    first, tried = json.dumps(machine.served()), Counter()
    for entity in one_of_each_kind(machine.session.entities()):
        for verb in VERBS:
            if fault := machine.inject(verb, entity):
                machine.oracle.check(fault, entity, machine.served())
                machine.applied.take_back([id(fault)])
                assert machine.served() == machine.tree.documents
                tried[verb] += 1
    assert min(tried[verb] for verb in VERBS) >= 3
    assert json.dumps(machine.served()) == first


def test_the_oracle_objects_to_each_view_that_is_left_out_and_to_a_neighbour(dell):
    fan, other = map(dell.session.observe, ("System Board Fan1A", "System Board Fan2A"))
    fault = dell.inject(Trip, fan)
    served = dell.served()
    views = {at.partition("#")[0] for at in dell.oracle.views(fan.address)}
    assert sorted(path.split("/", 5)[5] for path in views) == [
        "Sensors/Fan.Embedded.1A",
        "Thermal",
        "ThermalSubsystem/Fans/Fan.Embedded.1A",
    ]
    for path in views:
        with pytest.raises(AssertionError, match="still looks healthy"):
            dell.oracle.check(fault, fan, {**served, path: dell.tree.documents[path]})
    dell.inject(Health, other)
    with pytest.raises(AssertionError, match="is of another part"):
        dell.oracle.check(fault, fan, dell.served())


@pytest.mark.parametrize("seed", range(8))
def test_an_undo_in_any_order_leaves_what_the_other_faults_alone_would(dell, test_data, tmp_path, seed):
    draw = random.Random(seed)
    entities = [each for each in dell.session.entities() if each.kind in ("fan", "memory", "drive")]
    entities = draw.sample(entities, 5)
    plan = [
        (draw.choice([Health, Health, Trip, Disable, Set, Rename, Threshold]), each) for each in entities * 2
    ]
    plan += [(draw.choice([Absent, Remove]), each) for each in entities[:3]]
    plan = list(dict.fromkeys(plan))
    faults = {each: fault for each in plan if (fault := dell.inject(*each))}
    undone = draw.sample(list(faults), len(faults) // 2)
    for each in undone:
        dell.applied.take_back([id(faults[each])])
    fresh = Machine(test_data / "vendor-dumps" / "dell-idrac", tmp_path)
    assert all(fresh.inject(*each) for each in faults if each not in undone)
    assert dell.served() == fresh.served() != dell.tree.documents


def test_related_names_each_entity_whose_rollup_changes(dell):
    entities = dell.session.entities()

    def critical():
        statuses = {each.name: dell.session.view(each.address).get("Status", {}) for each in entities}
        return {name for name, status in statuses.items() if status.get("HealthRollup") == "Critical"}

    for entity in one_of_each_kind(entities):
        if fault := dell.inject(Health, entity):
            assert critical() - {entity.name} == set(entity.related)
            assert entity.kind == "system" or "System.Embedded.1" in entity.related
            dell.applied.take_back([id(fault)])


def test_every_status_is_an_entitys_unless_it_is_derived_or_a_setting(machine):
    covered = set().union(*(machine.oracle.views(each.address) for each in machine.session.nameable()))
    rest = re.compile(
        r"Subsystem#$|LeakDetection#$|Summary$|Redundancy/|NetworkProtocol|/Oem/|HostWatchdogTimer"
    )
    assert [at for at in machine.oracle.things.keys() - covered if not rest.search(at)] == []


def test_a_sweep_of_sensors_has_the_entities_that_the_index_alone_gives(machine):
    alone = [each for each in machine.session.main_entities() if not each.part]
    assert [each for each in machine.session.entities() if not each.part] == alone
    assert Counter(each.presence for each in alone) in (
        {"reading": 34, "disabled": 41},
        {"reading": 227, "disabled": 9},
    )
    names = Counter(each.name for each in machine.session.entities())
    assert all(names[each.name] == 1 for each in machine.session.entities() if each.part)


@pytest.mark.parametrize(
    ("called", "name", "kind", "part"),
    [
        ("Fan 1A", "System Board Fan1A", "fan", False),
        ("Power supply 2", "PS2 Status", "power supply", True),
        ("DIMM.Socket.A1", "DIMM A1", "memory", True),
        ("CPU.Socket.2", "CPU 2", "processor", True),
        ("Disk.Bay.0:Enclosure.Internal.0-1", "PCIe SSD in Slot 0 in Bay 1", "drive", True),
        ("/redfish/v1/Chassis/Enclosure.Internal.0-1/", "PCIe SSD Backplane 1", "chassis", True),
        ("System", "System.Embedded.1", "system", True),
    ],
)
def test_a_healthy_part_is_reading_under_any_of_its_names(dell, called, name, kind, part):
    entity = dell.session.observe(called)
    assert (entity.name, entity.presence, entity.kind, entity.part) == (name, "reading", kind, part)
    assert (called in entity.aliases) == (called != "System" and not called.startswith("/"))
