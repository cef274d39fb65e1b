"""The referee profile of `bmc-sensor-audit`: the commands that it takes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, JsonValue

from faultwright.vertical import (
    Arguments,
    Case,
    Endpoint,
    InputPath,
    Mode,
    Model,
    Output,
    Referee,
    Refusal,
    Report,
)
from faultwright_bmc.audit.entity_manager import declared_names, read_board
from faultwright_bmc.audit.name_pairing import paired
from faultwright_bmc.audit.report import INSTALL, read_coverage, read_detect, read_regression

_ATTESTATION = "attestation.json"
_FLAGS = {"username": "--username", "password_env": "--password-env", "timeout": "--timeout"}
_READING_VERBS = frozenset({"set", "drive", "freeze"})


def _one_or_more(raw: Any) -> Any:
    return [raw] if isinstance(raw, str) else raw


def _prefixes(renames: dict[str, str]) -> dict[str, str]:
    if any("=" in old or not (old or new) for old, new in renames.items()):
        raise ValueError(
            "write each as 'OLD: NEW'. Only one of the two may be empty, and OLD cannot hold '='"
        )
    return renames


class AuditOptions(Model):
    """A mode is given only those that it has."""

    spellings: ClassVar[Mapping[str, str]] = {
        "declaration": "declarations",
        "aggregation_prefix": "aggregation_prefixes",
    }

    declarations: Annotated[
        list[InputPath], BeforeValidator(_one_or_more, json_schema_input_type=str | list[str])
    ] = []
    include_disabled: bool = False
    no_stuck_at: bool = False
    strict_declines: bool = False
    supplemental: InputPath | None = None
    strict_fields: bool = False
    aggregation_prefixes: Annotated[dict[str, str], AfterValidator(_prefixes)] = {}

    def switches(self, *names: str) -> list[str]:
        return [f"--{name.replace('_', '-')}" for name, value in self if name in names and value]


class SensorAudit(Referee[AuditOptions]):
    """Every value is joined to its flag with `=`, so that no value can be mistaken for a flag."""

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        options = endpoint.options
        return [
            "capture",
            f"--target={endpoint.address}",
            f"--out={out}",
            *(f"{flag}={options[key]}" for key, flag in _FLAGS.items() if options.get(key) is not None),
            *_tls(options.get("tls")),
        ]

    def validate(self, capture: Path) -> Arguments:
        return ["validate-walk", str(capture.absolute())]

    def judge(self, case: Case[AuditOptions]) -> Sequence[Arguments]:
        options = case.options
        if case.mode == "regression":
            pair = [f"--before={case.baseline or case.captures[0]}", f"--after={case.captures[-1]}"]
            prefixes = [
                f"--aggregation-prefix={old}={new}" for old, new in options.aggregation_prefixes.items()
            ]
            return [["regression", *pair, *prefixes, *options.switches("strict_fields"), "--json"]]
        declared = [
            *(f"--config={config}" for config in case.configs),
            *(f"--declaration={file.absolute()}" for file in options.declarations),
            *options.switches("include_disabled"),
        ]
        coverage = ["coverage", *declared, f"--walk={case.captures[-1]}", "--json"]
        if case.mode == "coverage":
            return [coverage]
        walks = [f"--walk={capture}" for capture in case.captures]
        own = options.switches("no_stuck_at", "strict_declines")
        if options.supplemental:
            own.append(f"--supplemental={options.supplemental.absolute()}")
        return [["detect", *declared, *own, *walks, f"--attest-out={case.folder / _ATTESTATION}"], coverage]

    def read(self, case: Case[AuditOptions], outputs: Sequence[Output]) -> Report:
        if case.mode == "regression":
            return read_regression(outputs[0])
        if case.mode == "coverage":
            return read_coverage(outputs[0])
        return read_detect(outputs[0], case.folder / _ATTESTATION, outputs[1])

    def subject_key(self, name: str) -> str:
        """The referee matches a BMC's `Fan 0` with a board file's `FAN_0`."""
        return re.sub(r"[\s_-]+", "_", name.strip().lower())

    def paired(self, configs: Sequence[str], report: Report) -> Mapping[str, Sequence[str]]:
        return paired(read_board([Path(config) for config in configs]), report)

    def subjects(self, configs: Sequence[str], options: AuditOptions) -> frozenset[str] | None:
        return declared_names([Path(config) for config in configs], options.declarations) if configs else None


def _tls(tls: JsonValue) -> list[str]:
    if tls is None:
        return []
    if tls == "insecure":
        return ["--insecure"]
    if isinstance(tls, Mapping) and set(tls) == {"cafile"}:
        return [f"--cafile={tls['cafile']}"]
    if isinstance(tls, Mapping) and set(tls) == {"pin_sha256"}:
        return [f"--pin-sha256={tls['pin_sha256']}"]
    raise Refusal(f"tls must be 'insecure', {{cafile: PATH}} or {{pin_sha256: DIGEST}}, not {tls!r}")


SENSOR_AUDIT = SensorAudit(
    name="bmc-sensor-audit",
    executable="bmc-sensor-audit",
    modes={
        "detect": Mode(
            declines=True,
            checked=True,
            warm_up=10,
            captures_to_see={"freeze": 14},
            blind_to=frozenset({"delay"}),
        ),
        "coverage": Mode(blind_to=_READING_VERBS | {"delay"}),
        "regression": Mode(compares=True, blind_to=_READING_VERBS | {"delay"}, needs_config=False),
    },
    options=AuditOptions,
    install_hint=INSTALL,
    own_subjects=frozenset({"(walk)", "(config)", "(chassis)", "(topology)"}),
    anchors=Path(__file__).parents[1] / "anchors" / "gate.yaml",
    version_arguments=("--version",),
)
