"""Copies qa-orchestrator's process-wide registries, so that they can be restored after a plug-in has run.

qa-orchestrator has no public way to list them. This module reads its private names, so the
`qa-orchestrator` extra pins the minor version.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from qa_orchestrator import actions, referee, substrate

_lock = threading.RLock()


@dataclass(frozen=True)
class Registries:
    tiers: Mapping[str, substrate.Factory]
    verbs: Mapping[str, actions.Verb]
    aliases: Mapping[str, str]
    tools: Mapping[str, referee.Tool]
    default_tool: str | None

    @classmethod
    def now(cls) -> Self:
        tiers, verbs, aliases, tools = map(dict, _live())
        return cls(tiers, verbs, aliases, tools, referee.legacy_default())

    @classmethod
    @contextmanager
    def preserved(cls) -> Iterator[None]:
        with _lock:
            found = cls.now()
            try:
                yield
            finally:
                found._install()

    def build(self, tier: str, setup: dict[str, Any]) -> substrate.Substrate:
        """Call a tier's factory with these registries installed, because it may look up other tiers."""
        with self.preserved():
            self._install()
            return self.tiers[tier](setup)

    def _install(self) -> None:
        for live, wanted in zip(_live(), (self.tiers, self.verbs, self.aliases, self.tools), strict=True):
            live.update(wanted)
            for name in live.keys() - wanted.keys():
                del live[name]
        referee.clear_legacy_default()
        if self.default_tool:
            referee.set_legacy_default(self.default_tool)


def _live() -> tuple[dict[str, Any], ...]:
    return substrate._REGISTERED, actions._REGISTERED, actions._ALIASES, referee._REGISTERED
