"""Faultwright beside qa-orchestrator 0.3.4, which has an environment of its own and the same referee."""

import shutil
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

from bench.cpu import Cpu
from bench.floor import Floor
from bench.measuring import Row, call, interleaved
from support.processes import COMMAND, ROOT, Faultwright

_LIBRARIES = "import pydantic_settings, ruamel.yaml, sqlalchemy, temporalio.worker, typer, uvicorn"


def _peer():
    """The peer's `bin` folder and its bundled scenarios. It is installed once, under `.tools`."""
    referee = f"bmc-sensor-audit[detect]=={version('bmc-sensor-audit')}"
    home = ROOT / ".tools" / f"peer-{version('bmc-sensor-audit')}"
    if not (home / "installed").exists():
        call(sys.executable, "-m", "venv", "--clear", home)
        call(home / "bin/python", "-m", "pip", "install", "qa-orchestrator==0.3.4", referee)
        (home / "installed").touch()
    return home / "bin", next(home.glob("lib/*/site-packages/qa_orchestrator/verticals/bmc_scenarios"))


def scenarios(folder):
    programs, bundled = _peer()
    with Faultwright(folder) as faultwright:
        theirs = faultwright.env | {"PATH": f"{programs}:{faultwright.env['PATH']}", "TMPDIR": str(folder)}

        def cold(scenario):
            """Run in a new state folder, so that making the database is timed too."""
            shutil.rmtree(folder / "cold", ignore_errors=True)
            call(COMMAND, "run", scenario, env=faultwright.env | {"FAULTWRIGHT_HOME": str(folder / "cold")})

        def measure(rounds, scenario, **more):
            return interleaved(
                rounds,
                cold=lambda: cold(scenario),
                peer=lambda: call(programs / "qa-orchestrator", "run", scenario, env=theirs),
                floor=Floor(scenario, folder / "floor").scenario,
                **more,
            )

        def rows(work, times, ours, *, to_peer=None, to_floor=None):
            yield Row(work, times[ours], "qa-orchestrator", times["peer"], to_peer)
            yield Row("  the same", times[ours], "serial floor", times["floor"], to_floor)

        removed = bundled / "sensor-removed.yaml"
        cold(removed)
        yield from rows("stuck-at, cold", measure(3, bundled / "stuck-at.yaml"), "cold", to_floor=0.7)
        posted = partial(_post, faultwright.up(), removed)
        posted()
        times = measure(7, removed, posted=posted)
        yield from rows("sensor-removed, POST to verdict", times, "posted", to_peer=0.9)
        yield from rows("sensor-removed, cold", times, "cold", to_peer=0.95)


def _post(service, scenario):
    folder = scenario.parent
    files = {str(file.relative_to(folder)): file.read_text() for file in folder.glob("fixtures/*.json")}
    assert service.finished(service.submit(scenario.read_text(), files))["outcome"] == "passed"


def overhead(folder, runs=5):
    scenario = _peer()[1] / "stuck-at.yaml"
    with Faultwright(folder) as faultwright:
        _post(service := faultwright.up(), scenario)
        before = Cpu.of(service.process)
        for _ in range(runs):
            _post(service, scenario)
        used = (Cpu.of(service.process) - before) / runs
    yield Row(
        "stuck-at on a service: our CPU", used.ours, "the referee's", used.referees, 0.15, note=str(used)
    )


def start_up(folder):
    scenario = _peer()[1] / "sensor-removed.yaml"
    with Faultwright(folder) as faultwright:
        # With a settings file, `check` would load the settings to look for plug-ins.
        environment = {
            name: value for name, value in faultwright.env.items() if name != "FAULTWRIGHT_SETTINGS"
        }
    times = interleaved(
        25,
        libraries=lambda: call(Path(sys.executable), "-c", _LIBRARIES, env=environment),
        bare=lambda: call(Path(sys.executable), "-c", "import pydantic, typer", env=environment),
        help=lambda: call(COMMAND, "--help", env=environment),
        check=lambda: call(COMMAND, "check", scenario, env=environment),
    )
    yield Row(
        "importing the libraries of a run", times["libraries"], "import pydantic, typer", times["bare"], None
    )
    yield Row("--help", times["help"], "import pydantic, typer", times["bare"], 3)
    yield Row("check of one file", times["check"], "import pydantic, typer", times["bare"], 3)
