"""The installers that `make` puts into .tools, or else those on PATH."""

import shutil

from support.processes import ROOT


def tool(name):
    found = next(ROOT.glob(f".tools/uv-*/bin/{name}"), None) or shutil.which(name)
    assert found, f"{name} is neither in .tools nor on PATH. `make install` brings it"
    return str(found)
