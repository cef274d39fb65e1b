"""The resources that the API serves."""

from dataclasses import dataclass, replace
from typing import Self

from faultwright.service.history.histories import Histories
from faultwright.service.lab.hosts import Hosts
from faultwright.service.lab.rigs import Rigs
from faultwright.service.runs import Runs
from faultwright.service.schedules import Schedules
from faultwright.service.suites import Suites
from faultwright.service.tokens import Tokens
from faultwright.service.webhooks import Webhooks


@dataclass(frozen=True)
class Resources:
    """Only the code that builds the service holds this. A route or activity gets the one that it uses."""

    runs: Runs
    rigs: Rigs
    hosts: Hosts
    tokens: Tokens
    webhooks: Webhooks
    temporal_ui_read_only: bool = False

    @property
    def suites(self) -> Suites:
        return Suites(self.runs)

    @property
    def histories(self) -> Histories:
        return Histories(self.suites)

    @property
    def schedules(self) -> Schedules:
        return Schedules(self.runs)

    def acting_as(self, caller: str, *, operator: bool = False) -> Self:
        """The same resources, recording this name as the author of each change.

        Only an operator gets links to a Temporal UI that can stop runs, since that asks for no token.
        """
        workflows_url = self.runs.workflows_url if operator or self.temporal_ui_read_only else None
        return replace(
            self,
            runs=replace(self.runs, caller=caller, workflows_url=workflows_url),
            rigs=replace(self.rigs, caller=caller),
            tokens=replace(self.tokens, caller=caller),
            webhooks=replace(self.webhooks, caller=caller),
        )
