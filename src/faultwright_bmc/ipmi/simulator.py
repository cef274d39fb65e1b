"""One running `ipmi_sim`. It is told things on its console, and asked on its system interface."""

import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from faultwright.vertical import Daemon, Login, Program, Refusal
from faultwright_bmc.ipmi import commands
from faultwright_bmc.ipmi.system_interface import Command, exchange

IPMI_SIM = Program(["ipmi_sim"], "sudo apt-get install openipmi")
LOOPBACK = "127.0.0.1"

GET_SENSOR_READING: Command = (0x04, 0x2D)

_PATIENCE = 60
_LAN = """\
startlan 1
  addr {host} {port}
  priv_limit admin
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid 6661756c74777269676874206970696d
endlan
"""
# The system interface has no login. It takes one connection, which is ours for as long as it runs.
_CONFIG = """\
name "faultwright"
set_working_mc 0x20
{lan}serial 15 {host} {port} codec VM
chassis_control "/bin/sh chassis.sh"
user 2 true "{login.username}" "{login.password}" admin 32 md5
"""
# It only answers, so a monitor cannot switch the power.
_CHASSIS = '[ "$1" = get ] && read -r on < power && echo "power:$on"\n'


def reserve_port(kind: socket.SocketKind, port: int = 0) -> socket.socket:
    """A socket that answers nothing, on a port that a simulator can bind too and no other program is given.

    Trying ports would not do: two simulators can bind one UDP port, and neither notices.
    """
    reserved = socket.socket(type=kind)
    try:
        # With that option, the kernel might choose a port that another simulator has.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, bool(port))
        reserved.bind((LOOPBACK, port))
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    except OSError:
        reserved.close()
        raise
    return reserved


class Simulator:
    """Once it has ended or hangs, every question raises `Refusal`."""

    def __init__(self, folder: Path, login: Login, port: int | None) -> None:
        """With no `port`, it has no LAN interface. It has no readings until it is told them."""
        program = IPMI_SIM.require()
        self._folder, self._marker, self._lost = folder, 0, ""
        with ExitStack() as stack, reserve_port(socket.SOCK_STREAM) as reserved:
            lan = "" if port is None else _LAN.format(host=LOOPBACK, port=port)
            config = _CONFIG.format(lan=lan, host=LOOPBACK, port=reserved.getsockname()[1], login=login)
            (folder / "lan.conf").write_text(config)
            (folder / "bmc.emu").write_text("".join(f"{line}\n" for line in commands.definition()))
            (folder / "chassis.sh").write_text(_CHASSIS)
            self._daemon = Daemon([program, "-c", "lan.conf", "-f", "bmc.emu", "-s", ".", "-p"], folder)
            stack.callback(self._daemon.close)
            self._socket = stack.enter_context(self._connect(reserved.getsockname()))
            self.tell(["noecho"])
            self._stack = stack.pop_all()

    def tell(self, lines: Iterable[str]) -> None:
        """Returns once the console has carried them out."""
        self._marker = self._marker % 255 + 1
        self._daemon.write("".join(f"{line}\n" for line in (*lines, commands.set_marker(self._marker))))
        deadline = time.monotonic() + _PATIENCE
        while self.ask(GET_SENSOR_READING, commands.MARKER)[0] != self._marker:
            if time.monotonic() > deadline:
                raise self._lose("ignores its console")

    def set_power(self, on: bool | None) -> None:
        """With None, it answers a request for the chassis' status with an error."""
        (self._folder / "power").write_text("" if on is None else f"{on:d}\n")

    def ask(self, command: Command, *data: int) -> bytes:
        """The reply, after its completion code. An error is a `Refusal`."""
        if (reply := self.try_asking(command, *data)) is None:
            raise Refusal(f"ipmi_sim refused the IPMI command {bytes([*command, *data]).hex(' ')}")
        return reply

    def try_asking(self, command: Command, *data: int) -> bytes | None:
        """None if its completion code is an error."""
        if self._lost:
            raise Refusal(self._lost)
        try:
            reply = exchange(self._socket, command, bytes(data))
        except TimeoutError:
            raise self._lose(f"has not answered for {_PATIENCE} s") from None
        except OSError:
            raise self._lose("has ended") from None
        return None if reply[0] else reply[1:]

    def answers(self) -> bool:
        with suppress(Refusal):
            return bool(self.ask(GET_SENSOR_READING, commands.MARKER))
        return False

    def close(self) -> None:
        self._stack.close()

    def _connect(self, address: tuple[str, int]) -> socket.socket:
        deadline = time.monotonic() + _PATIENCE
        while self._daemon.status() is None and time.monotonic() < deadline:
            with suppress(ConnectionError, TimeoutError):
                return socket.create_connection(address, _PATIENCE)
            time.sleep(0.005)
        raise Refusal(f"ipmi_sim did not start: {self._daemon.last_words() or 'it said nothing'}")

    def _lose(self, how: str) -> Refusal:
        self._lost = f"the simulator ipmi_sim {how}. That was no injected fault, so nothing is graded on it"
        return Refusal(self._lost)
