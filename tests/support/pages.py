"""The examples in the manual's pages."""

import re

from support.processes import ROOT


def example(page, language, holding=""):
    """The page's one block in that language which holds the text. `page` is relative to docs/."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    [found] = [each for each in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL) if holding in each]
    return found
