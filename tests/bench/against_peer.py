"""Faultwright beside qa-orchestrator 0.3.4, which has an environment of its own and the same referee."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from bench.floor import Floor
from bench.measuring import Row, call, interleaved
from support.processes import COMMAND, ROOT, Faultwright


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

        def row(work, times, ours, target):
            return Row(
                work,
                times[ours],
                "qa-orchestrator",
                times["peer"],
                target,
                note=f"floor {times['floor']:.3g} s",
            )

        removed = bundled / "sensor-removed.yaml"
        cold(removed)
        yield row("stuck-at, cold", measure(3, bundled / "stuck-at.yaml"), "cold", 0.45)
        service = faultwright.up()
        files = {str(file.relative_to(bundled)): file.read_text() for file in bundled.glob("fixtures/*.json")}

        def posted():
            assert service.finished(service.submit(removed.read_text(), files))["outcome"] == "passed"

        posted()
        times = measure(7, removed, posted=posted)
        yield row("sensor-removed, POST to verdict", times, "posted", 0.9)
        yield row("sensor-removed, cold", times, "cold", 1.6)


def start_up(folder):
    scenario = _peer()[1] / "sensor-removed.yaml"
    with Faultwright(folder) as faultwright:
        # With a settings file, `check` would load the settings to look for plug-ins.
        environment = {
            name: value for name, value in faultwright.env.items() if name != "FAULTWRIGHT_SETTINGS"
        }
    times = interleaved(
        25,
        bare=lambda: call(Path(sys.executable), "-c", "import pydantic, typer", env=environment),
        help=lambda: call(COMMAND, "--help", env=environment),
        check=lambda: call(COMMAND, "check", scenario, env=environment),
    )
    yield Row("--help", times["help"], "import pydantic, typer", times["bare"], 3)
    yield Row("check of one file", times["check"], "import pydantic, typer", times["bare"], 3)
