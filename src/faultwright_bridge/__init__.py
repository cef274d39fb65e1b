"""Runs qa-orchestrator's plug-ins. This module imports that package only if there is a plug-in to adapt."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from typing import Any

from faultwright.errors import PluginError
from faultwright.vertical import Vertical

_PACKAGE = "qa_orchestrator"
_VARIABLE = "QA_ORCHESTRATOR_PLUGINS"
_EXTRA = "A plug-in of qa-orchestrator needs the extra `faultwright[qa-orchestrator]`, which is not installed"


class _Loader:
    group = "qa_orchestrator.plugins"
    attribute = "register"

    def wants(self, point: EntryPoint) -> bool:
        """Skip qa-orchestrator's own BMC plug-in, whose names clash with those of our BMC vertical."""
        return point.module != f"{_PACKAGE}.verticals.bmc"

    def configured(self) -> Sequence[str]:
        specs = list(filter(None, os.environ.get(_VARIABLE, "").split(os.pathsep)))
        if specs and not find_spec(_PACKAGE):
            raise PluginError(f"{_VARIABLE} names {specs[0]!r}. {_EXTRA}")
        return specs

    def claims(self, target: object) -> bool:
        return callable(target)

    def advice(self, error: BaseException) -> str | None:
        from_package = isinstance(error, ImportError) and (error.name or "").partition(".")[0] == _PACKAGE
        return _EXTRA if from_package and not find_spec(_PACKAGE) else None

    def adapt(self, targets: Mapping[str, Any]) -> Vertical:
        if not find_spec(_PACKAGE):
            raise PluginError(f"the plug-in {next(iter(targets))!r} is a function, not a vertical. {_EXTRA}")
        from faultwright_bridge.adapting import adapt

        return adapt(targets)


loader = _Loader()
