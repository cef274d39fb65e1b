import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from faultwright.vertical import Disable, Fail, Freeze, Refusal, Remove, Set
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.verbs.resets.verbs import ManagerReset
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Delay, Malformed, Paginate, Truncate
from support.bmc import CHASSIS, MANAGER, PASSWORD, SENSORS, Bmc, collection, link, opener, sushy

THERMAL = f"{CHASSIS}/Thermal"


@pytest.fixture
def proxy(tmp_path):
    with opener(PROXY, tmp_path) as open_session:
        yield open_session


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module", params=["dell-idrac", "nvidia-gb200"])
def vendor(request, test_data, tmp_path_factory, needs_server):
    tree = test_data / "vendor-dumps" / request.param / "redfish/v1"
    with sushy("sushy-static", tmp_path_factory.mktemp("vendor"), "-m", tree) as server:
        server.tree = tree
        yield server


def inject(session, fault):
    fault.check(session)
    before = fault.remember(session)
    fault.apply(session, before)
    assert fault.landed(session, before)


def test_a_vendors_replies_pass_unchanged(vendor, proxy, http):
    url = proxy({"target": vendor.url}).endpoint(1).address
    paths = [
        f"/redfish/v1/{each.parent.relative_to(vendor.tree)}" for each in vendor.tree.rglob("index.json")
    ]
    assert len(paths) > 50
    for path in [*paths, "/redfish/v1/Nothing"]:
        ours, theirs = http.get(url + path), http.get(vendor.url + path)
        assert (ours.status_code, ours.content) == (theirs.status_code, theirs.content), path


def test_the_referee_sees_each_fault_on_a_vendors_tree_and_nothing_after_undo(
    vendor, proxy, audit, http, tmp_path
):
    session = proxy({"target": vendor.url})
    healthy = audit.capture(session)
    walked = json.loads(healthy.read_text())["sensors"]
    times = Counter(each["name"] for each in walked)
    served = Counter(each.name for each in session.entities())
    usable = [
        each for each in walked if times[each["name"]] == 1 and each["reading"] and each["state"] == "Enabled"
    ]
    chosen = next(
        each for each in usable if "upper/critical" in each["thresholds"] and served[each["name"]] == 1
    )
    name, limit = chosen["name"], chosen["thresholds"]["upper/critical"]
    bound = {"Name": "upper critical", "Direction": "greater than", "Severity": 1, "Value": limit}
    exposes = [
        {"Name": each["name"], "Type": "ADC", "Thresholds": [bound] * (each is chosen)} for each in usable
    ]
    (config := tmp_path / "board.json").write_text(json.dumps({"Name": "Board", "Exposes": exposes}))

    def flagged(mode, capture):
        code, report = audit.judge(mode, config, [capture])
        return code, {each.subject for each in report.findings if not each.note}

    def changed(capture):
        output = audit.run(["regression", f"--before={healthy}", f"--after={capture}", "--json"])
        return output.exit_code, {each["sensor"] for each in json.loads(output.stdout)["changes"]}

    def under(fault):
        inject(session, fault)
        capture = audit.capture(session)
        assert session.fetched(fault)
        session.restore(())
        return capture

    assert flagged("coverage", healthy) == flagged("detect", healthy) == (0, set())
    assert flagged("coverage", under(Remove(entity=name))) == (1, {name})
    assert flagged("coverage", under(Disable(entity=chosen["path"]))) == (1, {name})
    assert flagged("detect", under(Set(entity=name, to=limit * 2))) == (1, {name})
    assert changed(under(Rename(entity=name, to="Other"))) == (1, {"Other"})
    assert changed(under(Threshold(entity=name, upper_critical=limit * 2))) == (1, {name})
    region = chosen["path"].rpartition("/")[0]
    for fault in (Fail(region=region, status=503), Malformed(region=region), Truncate(region=region)):
        assert flagged("coverage", under(fault))[0] == 2, fault

    url = session.endpoint(1).address + region
    inject(session, Paginate(size=2))
    inject(session, Delay(by=0.2, region=region))
    reply = http.get(url)
    assert len(reply.json()["Members"]) == 2 and "Members@odata.nextLink" in reply.json()
    assert reply.elapsed.total_seconds() >= 0.2
    session.restore(())
    assert Delay(by=0.2, region=region).landed(session, None) is False
    assert changed(audit.capture(session)) == (0, set())


