import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest
from qa_orchestrator import actions, referee, substrate

from faultwright.errors import FaultwrightError, PluginError
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.planning.plan import compile_plan
from faultwright.testing import TierContract
from faultwright.vertical import Context
from support.pages import example
from support.processes import ROOT

PLUGIN = str(Path(__file__).with_name("shelf_plugin.py"))
CATALOG = Catalog.load([PLUGIN], installed=False)
EXIT_1 = {"referee": {"exit": 1}}


def registered():
    return substrate.known(), actions.known_verbs(), referee.known_tools(), referee.legacy_default()


def install(folder, module):
    (info := folder / "shelf-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shelf\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[qa_orchestrator.plugins]\nshelf = {module}:register\n")
    (folder / f"{module}.py").write_text(Path(PLUGIN).read_text())


class TestATierBuiltOnTheirMemory(TierContract):
    tier = CATALOG.tier("drawer")
    faults = [
        CATALOG.action("take")(payload="a"),
        CATALOG.action("empty")(payload=["a"]),
        CATALOG.action("disable")(entity="a"),
        CATALOG.action("set")(entity="a", to="text"),
        CATALOG.action("fail")(region="/x", status=500),
    ]

    @pytest.fixture
    def settings(self):
        return {"entities": ["a", "b"]}


def test_every_form_of_spec_loads_again_and_again(tmp_path, monkeypatch):
    install(tmp_path, "installed_shelf")
    monkeypatch.syspath_prepend(tmp_path)
    before = registered()
    for specs in ([PLUGIN, f"{PLUGIN}:register"], ["installed_shelf"], ["installed_shelf:register"]):
        assert set(Catalog.load(specs, installed=False).tiers) == {"memory", "shelf", "drawer", "cupboard"}
    assert "shelf" not in Catalog.load(installed=False).tiers
    both = Catalog.load(["installed_shelf"])
    assert "shelf" in both.tiers and both.tier("mock").session.__module__.startswith("faultwright_bmc")
    assert registered() == before


def test_a_plugin_may_build_on_an_earlier_one_and_a_failure_leaves_nothing(tmp_path):
    later = tmp_path / "later.py"
    later.write_text(
        "from qa_orchestrator import referee\ndef register(): referee.set_legacy_default('clerk')"
    )
    before = registered()
    assert Catalog.load([PLUGIN, str(later)], installed=False).default_referee == "clerk"
    with pytest.raises(PluginError, match=r"later\.py' failed to register: RegistrationError"):
        Catalog.load([str(later), PLUGIN], installed=False)
    assert registered() == before


def test_the_documented_verb_works_on_our_memory_tier(tmp_path):
    (tmp_path / "double.py").write_text(example("guides/qa-orchestrator.md", "python"))
    catalog = Catalog.load([str(tmp_path / "double.py")])
    tier, fault = catalog.tier("memory"), catalog.action("double")(payload="a")
    session = tier.session(tier.setup(entities=[{"name": "a", "value": 4}]), Context(tmp_path))
    fault.apply(session, before := fault.remember(session))
    assert (session.observe("a").value, fault.landed(session, before)) == (8, True)
    assert tier.accepts(type(fault)) and not catalog.tier("mock").accepts(type(fault))


@pytest.mark.parametrize(
    ("tier", "phase", "more", "problem"),
    [
        (
            "drawer",
            {"action": {"empty": ["a"]}, "captures": 2},
            {},
            r"\.yaml:1:\d+: phase 1: action: give 2 names",
        ),
        ("drawer", {"action": {"empty": 3}}, {}, "phase 1: the plug-in failed: TypeError"),
        ("drawer", {"expect": {"referee": {"names": ["a"]}}}, {"mode": "prose"}, "reports no 'findings'"),
        ("drawer", {}, {"setup": {"state_file": "x"}}, "'state_file' works in a local run only"),
        ("shelf", {}, {}, "'log' works in a local run only"),
    ],
)
def test_a_scenario_is_refused_at_its_place(write, tier, phase, more, problem):
    document = OnDisk(write("refused", tier, {"expect": EXIT_1, **phase}, **more)).document
    with pytest.raises(FaultwrightError, match=problem):
        compile_plan(document, CATALOG, Path, trusted=False)


def command(faultwright, prelude, *arguments, env=None):
    script = f"import atexit, sys; {prelude}; from faultwright_cli.main import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=faultwright.env | (env or {}),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("way", ["import", "function", "variable", "entry point"])
def test_without_the_extra_the_error_names_it(faultwright, tmp_path, way):
    (tmp_path / "lazy.py").write_text("def register(): import qa_orchestrator")
    install(tmp_path, "installed_shelf")
    arguments, env = {
        "import": (["--plugin", PLUGIN], {}),
        "function": (["--plugin", str(tmp_path / "lazy.py")], {}),
        "variable": ([], {"QA_ORCHESTRATOR_PLUGINS": PLUGIN}),
        "entry point": ([], {"PYTHONPATH": str(tmp_path)}),
    }[way]
    done = command(faultwright, "sys.modules['qa_orchestrator'] = None", *arguments, "list", env=env)
    assert done.returncode == 2
    assert "needs the extra `faultwright[qa-orchestrator]`" in done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["check", str(ROOT / "src/faultwright_bmc/scenarios")]])
def test_with_no_such_plugin_neither_the_package_nor_pytest_is_imported(faultwright, arguments):
    done = command(faultwright, "atexit.register(lambda: print(*sys.modules, file=sys.stderr))", *arguments)
    assert done.returncode == 0 and "typer" in done.stderr.split()
    assert {"qa_orchestrator", "pytest"}.isdisjoint(done.stderr.split())


def test_the_page_lists_every_exit_code_that_differs():
    with (ROOT / "tests/conformance/scenarios/expected.tsv").open() as table:
        rows = {(r["file"], r["peer_exit"], r["right_exit"]) for r in csv.DictReader(table, delimiter="\t")}
    listed = re.findall(
        r"`(\S+)` \| (\d) \| (\d) \|", (ROOT / "docs/guides/qa-orchestrator.md").read_text(encoding="utf-8")
    )
    assert set(listed) == {row for row in rows if row[1] != row[2]}
