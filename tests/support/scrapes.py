"""Made-up captures of the `prometheus` referee, and their judgement by the real promtool."""

import json
import subprocess
import sys
from pathlib import Path

from faultwright.vertical import Case, Output
from faultwright_host.prometheus.capture import Capture, Fault, Part, Scrape, Series
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.referee import PROMETHEUS
from faultwright_host.prometheus.scraping import exposition
from support.programs import require

NOW = 1_800_000_000
PARTS = (
    Part(name="Fan 1", other_names=("fan1",), kind="fan"),
    Part(name="Fan 2", other_names=("fan2",), kind="fan"),
    Part(name="processors", kind="processors"),
    Part(name="DIMM", kind="memory", rolls_up=True),
)


def capture(series, *faulted, up=1, **fields):
    """`series` maps each to one value or to five. A name that ends in `_total` is a counter."""
    rows = {"up": up, **series}
    keys = exposition.parse("".join(f"{each} 0\n" for each in rows)).samples
    return Capture(
        **{
            "format": "prometheus-scrapes/1",
            "exporter": "toy",
            "job": "toy",
            "started_here": True,
            "stopped": False,
            "simulated": True,
            "parts": PARTS,
            "faults": [
                Fault(key=each, description=each, targets=(each,), shows_by_comparison=False)
                for each in faulted
            ],
            "scrapes": [Scrape(at=NOW + n, offset=15 * n, error=None if up else "refused") for n in range(5)],
            "series": [
                Series(
                    name, labels, _type(name), tuple(values) if isinstance(values, list) else (values,) * 5
                )
                for (name, labels), values in zip(keys, rows.values(), strict=True)
            ],
            **fields,
        }
    )


def _type(name):
    return "counter" if name.endswith("_total") else "untyped" if name.startswith("untyped") else "gauge"


def rule_file(*rules, **group):
    """Each rule is its keys, or an expression. The alerts are then called A0, A1 and so on."""
    keyed = [each if isinstance(each, dict) else {"expr": each} for each in rules]
    named = [each if "record" in each else {"alert": f"A{n}", **each} for n, each in enumerate(keyed)]
    lines = [f"  {key}: {json.dumps(value)}" for key, value in group.items()]
    return "\n".join(
        ["groups:", "- name: g", *lines, "  rules:", *(f"  - {json.dumps(each)}" for each in named)]
    )


def calling(folder):
    def call(commands):
        promtool = require("promtool")
        done = (
            subprocess.run([promtool, *each], cwd=folder, capture_output=True, text=True) for each in commands
        )
        return [Output(each.returncode, each.stdout, each.stderr) for each in done]

    return call


def evaluate(folder, rules, *captures, only_new=False, **options):
    """`rules` is a file's text."""
    (work := folder / f"judgement-{len(list(folder.iterdir()))}").mkdir()
    (file := work / "mine.yml").write_text(rules)
    paths = tuple(work / f"capture_{n}.json" for n in range(len(captures)))
    for path, each in zip(paths, captures, strict=True):
        path.write_text(each.model_dump_json())
    case = Case("rules", Options(**options), (str(file),), paths, work, only_new=only_new)
    return PROMETHEUS.evaluate(case, calling(work))


def toy_exporter(*habits):
    """The TOML that describes it."""
    script = str(Path(__file__).with_name("toy_exporter.py"))
    arguments = ["-I", "-S", script, "127.0.0.1", "{listen_port}", "{address}", *habits]
    return f'name = "toy"\nexecutable = {json.dumps(sys.executable)}\narguments = {json.dumps(arguments)}\n'
