"""Each test has its own interpreter, because the settings are the whole process's."""

import platform
import re
import subprocess
import sys

import pytest

SERVING = """
import gc
from faultwright_cli.loading import loading
with loading():
    from faultwright_cli.stacks import daemon
gc.set_threshold(50_000)
async def main(stop):
    {}
daemon.serve(main)
"""


def serving(*lines):
    program = SERVING.format("\n    ".join(lines))
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)


def test_a_cycle_that_has_grown_old_is_freed_soon():
    said = serving(
        "import weakref",
        "run = type('Run', (), {})(); run.own = run; alive = weakref.ref(run)",
        "gc.collect(); del run",
        "later = [[] for _ in range(200_000)]",
        "print(alive())",
    )
    assert said.stdout == "None\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_threads_share_one_heap():
    said = serving(
        "import ctypes, threading",
        "together = threading.Barrier(5)",
        "work = lambda: (bytearray(10_000), together.wait())",
        "for _ in range(4): threading.Thread(target=work).start()",
        "together.wait(); ctypes.CDLL(None).malloc_stats()",
    )
    assert re.findall(r"Arena \d+", said.stderr) == ["Arena 0"]
