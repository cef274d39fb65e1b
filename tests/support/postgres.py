"""A PostgreSQL server of a test's own, on loopback. It ends when the test's process does."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import psycopg

from faultwright.system.child_cleanup import ChildCleanup
from support import conda
from support.processes import alive, wait_for
from support.servers import check_marked

# Tests kill processes and never cut the power, so what was written needs no flush.
_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=32MB")


def reserve_port():
    """A bound, idle socket. A server can listen beside it, and nobody else is given its port meanwhile."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def until_blocked(database, who):
    """Returns once some transaction on the database's server waits for a lock."""

    def someone_waits():
        with database.read() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar()

    wait_for(someone_waits, who)


@cache
def binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    for initdb in filter(None, [shutil.which("initdb"), *reversed(debian)]):
        folder = Path(initdb).resolve().parent
        with suppress(OSError, subprocess.CalledProcessError):
            asked = [folder / "postgres", "--version"]
            subprocess.run(asked, check=True, capture_output=True, cwd="/", **unprivileged())
            return folder
    # Root's own cache is closed to the user who runs the server.
    return conda.installed("postgresql", None if os.geteuid() else Path("/var/cache/faultwright"))


class Postgres:
    """Use it as a context. `revive` uses the same port and data again after a `sigkill`."""

    def __init__(self):
        check_marked("PostgreSQL")
        self._folder, self._user = Path(tempfile.mkdtemp(prefix="faultwright-postgres-")), unprivileged()
        self._reservation, self._child_cleanup = reserve_port(), ChildCleanup()
        self.port, self.password = self._reservation.getsockname()[1], secrets.token_hex(8)
        (self._folder / "password").write_text(self.password)
        for path in (self._folder, self._folder / "password") if self._user else ():
            os.chown(path, self._user["user"], self._user["group"])
        flags = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        made = subprocess.run(
            [binaries() / "initdb", *flags, "--encoding=UTF8", "--locale=C", "data"],
            cwd=self._folder,
            capture_output=True,
            text=True,
            **self._user,
        )
        assert made.returncode == 0, made.stderr
        self.revive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        self._child_cleanup.close()
        self._reservation.close()
        shutil.rmtree(self._folder)

    def revive(self):
        settings = [f"--{each}" for each in (*_SETTINGS, f"port={self.port}")]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [binaries() / "postgres", "-D", "data", *settings],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._user,
            )
        self._child_cleanup.watch(self._process.pid)
        wait_for(self._answers, "PostgreSQL")

    def _answers(self):
        assert self._process.poll() is None, self.log
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    @property
    def log(self):
        return (self._folder / "log").read_text(errors="replace")

    def sigkill(self):
        """Every process of the server."""
        self._process.send_signal(signal.SIGSTOP)
        children = psutil.Process(self._process.pid).children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self._child_cleanup.kill(self._process.pid)
        self._process.wait()
        wait_for(lambda: not alive(child.pid for child in children), "PostgreSQL's processes to end")

    def url(self, database):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """Returns its URL."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self.url(name)
