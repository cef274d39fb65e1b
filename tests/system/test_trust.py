"""The lab host refuses what reaches into it, even where the service has let it through."""

import json
from dataclasses import dataclass, replace

import pytest

from faultwright.records.requests import RunOptions
from faultwright.scenario.bundle import Bundle
from faultwright.service.runs import Runs
from faultwright.service.submitting.validate import Validator
from support import services, toy
from support.bmc import Bmc, board
from support.processes import Faultwright

pytestmark = pytest.mark.xdist_group("trust")

TOY = json.loads(toy.scenario()) | {"format": "faultwright/1"}
MOCK = {
    "format": "faultwright/1",
    "substrate": "mock",
    "referee": "bmc-sensor-audit",
    "mode": "coverage",
    "config": "board.json",
    "setup": {"from_config": True},
    "phases": [{"expect": {"referee": {"exit": 0}}}],
}
GATE = {"substrate": "memory", "fault": {"remove": "a"}}
HOSTS_OWN, NOT_SENT, OUTSIDE = "inventory", "not among the files that were sent", "outside the files"
CLIMB = "../" * 6 + "own"
"""From home/lab/runs/RUN/work/input to the host's own folder."""
PATHS = {
    "config": lambda path: {**MOCK, "config": f"{path}/board.json"},
    "an arm's config": lambda path: {**MOCK, "arms": {"one": {"config": f"{path}/board.json"}}},
    "the gate's config": lambda path: {**MOCK, "gate": {"config": path, "fault": {"remove": "FAN0"}}},
    "mockup": lambda path: {**MOCK, "setup": {"mockup": path}},
    "options": lambda path: {
        **MOCK,
        "referee": {"name": "bmc-sensor-audit", "options": {"declarations": f"{path}/board.json"}},
    },
}
INLINE = {
    "target": {**MOCK, "substrate": "testbed", "setup": {"target": "@URL"}},
    "password_env": {**MOCK, "substrate": "proxy", "rig": "sled", "setup": {"password_env": "PLANTED"}},
    "tls": {**MOCK, "substrate": "testbed", "setup": {"tls": {"cafile": "@HOST/board.json"}}},
    "qmp": {**MOCK, "substrate": "qemu", "setup": {"qmp": "@HOST/qmp"}},
    "state_file": {**TOY, "setup": {"entities": ["a", "b"], "state_file": "@HOST/state.json"}},
    "gate state_file": {
        **TOY,
        "gate": {**GATE, "setup": {"entities": ["a"], "state_file": "@HOST/state.json"}},
    },
    "guard": {**TOY, "guard": ["@HOST/board.json"]},
    "executable": {**TOY, "arms": {"one": {"executable": "@HOST/referee"}}},
}


class Gullible(Validator):
    def validate(self, bundle, options, manifest):
        harmless = Bundle("toy.yaml", {"toy.yaml": toy.scenario().encode()}, "toy")
        return super().validate(harmless, options, manifest)


@dataclass
class Host:
    """`folder` holds files of the host's own. `bmc` hears any request that gets through."""

    service: object
    runs: Runs
    folder: object
    bmc: Bmc

    def refuses(self, scenario, name="unused.txt", content="written", variables=None):
        """Returns the API's reason and the host's."""
        given = json.dumps([json.dumps(scenario), content, variables or {}])
        given = given.replace("@HOST", str(self.folder)).replace("@URL", self.bmc.url)
        text, content, variables = json.loads(given)
        files = {"scenario.yaml": text.encode(), "board.json": board().encode()}
        bundle = Bundle("scenario.yaml", files, "scenario.yaml", variables)
        files[name] = content.encode()
        sent = {"scenario": text, "files": {"board.json": board(), name: content}, "variables": variables}
        reply = self.service.http.post("/v1/runs", json=sent)
        assert reply.status_code == 422, reply.text
        run = self.service.finished(self.runs.submit(bundle, RunOptions()).id)
        assert (run["outcome"], run["phases"], run["injections"]) == ("incomplete", [], [])
        assert run["host"]
        assert (sorted(each.name for each in self.folder.iterdir()), self.bmc.requests) == (
            ["board.json"],
            [],
        )
        return reply.json()["detail"], run["reason"]


@pytest.fixture(scope="module")
def host(tmp_path_factory, needs_server):
    root = tmp_path_factory.mktemp("trust")
    (root / "own").mkdir()
    (root / "own/board.json").write_text(board())
    with Faultwright(root, PLUGINS=toy.PLUGIN) as faultwright, Bmc() as bmc:
        service = faultwright.up("--lab", bmc.inventory(root), env={"PLANTED": "planted-secret"})
        with services.open_in(faultwright.home) as parts:
            runs = replace(parts.runs, validator=Gullible(**vars(parts.runs.validator)))
            yield Host(service, runs, root / "own", bmc)


def test_what_the_gullible_service_takes_does_run(host):
    assert host.service.finished(services.submit(host, json.dumps(TOY)))["outcome"] == "passed"


@pytest.mark.parametrize("key", INLINE)
def test_a_key_that_reaches_into_the_host_is_refused(host, key):
    for reason in host.refuses(INLINE[key]):
        assert key.split()[-1] in reason
        assert HOSTS_OWN in reason


@pytest.mark.parametrize(
    ("keys", "included", "value", "problem"),
    [
        ({"include": "@HOST/board.json"}, "", "", NOT_SENT),
        ({"include": "lib/more.yaml"}, f"include: ../{CLIMB}/board.json", "", OUTSIDE),
        ({"include": "lib/more.yaml"}, "guard: ['${v}']", "@HOST", HOSTS_OWN),
        ({"config": "${v}/board.json"}, "", CLIMB, OUTSIDE),
        ({"arms": {"one": {"${v}": "@HOST/referee"}}}, "", "executable", HOSTS_OWN),
    ],
)
def test_an_include_or_a_variable_opens_no_way_into_the_host(host, keys, included, value, problem):
    for reason in host.refuses({**MOCK, "vars": {"v": "a"}, **keys}, "lib/more.yaml", included, {"v": value}):
        assert problem in reason


@pytest.mark.parametrize(("path", "problem"), [("@HOST", NOT_SENT), (CLIMB, OUTSIDE)])
@pytest.mark.parametrize("key", PATHS)
def test_a_path_cannot_leave_the_runs_folder(host, key, path, problem):
    for reason in host.refuses(PATHS[key](path)):
        assert problem in reason


@pytest.mark.parametrize("name", ["@HOST/new", f"{CLIMB}/new", f"a/../{CLIMB}/new"])
def test_a_files_name_cannot_leave_the_runs_folder(host, name):
    for reason in host.refuses(TOY, name.replace("@HOST", str(host.folder))):
        assert "cannot name a file" in reason
