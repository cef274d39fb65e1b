"""The referee profile of `bmc-sensor-audit`: the commands that it takes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from faultwright.vertical import Arguments, Case, Endpoint, Mode, NoOptions, Output, Referee, Refusal, Report
from faultwright_bmc.audit_report import INSTALL, read_coverage, read_detect
from faultwright_bmc.board import declared_names

_ATTESTATION = "attestation.json"
_FLAGS = {"username": "--username", "password_env": "--password-env", "timeout": "--timeout"}


class SensorAudit(Referee[NoOptions]):
    """Every value is joined to its flag with `=`, so that none can read as a flag."""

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

    def judge(self, case: Case[NoOptions]) -> Sequence[Arguments]:
        configs = [f"--config={config}" for config in case.configs]
        walks = [f"--walk={capture}" for capture in case.captures]
        coverage = ["coverage", *configs, walks[-1], "--json"]
        if case.mode == "coverage":
            return [coverage]
        return [["detect", *configs, *walks, f"--attest-out={case.folder / _ATTESTATION}"], coverage]

    def read(self, case: Case[NoOptions], outputs: Sequence[Output]) -> Report:
        if case.mode == "coverage":
            return read_coverage(outputs[0])
        return read_detect(outputs[0], case.folder / _ATTESTATION, outputs[1])

    def subjects(self, configs: Sequence[str], options: NoOptions) -> frozenset[str]:
        return declared_names([Path(config) for config in configs])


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
    modes={"detect": Mode(declines=True, checked=True), "coverage": Mode()},
    options=NoOptions,
    install_hint=INSTALL,
    own_subjects=frozenset({"(walk)", "(config)"}),
    version_arguments=("--version",),
)
