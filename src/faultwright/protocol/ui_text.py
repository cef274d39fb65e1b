"""Keeps users' text as text in the Temporal UI, which reads summaries and details as Markdown."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>&~|]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
