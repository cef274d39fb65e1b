"""OpenSSH's real server on a loopback port, with keys and settings of its own."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.bmc import free_port
from support.processes import Process, alive
from support.programs import SSHD, require

_ADOPTING = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"
)
"""Runs a program as a subreaper, so that a command whose connection was cut stays its descendant."""
_PASSED_ON = "FAULTWRIGHT_RUN FAULTWRIGHT_MARK NEAR_END"


class Sshd:
    """A far end shares no process, descriptor or tag with its `ssh`, just as on another machine."""

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self._ssh, self._sshd, keygen = map(require, ("ssh", SSHD, "ssh-keygen"))
        folder.mkdir(parents=True)
        for key in ("host", "client"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self._port} {(folder / 'host.pub').read_text()}")

    def __enter__(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        settings = _options(
            ListenAddress=f"127.0.0.1:{self._port}",
            HostKey=self._folder / "host",
            AuthorizedKeysFile=self._folder / "client.pub",
            AuthenticationMethods="publickey",
            StrictModes="no",
            DisableForwarding="yes",
            PermitUserRC="no",
            PidFile="none",
            AcceptEnv=_PASSED_ON,
            SetEnv=f"HOME={self._folder}",  # The shell then reads none of the user's files.
        )
        command = [self._sshd, "-D", "-e", "-f", os.devnull, *settings]
        # From version 9.8, a client whose connections keep breaking is refused for a while.
        lenient = [*command, *_options(PerSourcePenalties="no")]
        if subprocess.run([*lenient, "-t"], capture_output=True).returncode == 0:
            command = lenient
        self._process = Process(
            [sys.executable, "-I", "-S", "-c", _ADOPTING, *command], self._folder / "sshd"
        )
        self._process.until_it_says("Server listening")
        return self

    def __exit__(self, *_):
        far_ends = self.far_ends()
        self._process.sigkill()
        _kill(far_ends)

    def command(self, arguments, folder):
        """The command that runs these arguments at the far end. There, `NEAR_END` is the pid of its `ssh`."""
        settings = _options(
            BatchMode="yes",
            IdentityAgent="none",
            IdentitiesOnly="yes",
            IdentityFile=self._folder / "client",
            UserKnownHostsFile=self._folder / "known_hosts",
            GlobalKnownHostsFile=os.devnull,
            KexAlgorithms="curve25519-sha256",  # The default takes several times as long.
            SendEnv=_PASSED_ON,
            Port=self._port,
        )
        far_end = f"cd {shlex.quote(str(folder))} && exec {shlex.join(arguments)}"
        ssh = [self._ssh, "-F", os.devnull, *settings, "127.0.0.1", far_end]
        return ["sh", "-c", 'export NEAR_END=$$; exec "$@"', "sh", *ssh]

    def far_ends(self):
        """The processes of every connection, and those that have outlived theirs."""
        found = psutil.Process(self._process.pid).children(recursive=True)
        return [each for each in found if alive([each.pid])]

    def is_idle(self):
        """A process can be missed while it passes to another parent, so this looks twice."""
        return not (self.far_ends() or self.far_ends())

    def connection_of(self, pid):
        """The server's processes that carry this far end's connection. There are none once it is cut."""
        with suppress(psutil.NoSuchProcess):
            parents = psutil.Process(pid).parents()
            if self._process.pid in (pids := [each.pid for each in parents]):
                return parents[: pids.index(self._process.pid)]
        return []

    def cut(self, pid):
        """Its `ssh` exits 255, and the far end goes on."""
        _kill(self.connection_of(pid))


def _options(**settings):
    return [f"-o{name}={value}" for name, value in settings.items()]


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
