import os
import pty
import subprocess
import sys

import pytest

from faultwright_cli.output.streams import Outlet

PROGRAM = """
import os, sys
from faultwright_cli.output import streams
streams.install()
with open(sys.argv[1], "w") as journal:
    print("r\\u00e9sult \\udc80")
    print("progress", file=sys.stderr)
    journal.write(f"descriptor above 2: {journal.fileno() > 2}")
streams.flush_output()
streams.flush_errors(patient=True)
"""


def printing(tmp_path, redirection="", **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-c", PROGRAM, tmp_path / "file"]
    done = subprocess.run(command, timeout=60, **options)
    assert (done.returncode, (tmp_path / "file").read_text()) == (0, "descriptor above 2: True")
    return done


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", ">/dev/full 2>&1"])
def test_output_that_goes_nowhere_harms_nothing(tmp_path, redirection):
    printing(tmp_path, redirection)


@pytest.mark.parametrize("ends", [os.pipe, pty.openpty])
def test_a_reader_may_go_away(tmp_path, ends):
    reader, writer = ends()
    os.close(reader)
    with os.fdopen(writer, "wb") as output:
        printing(tmp_path, stdout=output, stderr=output)


def test_both_streams_keep_their_order_and_escape_what_cannot_be_encoded(tmp_path):
    done = printing(tmp_path, "2>&1", stdout=subprocess.PIPE, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert done.stdout == b"r\\xe9sult \\udc80\nprogress\n"


@pytest.mark.parametrize("blocking", [True, False])
def test_a_reader_that_pauses_holds_up_no_write_and_misses_nothing(blocking):
    reader, writer = os.pipe()
    os.set_blocking(writer, blocking)
    outlet, lines = Outlet(writer, patience=0.01), [b"%999d\n" % number for number in range(2000)]
    for line in lines:
        outlet.write(line, expendable=False)
    assert not outlet.drain(0)
    with os.fdopen(reader, "rb") as pipe:
        assert pipe.read(2_000_000) == b"".join(lines)
    assert outlet.drain(60)
    os.close(writer)
