"""The simulated BMC: it makes a simulator show a `Machine`, and reads back what that shows."""

import secrets
import socket
from dataclasses import dataclass
from pathlib import Path

from faultwright.vertical import Login
from faultwright_bmc.ipmi.commands import set_counts, set_scanning
from faultwright_bmc.ipmi.machine import SENSORS, Machine, Sensor
from faultwright_bmc.ipmi.sel import Sel
from faultwright_bmc.ipmi.simulator import GET_SENSOR_READING, LOOPBACK, Simulator, reserve_port
from faultwright_bmc.ipmi.system_interface import Command

_GET_CHASSIS_STATUS: Command = (0x00, 0x01)
_SET_GLOBAL_ENABLES: Command = (0x06, 0x2E)
_GET_GLOBAL_ENABLES: Command = (0x06, 0x2F)
_GET_CHANNEL_INFO: Command = (0x06, 0x42)
_LAN_CHANNEL, _LOGGING, _SCANNING = 1, 0x08, 0x40


@dataclass(frozen=True)
class Reading:
    counts: int
    scanning: bool
    status: int
    """The bits of `Limit` or of `Supply`."""


class Bmc:
    """It starts a simulator when it is first used. A silent one keeps its address."""

    def __init__(self, folder: Path, sel: Sel) -> None:
        self.machine = Machine()
        self.login = Login("faultwright", secrets.token_hex(8))
        self._folder, self._sel = folder, sel
        self._simulator: Simulator | None = None
        self._port = 0
        self._reserved: socket.socket | None = None
        """Holds the port whenever no simulator listens on it."""

    @property
    def simulator(self) -> Simulator:
        return self._simulator or self.show()

    @property
    def address(self) -> str:
        return f"ipmi://{LOOPBACK}:{self._port}"

    def show(self) -> Simulator:
        """Call it after each change of `machine`. It writes nothing to the log."""
        machine = self.machine
        # A running simulator cannot be taken off the network, so one without a LAN takes its place.
        if self._simulator and self.is_on_network() != machine.on_network:
            self._stop()
        simulator = self._simulator or self._start()
        simulator.set_power(machine.powered if machine.reports_power else None)
        simulator.ask(_SET_GLOBAL_ENABLES, _LOGGING if machine.logs_events else 0)
        lines = []
        for name, sensor in SENSORS.items():
            lines.append(set_scanning(sensor, on=machine.sensors[name].scanning))
            lines += set_counts(sensor, machine.shown(sensor))
        simulator.tell(lines)
        return simulator

    def reset(self) -> None:
        """Healthy again, with a new simulator if the last one was lost."""
        self.machine = Machine()
        if self._simulator and self._simulator.answers():
            self.show()
        elif self._simulator:
            self.close()

    def reading(self, sensor: Sensor) -> Reading:
        counts, flags, status = self.simulator.ask(GET_SENSOR_READING, sensor.number)[:3]
        return Reading(counts, bool(flags & _SCANNING), status)

    def is_powered(self) -> bool | None:
        """None if it does not say."""
        status = self.simulator.try_asking(_GET_CHASSIS_STATUS)
        return None if status is None else bool(status[0] & 1)

    def logs_events(self) -> bool:
        return bool(self.simulator.ask(_GET_GLOBAL_ENABLES)[0] & _LOGGING)

    def is_on_network(self) -> bool:
        return self.simulator.try_asking(_GET_CHANNEL_INFO, _LAN_CHANNEL) is not None

    def close(self) -> None:
        for each in (self._simulator, self._reserved):
            if each:
                each.close()
        self._simulator, self._reserved, self._port = None, None, 0

    def _start(self) -> Simulator:
        self._reserved = self._reserved or reserve_port(socket.SOCK_DGRAM)
        self._port, on_network = self._reserved.getsockname()[1], self.machine.on_network
        self._folder.mkdir(exist_ok=True)
        self._simulator = Simulator(self._folder, self.login, self._port if on_network else None)
        if on_network:
            self._reserved.close()
            self._reserved = None
        self._sel.load(self._simulator)
        return self._simulator

    def _stop(self) -> None:
        assert self._simulator
        self._reserved = self._reserved or reserve_port(socket.SOCK_DGRAM, self._port)
        self._simulator.close()
        self._simulator = None
