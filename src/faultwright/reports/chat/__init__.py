"""A webhook's message in the form that a chat service takes."""

import json
from collections.abc import Mapping
from typing import Any

from faultwright.reports.chat import slack, teams
from faultwright.reports.chat.notice import MOST_ITEMS, notice_of

_BODIES = {"slack": slack.body, "teams": teams.body}
MOST_BYTES = 12_000
"""Slack refuses blocks of about 13,000 characters in all. Teams takes 28 KB, so this fits even as UTF-16."""


def render(format: str, message: Mapping[str, Any]) -> str:
    """JSON in ASCII, which no receiver's own encoding makes longer. It lists as many runs as fit."""
    bodies = (json.dumps(_BODIES[format](notice_of(message, most))) for most in range(MOST_ITEMS, -1, -1))
    return next(body for body in bodies if len(body) <= MOST_BYTES)
