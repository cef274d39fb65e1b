"""qa-orchestrator's tools as referees."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_orchestrator.referee import Tool

from faultwright.config.locate import PREFIX
from faultwright.plugins.toml_referee.json_report import Layout
from faultwright.vertical import Arguments, Case, Endpoint, Mode, NoOptions, Output, Referee, Report
from faultwright_bridge.tiers import EndpointWithAccess, plugin_code


@dataclass(frozen=True, kw_only=True)
class BridgedReferee(Referee[NoOptions]):
    tool: Tool

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        access = endpoint.access if isinstance(endpoint, EndpointWithAccess) else None
        with plugin_code():
            access_arguments = (
                self.tool.access_argv(access) if self.tool.access_argv and access is not None else ()
            )
            return [*map(str, self.tool.capture_argv(endpoint.address, out)), *map(str, access_arguments)]

    def validate(self, capture: Path) -> Arguments | None:
        with plugin_code():
            return list(map(str, self.tool.validate_argv(capture))) if self.tool.validate_argv else None

    def judge(self, case: Case[NoOptions]) -> Sequence[Arguments]:
        """The plain command gives the exit code, and the same with its JSON arguments gives the report."""
        with plugin_code():
            plain = list(map(str, self.tool.judge_argv(case.mode, case.configs, list(case.captures))))
            as_json = self.tool.json_argv(case.mode) if self.tool.json_argv else None
        return [plain, [*plain, *map(str, as_json)]] if as_json else [plain]

    def read(self, case: Case[NoOptions], outputs: Sequence[Output]) -> Report:
        if not self.modes[case.mode].findings:
            return Report()
        schema = self.tool.report_for(case.mode)
        layout = Layout(
            findings=schema.findings,
            subject=list(schema.subject),
            text=list(schema.text),
            unnamed="(unnamed)",
            declines=schema.declines,
            decline_subject=list(schema.decline_subject),
            decline_reason=list(schema.decline_reason),
            checked=schema.checked,
        )
        return layout.read(outputs[1].stdout, outputs[0].exit_code, lenient=True)


def adapt_referee(tool: Tool) -> BridgedReferee:
    return BridgedReferee(
        tool=tool,
        name=tool.name,
        executable=tool.executable,
        modes={name: _mode(tool, name) for name in tool.modes},
        options=NoOptions,
        install_hint=tool.install_hint,
        configs_are_paths=tool.configs_are_paths,
        # A tool cannot say which variables it needs, because qa-orchestrator passes them all.
        environment=[name for name in os.environ if not name.startswith(PREFIX)],
        capture_timeout=tool.capture_timeout,
        judge_timeout=tool.judge_timeout,
    )


def _mode(tool: Tool, name: str) -> Mode:
    with plugin_code():
        readable, schema = tool.has_json(name), tool.report_for(name)
    return Mode(
        findings=readable,
        declines=readable and schema.declines is not None,
        checked=readable and schema.checked is not None,
    )
