"""Turns what plug-ins register with qa-orchestrator into one vertical."""

from collections.abc import Callable, Mapping

import qa_orchestrator

from faultwright.errors import PluginError, explain
from faultwright.vertical import Vertical
from faultwright_bridge.referees import adapt_referee
from faultwright_bridge.registries import Registries
from faultwright_bridge.tiers import adapt_tier
from faultwright_bridge.verbs import adapt_verb


def adapt(plugins: Mapping[str, Callable[[], object]]) -> Vertical:
    with Registries.preserved():
        for spec, register in plugins.items():
            try:
                register()
            except (Exception, SystemExit) as error:
                raise PluginError(f"the plug-in {spec!r} failed to register: {explain(error)}") from error
        filled = Registries.now()
    return Vertical(
        name="qa-orchestrator",
        version=qa_orchestrator.__version__,
        tiers=[adapt_tier(name, filled) for name in filled.tiers],
        verbs=[adapt_verb(verb) for verb in filled.verbs.values()],
        referees=[adapt_referee(tool) for tool in filled.tools.values()],
        default_referee=filled.default_tool,
    )
