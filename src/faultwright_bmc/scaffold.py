"""Writes a first scenario or sweep, from a board file and perhaps a live BMC."""

import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.vertical import Context, Refusal, Report, ScaffoldRequest, Target, UnknownName, quoted
from faultwright_bmc.audit.entity_manager import declared_names, read_board
from faultwright_bmc.audit.name_pairing import sharing_a_template
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.tiers.mock import MockSession, MockSetup
from faultwright_bmc.tiers.proxy import ProxySession
from faultwright_bmc.tiers.served_session import RedfishSession

_SWEEP = """\
# Each sensor meets each fault. A fault that the audit does not pin on its sensor is a miss.
sweep:
  entities: ['*']
  faults: [remove, disable]
"""
_SAMPLE = """\
  # Every case walks the BMC again. Remove this to sweep all of its sensors.
  sample: 10
"""
_CLEAN = """\
  # Without a healthy phase, a referee that always complains would pass.
  - note: The healthy board passes the audit
{captures}    expect:
      referee: {{exit: 0}}
"""
_BASELINE = """\
  # Whatever the audit finds here is set aside, and later phases count only what is new.
  - note: The board as it is
    baseline: true
{captures}"""
_FAULT = """
  - note: A sensor vanishes, and the audit names it
    action:
      remove: {sensor}
    expect:
      referee:
        exit: 1
        findings:
          names: [{sensor}]
          # The control: without it, a referee that blames every sensor would pass.
          {control}

  - note: The sensor is back, and the finding is gone
    action: {{undo: last}}
    expect:
      referee: {{exit: 0}}
"""


@dataclass(frozen=True)
class _Candidates:
    sensors: list[str]
    """The sensors whose removal the referee would report. Those with a name of their own come first."""
    needs_baseline: bool


def scaffold(request: ScaffoldRequest) -> str:
    mode = request.mode or "coverage"
    if mode not in SENSOR_AUDIT.modes:
        raise UnknownName("mode", mode, SENSOR_AUDIT.modes, f"in {SENSOR_AUDIT.name}")
    capabilities, access = SENSOR_AUDIT.modes[mode], _access(request) if request.target is not None else None
    if access:
        substrate = "# The proxy faults the BMC's replies on their way. The BMC itself is only read.\n"
        substrate += f"substrate: proxy\nsetup:\n{_setup_yaml(access)}"
    else:
        noise = ", noise: true" if capabilities.warm_up > 1 else ""
        substrate = f"substrate: mock\nsetup: {{from_config: true{noise}}}\n"
    head = (
        f"format: faultwright/1\n{substrate}referee: {SENSOR_AUDIT.name}\nmode: {mode}\n"
        f"config: [{', '.join(map(quoted, request.written_configs))}]\n\n"
    )
    if request.sweep and not access:
        return head + _SWEEP
    candidates = _find_candidates(request, access, "coverage" if capabilities.compares else mode)
    if request.sweep:
        return head + _SWEEP + _SAMPLE
    healthy = _BASELINE if candidates.needs_baseline or access or capabilities.compares else _CLEAN
    sensor, *others = map(quoted, candidates.sensors)
    warm_up = f"    captures: {capabilities.warm_up}\n" if capabilities.warm_up > 1 else ""
    return (
        f"{head}phases:\n"
        + healthy.format(captures=warm_up)
        + _FAULT.format(sensor=sensor, control=f"not_names: [{others[0]}]" if others else "only: true")
    )


def _access(request: ScaffoldRequest) -> Access:
    tls = (request.insecure, request.cafile, request.pin_sha256)
    return Access.of(Target(request.target or "", request.username, request.password_env, *tls))


def _setup_yaml(access: Access) -> str:
    keys = access.model_dump(mode="json", exclude_none=True)
    tls = keys.pop("tls", None)
    lines = [f"{key}: {quoted(value)}" for key, value in keys.items()]
    if tls is not None:
        lines += [f"tls: {{{key}: {quoted(value)}}}" for key, value in tls.items()] or ["tls: insecure"]
    return "".join(f"  {line}\n" for line in lines)


def _find_candidates(request: ScaffoldRequest, access: Access | None, mode: str) -> _Candidates:
    """Find the sensors to fault by asking the referee, because a board file also declares optional parts."""
    configs = request.configs
    declared = Counter(map(SENSOR_AUDIT.subject_key, declared_names(configs)))
    where = access.origin() if access else "the mock"
    with tempfile.TemporaryDirectory(prefix="faultwright-") as folder:
        context = Context(Path(folder), configs)
        session: RedfishSession[Any] = (
            ProxySession(access, context) if access else MockSession(MockSetup(from_config=True), context)
        )
        with closing(session):
            entities = session.entities()
            healthy = request.ask(SENSOR_AUDIT, mode, session.endpoint(1), configs)
            paired = SENSOR_AUDIT.paired(list(map(str, configs)), healthy)

            def key(name: str) -> str:
                return SENSOR_AUDIT.subject_key(paired.get(name, [name])[0])

            served = Counter(key(each.name) for each in entities)
            if not (matched := served.keys() & declared.keys()):
                raise Refusal(
                    f"none of the {len(entities)} sensors of {where} is among the {declared.total()} that "
                    f"{', '.join(map(str, configs))} declares. Is this the wrong board file?"
                )
            flagged = _flagged(healthy)
            names = Counter(each.name for each in entities)
            templates = sharing_a_template(read_board(configs), paired, list(names))
            sharing = {name for sensors in templates for name in sensors}
            alone = [
                name
                for name in names
                if name not in sharing and served[key(name)] == declared[key(name)] == 1
            ]
            reading = {each.name for each in entities if each.presence == "reading"}
            usable = [
                name
                for name in (*alone, *(sensors[-1] for sensors in templates))
                if name in reading and names[name] == 1 and key(name) not in flagged
            ]
            for name in usable:
                session.remove(name)
            flagged_when_removed = (
                _flagged(request.ask(SENSOR_AUDIT, "coverage", session.endpoint(2), configs))
                if usable
                else ()
            )
    if not (sensors := [name for name in usable if key(name) in flagged_when_removed]):
        raise Refusal(
            f"of the sensors of {where} that are declared ({len(matched)}), each is ambiguous, has "
            "no reading, "
            "is flagged already, or may be absent without a finding. A fault on one would prove nothing"
        )
    # Once a template's rail has lost its sensor, only a baseline says which sensor that was.
    return _Candidates(sensors, needs_baseline=bool(flagged) or sensors[0] in sharing)


def _flagged(report: Report) -> set[str]:
    return {SENSOR_AUDIT.subject_key(each.subject) for each in report.findings if not each.note}
