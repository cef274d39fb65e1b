"""The installers that `make` puts into .tools, or else those on PATH."""

import shutil

from support.processes import ROOT
from support.servers import check_marked


def tool(name):
    check_marked(f"downloads by {name}")
    found = next(ROOT.glob(f".tools/uv-*/bin/{name}"), None) or shutil.which(name)
    assert found, f"{name} is neither in .tools nor on PATH. `make install` brings it"
    return str(found)
