"""The `qemu` tier on a real QEMU. It runs no firmware: a stand-in serves the device's reading as Redfish."""

import json
import socket
import subprocess
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import ValidationError

from faultwright.vertical import Context, Disable, Fail, Refusal, Remove, Set
from faultwright_bmc.redfish.server import Server
from faultwright_bmc.tiers.mock import MockSetup, mock_tree
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.qmp import Monitor
from support.processes import documents, wait_for
from support.programs import require

INLET = {"path": "/machine/peripheral/inlet", "property": "temperature"}
TMP42X = {"tmp421": 0x21, "tmp422": 0x22, "tmp423": 0x23}
LIMIT = {"Name": "upper critical", "Direction": "greater than", "Value": 55}


@dataclass
class Machine:
    folder: Path
    process: subprocess.Popen

    def __post_init__(self):
        self.monitor = Monitor(self.folder / "own.sock", 30)
        self.hot, self.release = threading.Event(), threading.Event()
        self.release.set()
        self.server = Server(self._answer)
        paths = {"INLET": {**INLET, "scale": 1000}}
        self.setup = {"target": self.server.url, "qmp": str(self.folder / "qmp.sock"), "sensor_paths": paths}

    def raw(self):
        return self.monitor.execute("qom-get", **INLET)

    def writes(self):
        """From QEMU's own trace."""
        lines = (self.folder / "trace").read_text().splitlines()
        return [
            json.loads(line[line.index("{") :])["arguments"]["value"] for line in lines if "qom-set" in line
        ]

    def session(self, notes=None, **setup):
        return QEMU.session(QEMU.setup(**self.setup | setup), Context(self.folder, notes=notes or {}))

    def set_extended_mode(self, address):
        """Write the device's first configuration register through the I2C controller, as firmware would."""
        bus, control, command, byte = 0x1E78A080, 0x00, 0x14, 0x20
        writes = [(control, 1), (byte, address << 1), (command, 3)]
        writes += [(byte, 0x09), (command, 2), (byte, 0x04), (command, 2), (command, 0x20)]
        with socket.socket(socket.AF_UNIX) as qtest, qtest.makefile("rw") as lines:
            qtest.connect(str(self.folder / "qtest.sock"))
            for register, value in writes:
                print(f"writel {bus + register:#x} {value:#x}", file=lines, flush=True)
                assert lines.readline() == "OK\n"

    def _answer(self, link):
        sensor = {"name": "INLET", "reading": self.raw() / 1000, "upper_critical": 55}
        if sensor["reading"] > 55:
            self.hot.set()
            self.release.wait(60)
        return mock_tree(MockSetup(entities=[sensor], firmware="stand-in")).reply(link)


@pytest.fixture
def machine(tmp_path_factory, needs_server):
    folder = tmp_path_factory.mktemp("q")
    arguments = (
        "-M romulus-bmc -S -display none -serial none -monitor none -nic none "
        "-trace handle_qmp_command -D trace "
        "-qmp unix:qmp.sock,server=on,wait=off -qmp unix:own.sock,server=on,wait=off "
        "-device tmp105,bus=aspeed.i2c.bus.1,address=0x4d,id=inlet "
        "-accel tcg -qtest unix:qtest.sock,server=on,wait=off -qtest-log /dev/null "
        + " ".join(
            f"-device {kind},bus=aspeed.i2c.bus.1,address={at},id={kind}" for kind, at in TMP42X.items()
        )
    )
    with subprocess.Popen([require("qemu-system-arm"), *arguments.split()], cwd=folder) as process:
        try:
            wait_for(lambda: listening(folder / "own.sock"), "QEMU's socket")
            machine = Machine(folder, process)
            with closing(machine.server):
                machine.monitor.execute("qom-set", **INLET, value=24_700)
                yield machine
        finally:
            process.kill()


