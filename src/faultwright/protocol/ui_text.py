"""Users' text, as the Temporal UI is to show it."""

import re
from collections.abc import Mapping

from faultwright.syntax.plain_text import is_word, unwrapped

_MARKUP = re.compile(r"[\\`*\[\]<>&~|]|(?<![^\W_])_|_(?![^\W_])|^[#+-]|(?<=\d)[.)](?= )")
_LONGEST_TITLE = 60


def plain(text: str) -> str:
    """For a workflow's summary and details, which the UI reads as Markdown.

    The summary of an activity or a timer is shown as it is, so it must not be escaped.
    """
    return _MARKUP.sub(r"\\\g<0>", unwrapped(text))


def named_workflow(run: str, name: str, variables: Mapping[str, str]) -> str:
    """A workflow id that begins with the scenario's name. The UI's list shows no other text of ours.

    It needs no quoting in a shell or in a query of Temporal's.
    """
    title = " ".join([name, *(f"{key}={value}" for key, value in variables.items())])
    words = "".join(each if is_word(each, "_.=") else " " for each in title)[:_LONGEST_TITLE]
    return "-".join([*words.split(), run])
