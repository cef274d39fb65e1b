"""A plug-in that says on standard error where its process finds each of Faultwright's packages."""

import sys
from importlib.util import find_spec
from pathlib import Path

from faultwright.vertical import Vertical

PACKAGES = (
    "faultwright",
    "faultwright_api",
    "faultwright_cli",
    "faultwright_migrations",
    "faultwright_worker",
)

for package in PACKAGES:
    for folder in find_spec(package).submodule_search_locations:
        print("modules from", Path(folder).resolve().parent, file=sys.stderr, flush=True)

vertical = Vertical(name="origin", version="1")
