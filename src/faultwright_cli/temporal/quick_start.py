"""Spares the embedded Temporal server from hashing its own program at each start.

Its inner workers take the MD5 of `/proc/self/exe` as their build id, which nothing here reads. conda-forge's
program has 600 MB, so that is two thirds of the start. Run by its dynamic loader, it hashes the loader.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LOADER = re.compile(rb"\x7fELF.*?(/lib(?:64)?/ld-linux[\w-]*\.so\.\d)\0", re.DOTALL)
"""A dynamically linked program names its loader in its first page."""
_LARGE = 256 << 20
"""A smaller program may be a version manager's shim, which needs `/proc/self/exe` to find the server."""


@contextmanager
def launcher(binary: Path, folder: Path) -> Iterator[list[str]]:
    """The start of a command that runs the program. Start it inside the block."""
    with binary.open("rb") as program:
        found = _LOADER.match(program.read(4096))
    if not found or binary.stat().st_size < _LARGE:
        yield [str(binary)]
        return
    # The process is named after the link, so `ps` and `top` still show Temporal.
    link = folder / "temporal"
    link.unlink(missing_ok=True)
    link.symlink_to(found[1].decode())
    try:
        yield [str(link), str(binary)]
    finally:
        link.unlink(missing_ok=True)
