"""Runs a command as badly as a real tool may: `python -I -S closing.py COMMAND...`.

It closes the descriptors that it inherited. The work is done by a child in a session of its own, which lacks
the variable that tags a command's processes. There, `NEAR_END` is the pid of this process.
"""

import os
import sys

prints = "mark" in sys.argv
os.closerange(3 if prints else 0, 4096)
environment = {**os.environ, "NEAR_END": str(os.getpid())}
del environment["PROCESS_FAMILY"]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], environment, setsid=True)
os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
