"""What a vertical adds to `lint`, `scaffold` and the commands that name a substrate by flags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.plugins.referee import Mode, Referee, Report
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
class SubstrateRequest:
    """The flags with which `grade`, `entities` and `scaffold` name a substrate.

    With no `target` and no `mockup`, it asks for the healthy machine that the vertical ships.
    """

    tier: str | None = None
    target: Target | None = None
    mockup: Path | None = None
    referee: Referee[Any] | None = None
    mode: Mode | None = None
    has_config: bool = False
    faults: tuple[str, ...] = ()
    """The verbs that the user has named, if any."""


@dataclass(frozen=True)
class SubstrateChoice:
    """A scenario's `substrate` and `setup`."""

    tier: str
    setup: Mapping[str, Any]
    """JSON values, and a `Path` for each file that travels with the scenario."""
    note: str = ""
    """A sentence that says what it is. It becomes a comment."""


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