@pytest.mark.parametrize(
    "reply",
    [
        (503, b'{"error":  {"message": "Busy"}}', {"Content-Type": "application/json", "Retry-After": "5"}),
        (200, b"<edmx:Edmx/>", {"Content-Type": "application/xml"}),
        (200, b'{"Name": "\xff', {"Content-Type": "application/json"}),
        (404, b"Not here", {"Content-Type": "text/plain"}),
    ],
)
def test_errors_and_other_bodies_pass_unchanged(bmc, proxy, http, reply):
    bmc.replies[MANAGER] = reply
    ours = http.get(proxy(bmc.access()).endpoint(1).address + MANAGER)
    assert (ours.status_code, ours.content, {key: ours.headers[key] for key in reply[2]}) == reply


def test_no_link_or_redirect_bypasses_the_proxy(bmc, proxy, http):
    bmc.replies = {
        SENSORS: collection([f"{bmc.url}{SENSORS}/FAN0"])
        | {"Members@odata.nextLink": f"{bmc.url}{SENSORS}?p=2"},
        MANAGER: (302, b"", {"Location": bmc.url + SENSORS}),
    }
    url = proxy(bmc.access()).endpoint(1).address
    for path in (SENSORS, MANAGER):
        page = http.get(url + path).json()
        assert (page["Members"], page["Members@odata.nextLink"]) == (
            [link(f"{SENSORS}/FAN0")],
            f"{SENSORS}?p=2",
        )


def test_it_only_reads_and_serves_many_clients_with_one_login(bmc, proxy, http, monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    bmc.auth = "login"
    session = proxy(bmc.access())
    inject(session, Set(entity="FAN0", to=7))
    url = session.endpoint(1).address + SENSORS
    with ThreadPoolExecutor(12) as pool:
        readings = pool.map(lambda name: http.get(f"{url}/{name}").json()["Reading"], ["FAN0", "INLET"] * 30)
    assert list(readings) == [7, 20] * 30
    assert {http.request(method, url).status_code for method in ("POST", "PATCH", "PUT", "DELETE")} == {405}
    assert not PROXY.accepts(ManagerReset)
    session.close()
    assert [method for method, _ in bmc.requests if method != "GET"] == ["POST", "DELETE"]


def test_freeze_holds_one_reading_of_a_moving_bmc_until_it_is_undone(bmc, proxy, http):
    session = proxy(bmc.access())
    url = session.endpoint(1).address + SENSORS
    inject(session, Freeze(entity="FAN0"))
    bmc.readings |= {"FAN0": 21, "INLET": 22}
    assert [http.get(f"{url}/{name}").json()["Reading"] for name in ("FAN0", "INLET")] == [20, 22]
    session.restore(())
    assert http.get(f"{url}/FAN0").json()["Reading"] == 21


def test_a_bmc_that_is_down_shows_as_a_failure_and_never_as_old_data(bmc, proxy, http):
    session = proxy(bmc.access())
    url = f"{session.endpoint(1).address}{SENSORS}/FAN0"
    inject(session, Set(entity="FAN0", to=7))
    bmc.down = True
    assert http.get(url).status_code == 502
    for ask in (session.entities, proxy(bmc.access()).entities, lambda: session.observe("FAN0")):
        with pytest.raises(Refusal, match="disconnected"):
            ask()
    bmc.down = False
    assert http.get(url).json()["Reading"] == 7


def test_a_fault_is_rebuilt_on_the_same_sensor_while_the_bmc_is_down_or_reordered(bmc, proxy, http):
    fans = [{"Name": "Front", "Reading": 1}, {"Name": "Rear", "Reading": 2}]
    bmc.replies = {CHASSIS: {"Thermal": link(THERMAL)}, THERMAL: {"Fans": fans}}
    notes, fault = {}, Remove(entity=f"{THERMAL}#/Fans/0")
    inject(proxy(bmc.access(), notes), fault)
    fans.reverse()
    bmc.down = True
    rebuilt = proxy(bmc.access(), json.loads(json.dumps(notes)))
    fault.apply(rebuilt, None)
    bmc.down = False
    assert http.get(rebuilt.endpoint(1).address + THERMAL).json()["Fans"] == [{"Name": "Rear", "Reading": 2}]
