import asyncio
import os
import select
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from faultwright.errors import FaultwrightError
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli.temporal.binary import find_temporal
from faultwright_cli.temporal.quick_start import launcher
from faultwright_cli.temporal.server import TemporalServer

# The server inherits the parent's output, which therefore ends only when both have.
PARENT = """
import asyncio, os, sys, time
from pathlib import Path
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli.temporal.server import TemporalServer
server = TemporalServer(Path(sys.argv[1]), Path(sys.argv[2]), ChildCleanup(), keep_fds=[os.dup(1)])
server.start()
asyncio.run(server.connect())
print(server.address, flush=True)
time.sleep(120)
"""


@pytest.fixture(scope="module")
def binary(needs_server):
    configured = os.environ.get("FAULTWRIGHT_TEMPORAL_BIN")
    return find_temporal(Path(configured) if configured else None)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "é ?#% state"


@pytest.fixture
def make_server(binary, folder):
    made = []
    with closing(ChildCleanup()) as child_cleanup:

        def make(binary=binary, **ports):
            made.append(TemporalServer(binary, folder, child_cleanup, **ports))
            return made[-1]

        yield make
        for server in made:
            server.stop()


def child_at(server):
    port = server.address.rpartition(":")[2]
    (child,) = (
        each
        for each in psutil.Process().children()
        if each.status() != psutil.STATUS_ZOMBIE and port in each.cmdline()
    )
    return child


@pytest.mark.parametrize("size", [0, 300 << 20])
def test_only_a_large_program_is_run_by_its_loader_and_it_keeps_the_servers_name(tmp_path, size):
    program = Path(shutil.copy(shutil.which("cat"), tmp_path / "cat"))
    os.truncate(program, max(size, program.stat().st_size))
    with launcher(program, tmp_path) as command:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    seen = psutil.Process(process.pid)
    name, hashed = seen.name(), Path(f"/proc/{process.pid}/exe").stat().st_size
    assert process.communicate(b"it runs")[0] == b"it runs"
    assert (name, hashed < 10 << 20) == ("temporal" if size else "cat", True)
    assert list(tmp_path.iterdir()) == [program]


@pytest.mark.parametrize(("which", "purpose"), [("port", "server"), ("ui_port", "UI")])
def test_taken_port_is_refused_by_number(make_server, which, purpose):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(FaultwrightError, match=f"port {port} for the Temporal {purpose} is taken"):
            make_server(**{which: port}).start()


@pytest.mark.parametrize(
    ("ports", "cause"), [({"port": 70000}, "not a port"), ({"port": 7233, "ui_port": 7233}, "cannot share")]
)
def test_impossible_ports_are_refused(make_server, ports, cause):
    with pytest.raises(FaultwrightError, match=cause):
        make_server(**ports).start()


def test_program_that_is_no_server_is_reported_with_its_output(make_server, tmp_path):
    wrong = tmp_path / "temporal"
    wrong.write_text("#!/bin/sh\necho no such command >&2\nexit 3\n")
    wrong.chmod(0o755)
    server = make_server(wrong)
    server.start()
    with pytest.raises(FaultwrightError, match=r"(?s)exit code 3.*no such command"):
        asyncio.run(server.connect())


def test_workflow_survives_a_killed_server_and_a_new_one_in_its_folder(make_server):
    async def scenario():
        server = make_server()
        server.start()
        client = await server.connect()
        started = await client.start_workflow("Kept", id="kept", task_queue="nobody")
        address, victim = server.address, child_at(server)
        listening = {each.laddr.ip for each in victim.net_connections() if each.status == "LISTEN"}
        assert listening == {"127.0.0.1"}

        supervisor = asyncio.create_task(server.supervise())
        victim.kill()
        while victim.is_running() and not supervisor.done():  # noqa: ASYNC110 (a process has no event)
            await asyncio.sleep(0.02)
        await server.connect()
        assert server.address == address
        assert (await started.describe()).run_id == started.result_run_id
        supervisor.cancel()
        server.stop()

        successor = make_server()
        successor.start()
        found = await (await successor.connect()).get_workflow_handle("kept").describe()
        assert (found.run_id, found.status.name) == (started.result_run_id, "RUNNING")

    asyncio.run(scenario())


def test_server_killed_in_its_first_start_leaves_a_usable_folder(make_server, folder):
    first = make_server()
    first.start()
    first.stop()
    (folder / "temporal.db").write_bytes(b"half a database")
    second = make_server()
    second.start()
    assert asyncio.run(second.connect()).namespace == "default"


def test_server_dies_with_a_killed_parent(binary, folder):
    command = [sys.executable, "-c", PARENT, binary, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as parent:
        try:
            assert parent.stdout.readline().startswith(b"127.0.0.1:")
            children = psutil.Process(parent.pid).children()
            assert sum("start-dev" in child.cmdline() for child in children) == 1
            assert any(child.cwd() == str(folder) for child in children)
        finally:
            parent.kill()
        assert select.select([parent.stdout], [], [], 30)[0]
        assert parent.stdout.read() == b""
