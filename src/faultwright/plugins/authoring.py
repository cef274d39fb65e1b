"""What a vertical adds to `lint` and `scaffold`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.plugins.referee import Referee, Report
from faultwright.plugins.substrate import Endpoint, Verb
from faultwright.syntax.fields import Model
from faultwright.syntax.plain_text import escaped


@dataclass(frozen=True, kw_only=True)
class Caution:
    """A lint warning for a verb that proves little under some setups."""

    rule: str
    verb: type[Verb[Any]]
    applies: Callable[[Model], bool]
    """It is given the scenario's setup, of whichever tier."""
    message: str
    fix: str


@dataclass(frozen=True)
class Target:
    """Live equipment, as `--target` and the access flags name it. At most one of the TLS keys is given."""

    url: str
    username: str | None = None
    password_env: str | None = None
    insecure: bool = False
    cafile: Path | None = None
    pin_sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScaffoldRequest:
    """The flags of `faultwright scaffold`. Login and TLS come only with a target, and at most one TLS key."""

    configs: tuple[Path, ...]
    written_configs: tuple[str, ...]
    """The same, as the scenario must name them."""
    ask: Callable[[Referee[Any], str, Endpoint, Sequence[Path]], Report]
    """Has a referee take one complete capture, and judge it in a mode against configs."""
    sweep: bool = False
    mode: str | None = None
    target: str | None = None
    username: str | None = None
    password_env: str | None = None
    insecure: bool = False
    cafile: Path | None = None
    pin_sha256: str | None = None


def quoted(text: str) -> str:
    """A YAML scalar that reads back as exactly this text, that `lint` accepts, and that prints as it is."""
    if text.isprintable() and escaped(text) == text:
        return "'" + text.replace("'", "''") + "'"
    spelt = (each if each.isprintable() and each not in '"\\#' else f"\\U{ord(each):08x}" for each in text)
    return f'"{"".join(spelt)}"'
