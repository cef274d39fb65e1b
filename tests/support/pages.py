"""Reads the examples in the manual's pages, and follows a page as written, but for addresses."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from support.processes import COMMAND, ROOT

# What a block is saved as, if the sentence before it says so; its language; its text.
_BLOCK = re.compile(r"(?:\bas `([\w./-]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_KEEPING_VARIABLES = "set -a; trap 'env -0 > \"$0\"' EXIT\n"


def blocks_of(page):
    """`page` is relative to docs/."""
    return _BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8"))


def example(page, language, holding=""):
    """The page's one block in that language which holds the text."""
    [found] = [text for _, written_in, text in blocks_of(page) if written_in == language and holding in text]
    return found


def put_on_path(faultwright, folder):
    """Along with the `faultwright` command. The admin's token is then the one that `up` makes."""
    path = os.pathsep.join([str(folder), str(Path(COMMAND).parent), os.environ["PATH"]])
    faultwright.env |= {"PATH": path, "FAULTWRIGHT_ADMIN_TOKEN": ""}


def follow(faultwright, addresses, blocks):
    """What each block of commands printed, with its white space made plain. They share their variables."""
    said, addresses, environment = [], dict(addresses), faultwright.env
    variables = faultwright.folder / "variables"
    for name, language, text in blocks:
        assert set(re.findall(r"https?://[\w.:-]+", text)) <= addresses.keys()
        for written, ours in addresses.items():
            text = text.replace(written, ours)
        if name:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        elif up := re.fullmatch(r"((?:\w+=\S+ )*)faultwright up(.*)\n", text):
            settings = dict(each.split("=") for each in up[1].split())
            addresses["http://127.0.0.1:8765"] = faultwright.up(*shlex.split(up[2]), env=settings).url
        else:
            assert language == "sh"
            script = ["sh", "-ec", _KEEPING_VARIABLES + text, variables]
            done = subprocess.run(script, env=environment, capture_output=True, text=True, timeout=900)
            assert done.returncode == ("# exits 1" in text), text + done.stdout + done.stderr
            said.append(" ".join(done.stdout.split()))
            environment = dict(each.split("=", 1) for each in variables.read_text().split("\0") if each)
    return said
