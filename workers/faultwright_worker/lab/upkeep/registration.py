"""Keeps a lab host registered, and gives it a new inventory once the service has accepted that."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Denied, FaultwrightError, Unavailable, explain
from faultwright.protocol.hosts import SickRig, Welcome
from faultwright.wording import clip, count, listing
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.processes.redaction import Redactor

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reloads:
    asked: Callable[[], int] = lambda: 0
    """How many have been asked for since the process started."""
    read: Callable[[], Inventory] | None = None
    """None for a host that was started without an inventory."""


class Registration:
    """Call `renew` from one thread at a time."""

    def __init__(self, host: LabHost, reloads: Reloads, on_secrets: Callable[[Sequence[str]], None]) -> None:
        """`on_secrets` is given those of each inventory that is read again."""
        self.host = host
        """With the inventory that is in force."""
        self._reloads, self._on_secrets, self._answered = reloads, on_secrets, 0
        self._secrets = {*host.secrets, *host.inventory.secrets()}
        self._proposed: LabHost | None = None
        self._problem: str | None = None
        self._proposing = threading.Lock()

    @property
    def reload_asked(self) -> bool:
        return self._reloads.asked() != self._answered

    def host_for(self, rig: str | None) -> LabHost:
        """For a run that begins now. It waits for a proposal under way, by which the run may be placed."""
        with self._proposing:
            host, proposed = self.host, self._proposed
        # The service has accepted a proposal if it knows its rig, even though the answer was lost.
        if proposed and rig in proposed.inventory.rigs and rig not in host.inventory.rigs:
            return proposed
        return host

    def renew(self, sick: Sequence[SickRig] = ()) -> Welcome:
        """Register. While the service is away, a new inventory waits for it."""
        if self.reload_asked:
            self._answered = self._reloads.asked()
            self._read_again()
        if proposed := self._proposed:
            with self._proposing:
                try:
                    welcome = proposed.register()
                except (Unavailable, Denied):
                    pass  # Neither is about the inventory, so it is proposed again.
                except FaultwrightError as refusal:
                    self._refuse(f"the service refuses it: {refusal}")
                except Exception as error:  # A new rig's files in the lock folder may be unreadable.
                    self._refuse(explain(error))
                else:
                    _log.info("The inventory was reloaded: %s", _changes(self.host, proposed))
                    self.host, self._proposed, self._problem = proposed, None, None
                    return welcome
        return self.host.register(inventory_problem=self._problem, sick=sick)

    def _read_again(self) -> None:
        if not self._reloads.read:
            _log.warning("There is no inventory to reload. To give this host one, restart it with --lab")
            return
        try:
            inventory = self._reloads.read()
            self._secrets.update(inventory.secrets())
            self._on_secrets(inventory.secrets())
            self.host = replace(self.host, secrets=tuple(self._secrets))
            proposed = replace(self.host, inventory=inventory)
            _check_name(self.host, proposed)
        except Exception as error:  # A plug-in's model takes part in the reading, and may raise anything.
            self._refuse(explain(error))
            return
        self._proposed = proposed
        if unset := [name for name in inventory.secret_variables if name not in os.environ]:
            _log.warning("%s: not set in this worker. A new variable needs a restart", listing(unset))

    def _refuse(self, why: str) -> None:
        self._proposed, self._problem = None, clip(Redactor(self._secrets).text(why), 2000)
        _log.warning("The inventory was not reloaded, and the earlier one stays in force: %s", self._problem)


def _check_name(host: LabHost, proposed: LabHost) -> None:
    """Live runs ask for their steps under the host's name."""
    if proposed.name != host.name:
        raise FaultwrightError(
            f"it would rename the host from {host.name!r} to {proposed.name!r}. "
            f'Write host = "{host.name}", or drain the host and restart its worker'
        )


def _changes(before: LabHost, after: LabHost) -> str:
    old, new = before.inventory.rigs, after.inventory.rigs
    kinds = {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and new[name] != old[name]],
        "removed": [name for name in old if name not in new],
    }
    told = [f"{kind} {listing(names)}" for kind, names in kinds.items() if names]
    return "; ".join([count(len(new), "rig"), *(told or ["none changed"])])
