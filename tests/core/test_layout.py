from collections import Counter

from support.processes import ROOT

MOST_MODULES = 12


def test_no_folder_of_source_has_more_than_a_dozen_modules():
    files = (file for folder in ("src", "api", "workers") for file in (ROOT / folder).rglob("*.py"))
    sizes = Counter(str(file.parent.relative_to(ROOT)) for file in files if file.stem != "__init__")
    assert sizes and {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}
