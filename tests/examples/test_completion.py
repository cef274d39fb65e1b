"""Shell completion, in the real shells."""

import os
import subprocess
from pathlib import Path

import pytest

from support.processes import COMMAND
from support.programs import require

# Each loads the script as a user would, and completes `faultwright ru`. Zsh completes only on a terminal,
# so there the two functions that the script calls are replaced by ones that print.
SESSIONS = {
    "bash": """faultwright --show-completion > script && source ./script
        COMP_WORDS=(faultwright ru) COMP_CWORD=1
        _faultwright_completion faultwright; echo "${COMPREPLY[@]}" """,
    "zsh": """compdef() { : }; _arguments() { print -r -- "$@" }
        faultwright --show-completion > script && source ./script
        words=(faultwright ru) CURRENT=2; _faultwright_completion""",
    "fish": """faultwright --show-completion > script; and source ./script
        complete --do-complete 'faultwright ru'""",
}


@pytest.mark.parametrize("shell", SESSIONS)
def test_a_command_is_completed(shell, tmp_path):
    program = shell if shell == "bash" else require(shell)
    env = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    done = subprocess.run(
        [program, "-c", SESSIONS[shell]], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
    )
    offered = done.stdout.replace('"', " ").split()
    assert done.returncode == 0, done.stderr
    assert "run" in offered and "runs" in offered and "check" not in offered, done.stdout + done.stderr
