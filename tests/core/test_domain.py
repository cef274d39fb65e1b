"""The core knows no domain."""

import re

import pytest

from support.processes import ROOT

CORE = ["src/faultwright", "src/faultwright_cli", "api", "workers", "migrations"]
DOMAIN_WORDS = re.compile(
    r"bmc|redfish|ipmi|qemu|sensor|firmware|chassis|manuscript|citecheck", re.IGNORECASE
)
# `qa-scenario/1` spells these keys so, whatever the tier.
FORMAT_1_SPELLING = re.compile(r'"sensors?": "entit(y|ies)"|"firmware": "substrate"')


@pytest.mark.parametrize("folder", CORE)
def test_the_core_names_no_vertical(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert [
        f"{file.relative_to(ROOT)}:{number}: {line.strip()}"
        for file in files
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
        if DOMAIN_WORDS.search(FORMAT_1_SPELLING.sub("", line))
    ] == []
