"""What a lint rule finds."""

from dataclasses import dataclass

from faultwright.syntax.located_errors import Where


@dataclass(frozen=True)
class Doubt:
    rule: str
    where: Where
    message: str
    fix: str
