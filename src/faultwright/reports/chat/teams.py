"""A notice as the Adaptive Card that a Teams workflow takes."""

import re
from typing import Any

from faultwright.reports.chat.notice import Notice

_VERSION = "1.2"
"""The first with `TextRun`. Workflows show no card later than 1.4."""
_COLOURS = {"good": "good", "bad": "attention", "warning": "warning"}
_INSIDE_MARKUP = re.compile(r"(?<=\{)(?=\{(?:DATE|TIME)\()|(?<=<)(?=/?at[\s>])", re.IGNORECASE)
"""A `TextRun` has no Markdown, but it still has dates and mentions. None reaches across two runs."""


def body(notice: Notice) -> dict[str, Any]:
    heading = f"{notice.sign} {notice.heading}"
    blocks = [
        _block(heading, size="large", weight="bolder", color=_COLOURS[notice.tone]),
        _block(notice.subject, weight="bolder"),
        *map(_block, notice.lines),
    ]
    for title, reason in notice.items:
        blocks += [_block(title, weight="bolder"), {**_block(reason), "spacing": "none"}]
    blocks += [_block(text, isSubtle=True) for text in notice.footer]
    card: dict[str, Any] = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": _VERSION,
        "body": blocks,
    }
    if notice.link:
        card["actions"] = [{"type": "Action.OpenUrl", "title": notice.link_text, "url": notice.link}]
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def _block(text: str, **style: object) -> dict[str, Any]:
    runs = [{"type": "TextRun", "text": part, **style} for part in _INSIDE_MARKUP.split(text)]
    return {"type": "RichTextBlock", "inlines": runs}
