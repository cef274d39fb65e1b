"""What a restore needs to reach a run's equipment. The journal keeps it, so no other file has to survive."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Tier
from faultwright.records.wire import Wire
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.fields import Model
from faultwright_worker.lab.host.inventory import LabRig, rig_settings
from faultwright_worker.lab.host.secret_variables import secret_variables, values_of


class RestoreSettings(Wire):
    """A rig's, or the defaults for a run that has none."""

    command: list[str] | None = None
    folder: str = ""
    command_timeout: float
    ready_timeout: float
    restore_within: float
    install_timeout: float = 0

    @classmethod
    def of(cls, rig: LabRig | None) -> Self:
        entry = rig_settings(rig)
        return cls(
            command=entry.restore,
            folder=str(rig.folder) if rig else "",
            command_timeout=entry.command_timeout,
            ready_timeout=entry.ready_timeout,
            restore_within=entry.restore_within,
            install_timeout=entry.provision.timeout if entry.provision else 0,
        )


class Site(Wire):
    restore: RestoreSettings
    tier: str
    self_contained: bool
    setup: Any = None
    """Left out for a tier that is self-contained."""
    secret_variables: list[str] = []
    """The inventory's. The journal's commands may print their values after the inventory has dropped them."""

    @classmethod
    def of(cls, plan: Plan, rig: LabRig | None, variables: Sequence[str]) -> Self:
        tier, setup = plan.tier, None
        if not tier.self_contained:
            with suppress(ValueError):  # A plug-in's model need not be one that JSON can hold.
                setup = plan.setup.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return cls(
            restore=RestoreSettings.of(rig),
            tier=tier.name,
            self_contained=tier.self_contained,
            setup=setup,
            secret_variables=list(variables),
        )

    def secrets(self) -> list[str]:
        return values_of([*self.secret_variables, *secret_variables(self.setup)])

    def tier_and_setup(self, catalog: Catalog) -> tuple[Tier[Any], Model]:
        tier = catalog.tier(self.tier)
        return tier, tier.setup.model_validate(self.setup or {})
