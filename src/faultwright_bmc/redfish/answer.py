"""What a real BMC said, or that it said nothing."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from faultwright.vertical import Refusal


class Unreachable(Refusal):
    """No whole reply came."""


@dataclass(frozen=True)
class Answer:
    status: int
    content: bytes
    headers: Mapping[str, str] = field(repr=False)
    """By lower-case name."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def document(self) -> dict[str, Any] | None:
        """The body, if it is a JSON object."""
        try:
            parsed = json.loads(self.content)
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None

    def __str__(self) -> str:
        """The status, with the BMC's own explanation."""
        error = (self.document or {}).get("error")
        message = error.get("message") if isinstance(error, dict) else None
        if isinstance(message, str) and len(message) <= 300:
            return f"HTTP {self.status} ({message!r})"
        return f"HTTP {self.status}" + (" with no JSON object" if self.ok and self.document is None else "")
