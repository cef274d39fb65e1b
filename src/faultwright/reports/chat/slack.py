"""A notice as the Block Kit body of a Slack incoming webhook."""

import re
from typing import Any

from faultwright.reports.chat.notice import Notice

_MARKUP = re.compile(r"[&<>*~`@#:]|(?<![^\W_])_|_(?![^\W_])")
"""What starts a mention, a link, an emoji or a style. An underscore within a word starts nothing."""


def body(notice: Notice) -> dict[str, Any]:
    paragraphs = [notice.subject, "\n".join(notice.lines), *map("\n".join, notice.items)]
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _plain(f"{notice.sign} {notice.heading}")},
        *({"type": "section", "text": _plain(text)} for text in paragraphs if text),
    ]
    if notice.footer:
        blocks.append({"type": "context", "elements": [_plain(text) for text in notice.footer]})
    if notice.link:
        # A button would show a warning when it is clicked, since no app answers Slack's call about the click.
        link = f"<{notice.link}|{notice.link_text}>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    # Notifications show `text`. Slack reads it as mrkdwn, in which a style cannot be escaped.
    preview = " ".join(_MARKUP.sub(" ", notice.subject).split())
    return {"text": f"{notice.heading}: {preview}", "blocks": blocks, "unfurl_links": False}


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}
