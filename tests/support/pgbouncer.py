"""A PgBouncer of a test's own, on loopback, with its default settings wherever it has them."""

from contextlib import closing, contextmanager, suppress

import psycopg

from faultwright.system.child_cleanup import ChildCleanup
from support.postgres import reserve_port, unprivileged
from support.processes import Process, wait_for
from support.programs import PGBOUNCER, require

_SETTINGS = """\
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = {mode}
default_pool_size = {size}
"""


@contextmanager
def pooled(postgres, folder, mode, size=20):
    """Yields the URL of a new database, by way of a pool of `size` sessions."""
    with reserve_port() as reservation, closing(ChildCleanup()) as child_cleanup:
        port = reservation.getsockname()[1]
        (folder / "users").write_text(f'"postgres" "{postgres.password}"\n')
        (folder / "ini").write_text(_SETTINGS.format(server=postgres.port, port=port, mode=mode, size=size))
        folder.chmod(0o755)
        process = Process([require(PGBOUNCER), "ini"], folder / "pgbouncer", cwd=folder, **unprivileged())
        child_cleanup.watch(process.pid)
        url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")

        def answers():
            assert process.poll() is None, process.err
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True

        try:
            wait_for(answers, "PgBouncer")
            yield url
        finally:
            process.sigkill()