def listening(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def test_a_value_reads_back_within_precision_and_another_session_restores_the_first(machine):
    session, first, fault = machine.session(), machine.raw(), Set(entity="INLET", to=41.7)
    before = fault.remember(session)
    assert fault.landed(session, before) is False
    fault.apply(session, before)
    assert (machine.raw(), fault.landed(session, before), session.holds("INLET", 41.72)) == (
        41_699,
        True,
        False,
    )
    fault.undo(session, before)
    assert machine.raw() == first
    session.set_value("INLET", -3)
    machine.session(json.loads(json.dumps(session.context.notes))).restore(())
    assert machine.raw() == first


def test_what_qemu_cannot_do_is_refused_and_changes_nothing(machine):
    session, first = machine.session(), machine.raw()
    assert [QEMU.accepts(verb) for verb in (Set, Remove, Disable, Fail)] == [True, False, False, False]
    for value in (128, -128.5, "nan", 1e308):
        with pytest.raises(Refusal, match="out of range"):
            session.check_value("INLET", value)
    with pytest.raises(Refusal, match=r"'INLET': QEMU refused qom-set.*out of range"):
        session.set_value("INLET", 500)
    with pytest.raises(Refusal, match="Did you mean 'INLET'"):
        session.observe("INLE")
    with pytest.raises(Refusal, match="'X': QEMU refused qom-get"):
        machine.session(sensor_paths={"X": {**INLET, "property": "heat"}}).entities()
    assert machine.raw() == first


def takes(attempt, value):
    try:
        attempt("T", value)
    except Refusal:
        return False
    return True


@pytest.mark.parametrize(
    ("kind", "extended", "lowest", "above"),
    [
        ("tmp105", False, -128, 128),
        *((kind, False, -40, 127) for kind in TMP42X),
        ("tmp421", True, -55, 150),
    ],
)
def test_the_check_and_qemu_agree_at_both_ends_of_a_devices_range(machine, kind, extended, lowest, above):
    device = INLET if kind == "tmp105" else {"path": kind, "property": "temperature0"}
    if extended:
        machine.set_extended_mode(TMP42X[kind])
    session = machine.session(sensor_paths={"T": {**device, "scale": 1000, "extended": extended}})
    for value, fits in ((lowest - 0.001, False), (lowest, True), (above - 0.001, True), (above, False)):
        assert (takes(session.check_value, value), takes(session.set_value, value)) == (fits, fits), value
        assert not fits or session.holds("T", value)


def test_a_busy_or_dead_qemu_is_refused_with_the_cause(machine):
    with socket.socket(socket.AF_UNIX) as other:
        other.connect(machine.setup["qmp"])
        assert other.recv(1)
        for _ in range(4):
            with pytest.raises(Refusal, match="one client at a time"):
                machine.session(timeout="100ms").entities()
    session = machine.session()
    wait_for(lambda: listening(machine.setup["qmp"]))
    session.set_value("INLET", 30)
    machine.process.kill()
    machine.process.wait()
    with pytest.raises(Refusal, match="Is QEMU running"):
        session.restore(())


def test_the_equipment_is_the_qmp_address_which_only_the_host_may_give(tmp_path):
    for qmp, equipment in (("localhost:4444", "127.0.0.1:4444"), ("q.sock", str(tmp_path / "q.sock"))):
        assert (
            QEMU.equipment(QEMU.setup.model_validate({"qmp": qmp}, context={"base": tmp_path})) == equipment
        )
    for setup in ({"qmp": "q.sock"}, {"sensor_paths": {"INLET": INLET}}):
        with pytest.raises(ValidationError, match="local run only"):
            QEMU.setup.model_validate(setup, context={"untrusted": True})


def test_a_killed_run_reattaches_sets_nothing_twice_and_restores(machine, faultwright, tmp_path):
    board = {"Exposes": [{"Name": "INLET", "Type": "TMP75", "Thresholds": [LIMIT]}]}
    phases = [
        {"expect": {"referee": {"exit": 0}}},
        {
            "action": {"set": {"entity": "INLET", "to": 90}},
            "expect": {"referee": {"exit": 1, "findings": {"names": ["INLET"]}}},
        },
    ]
    head = {
        "format": "qa-scenario/2",
        "substrate": "qemu",
        "referee": "bmc-sensor-audit",
        "config": "board.json",
    }
    (tmp_path / "board.json").write_text(json.dumps(board))
    (tmp_path / "hot.yaml").write_text(json.dumps({**head, "setup": machine.setup, "phases": phases}))
    first = machine.raw()
    machine.release.clear()
    process = faultwright.start("run", tmp_path / "hot.yaml")
    wait_for(
        lambda: machine.hot.is_set() or process.poll() is not None, "the referee to ask for a hot reading"
    )
    process.sigkill()
    machine.release.set()
    assert machine.raw() == 90_000, process.err

    (run,) = documents(faultwright("resume", "--json").out)
    assert (run["exit_code"], run["cleanup"]["state"]) == (0, "restored"), run
    assert "recovered" in [each["type"] for each in run["incidents"]]
    assert run["facts"][0]["values"]["firmware"] == "stand-in"
    assert (machine.writes().count(90_000), machine.raw()) == (1, first)
