"""The mock's answers to `$expand` and the other query parameters."""

import json

import httpx
import pytest

from faultwright.vertical import Fail, Remove, Set
from faultwright_bmc.tiers.mock import MOCK
from faultwright_bmc.verbs.service import Delay, Malformed, Paginate, Truncate
from support.bmc import CHASSIS, ROOT, SENSORS, collection, link, opener

NEXT = "Members@odata.nextLink"
BOARD = [{"name": name, "reading": at} for at, name in enumerate(["A", "B", "C", "it's"])]


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def served(tmp_path, client):
    """Opens a session, which gains `get` for a reply and `read` for its JSON."""
    with opener(MOCK, tmp_path) as open_session:

        def serve(**setup):
            session = open_session(setup or {"entities": BOARD})
            address = session.endpoint(1).address
            session.get = lambda path: client.get(address + path)
            session.read = lambda path: session.get(path).raise_for_status().json()
            return session

        yield serve


@pytest.fixture
def recorded(served, tmp_path):
    def serve(features=None, **more):
        documents = {
            "": {"ProtocolFeaturesSupported": features} if features else {},
            "Chassis": collection([CHASSIS]),
            "Chassis/1": {**link(CHASSIS), "Name": "Box"},
        }
        for path, document in (documents | more).items():
            (folder := tmp_path / "dump" / path).mkdir(parents=True, exist_ok=True)
            (folder / "index.json").write_text(json.dumps(document))
        return served(mockup=tmp_path / "dump")

    return serve


def names(page):
    return [each.get("Name") for each in page["Members"]]


def message(reply):
    (first,) = reply.json()["error"]["@Message.ExtendedInfo"]
    return reply.status_code, first["MessageId"].rpartition(".")[2], first["MessageArgs"]


@pytest.mark.parametrize(
    ("which", "below", "beside"), [(".", True, False), ("~", False, True), ("*", True, True)]
)
def test_expand_inlines_the_links_that_it_names_by_one_level(served, which, below, beside):
    chassis = served(server=True).read(f"{CHASSIS}?$expand={which}")
    assert ("Members" in chassis["Sensors"], "Name" in chassis["Links"]["ManagedBy"][0]) == (below, beside)
    assert not any(names({"Members": [], **chassis["Sensors"]}))


def test_levels_go_deeper_but_never_round_a_loop(served):
    chassis = served(server=True).read(f"{CHASSIS}?%24expand=*(%24levels%3D2)")
    assert "Fan 1" in names(chassis["Sensors"])
    assert chassis["Links"]["ComputerSystems"][0]["Links"]["Chassis"] == [link(CHASSIS)]


def test_an_expansion_shows_the_faults_and_counts_as_fetching_them(served):
    session = served()
    faults = [Set(entity="A", to=99), Remove(entity="B"), Fail(region=f"{SENSORS}/s2", status=503)]
    for fault in faults:
        fault.apply(session, None)
    session.read(f"{CHASSIS}?$expand=.")
    assert list(map(session.fetched, faults)) == [False, True, False]
    first, failed, last = session.read(f"{SENSORS}?$expand=.")["Members"]
    assert (first["Reading"], failed, last["Name"]) == (99, link(f"{SENSORS}/s2"), "it's")
    assert list(map(session.fetched, faults)) == [True] * 3


@pytest.mark.parametrize("verb", [Malformed, Truncate])
def test_a_damaged_member_stays_a_link_and_a_damaged_collection_is_not_repaired(served, verb):
    session = served()
    verb(region=f"{SENSORS}/s0").apply(session, None)
    assert names(session.read(f"{SENSORS}?$expand=.")) == [None, "B", "C", "it's"]
    verb(region=SENSORS).apply(session, None)
    with pytest.raises((httpx.RemoteProtocolError, json.JSONDecodeError)):
        session.read(f"{SENSORS}?$expand=.")


def test_a_slow_member_slows_the_expansion(served):
    session = served()
    Delay(region=f"{SENSORS}/s1", by=7).apply(session, None)
    assert [session._answer(SENSORS + query, set()).delay for query in ("", "?$expand=.")] == [0, 7]


def test_every_page_of_an_expanded_collection_is_expanded(served):
    session = served()
    session.paginate(None, 3)
    first = session.read(f"{SENSORS}?$expand=.")
    assert (names(first), names(session.read(first[NEXT]))) == (["A", "B", "C"], ["it's"])


def test_an_expansion_without_end_is_refused_and_fetches_nothing(recorded):
    paths = [f"Chassis/{number}" for number in range(12)]
    each = {"Others": [link(f"{ROOT}/{path}") for path in paths], "Text": "x" * 9000}
    features = {"ExpandQuery": {"ExpandAll": True, "Levels": True, "MaxLevels": 9}}
    session = recorded(features, **dict.fromkeys(paths, each))
    (fault := Fail(region=f"{ROOT}/Chassis/0", status=500)).apply(session, None)
    assert message(session.get(f"{CHASSIS}?$expand=*($levels=9)")) == (507, "InsufficientStorage", [])
    assert session.fetched(fault) is False


def test_a_member_that_was_recorded_only_inline_survives_expansion(recorded):
    inline = {**link(f"{ROOT}/Log/1"), "Name": "Entry"}
    session = recorded({"ExpandQuery": {"NoLinks": True}}, Log={"Members": [inline, link(f"{ROOT}/Log/2")]})
    assert session.read(f"{ROOT}/Log?$expand=.")["Members"] == [inline, link(f"{ROOT}/Log/2")]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("Reading gt 1", "23"),
        ("Name eq 'it''s'", "3"),
        ("Reading le 0 or Reading ge 2 and Name ne 'C'", "03"),
        ("(Reading le 0 or Reading ge 2) and not (Name eq 'A')", "23"),
        ("Status/State ne 'Enabled'", "1"),
        ("Reading eq null", "1"),
        ("Nothing/Such lt 2025-01-06T09:00:00Z", ""),
    ],
)
def test_a_filter_judges_the_faulted_members(served, condition, kept):
    session = served()
    session.disable("B")
    page = session.read(f"{SENSORS}?$filter={condition}")
    assert page["Members"] == [link(f"{SENSORS}/s{number}") for number in kept]
    assert page["Members@odata.count"] == len(kept)


def test_a_filter_reads_all_pages_before_skip_and_top_and_keeps_a_failed_member(served):
    session = served()
    (paging := Paginate(size=1)).apply(session, None)
    session.fail(f"{SENSORS}/s2", 500)
    page = session.read(f"{SENSORS}?$filter=Name ne 'A'&$skip=1&$top=2&$expand=.")
    assert (names(page), NEXT in page, session.fetched(paging)) == ([None, "it's"], False, False)


def test_skip_and_top_count_only_the_members_that_are_left(served):
    session = served()
    session.remove("A")
    page = session.read(f"{SENSORS}?$skip=1&$top=1")
    assert (page["Members"], page["Members@odata.count"]) == ([link(f"{SENSORS}/s2")], 3)
    assert session.read(f"{SENSORS}?$skip=9")["Members"] == []


def test_select_keeps_the_named_properties_and_the_identity(served):
    session = served()
    identity = {**link(f"{SENSORS}/s0"), "@odata.type": "#Sensor.v1_2_0.Sensor"}
    wanted = {**identity, "Name": "A", "Status": {"Health": "OK"}}
    assert session.read(f"{SENSORS}/s0?$select=Name,Status/Health,Missing") == wanted
    for names in ("Name,Status/Health", "Members/Name,Members/Status/Health"):
        page = session.read(f"{SENSORS}?$expand=.&$select={names}")
        assert (page["Members"][0], page["Members@odata.count"]) == (wanted, 4)


def test_only_gives_a_sole_member_and_otherwise_the_collection(served):
    session = served()
    assert session.read(f"{ROOT}/Chassis?only") == session.read(CHASSIS)
    assert session.read(f"{SENSORS}?only") == session.read(SENSORS)
    session.fail(CHASSIS, 503)
    assert session.get(f"{ROOT}/Chassis?only").status_code == 503


@pytest.mark.parametrize(
    ("target", "key"),
    [
        *((f"?$expand={bad}", "QueryParameterValueFormatError") for bad in ("", "Members", "*($levels=x)")),
        *(
            (f"?$filter={bad}", "QueryParameterValueFormatError")
            for bad in ("", "A eq", "A eq '", "(" * 5000)
        ),
        *((bad, "QueryParameterValueFormatError") for bad in ("?$top=-1", "?$select=A,", "?only=1")),
        *((bad, "QueryCombinationInvalid") for bad in ("?only&$top=1", "?$top=1&$top=2")),
        *((f"?$expand=.($levels={bad})", "QueryParameterOutOfRange") for bad in (0, 7)),
        *((f"/s0?{bad}", "QueryNotSupportedOnResource") for bad in ("only", "$skip=1", "$filter=true")),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_query_gets_a_400_with_its_message(served, target, key):
    assert message(served().get(SENSORS + target))[:2] == (400, key)


@pytest.mark.parametrize(
    ("features", "query", "refused"),
    [
        *((None, f"{name}=x", name) for name in ("$expand", "$select", "$filter", "$orderby")),
        ({"ExpandQuery": {"NoLinks": False}}, "$expand=.", "$expand"),
        ({"ExpandQuery": {"NoLinks": True}}, "$expand=*", "$expand=*"),
        ({"ExpandQuery": {"NoLinks": True}}, "$expand=.($levels=1)", "$levels"),
    ],
)
def test_what_the_root_does_not_advertise_gets_a_501(recorded, features, query, refused):
    reply = recorded(features).get(f"{ROOT}/Chassis?{query}")
    assert message(reply) == (501, "QueryParameterUnsupported", [refused])


def test_other_parameters_are_ignored_and_not_advertised(recorded):
    session = recorded({"ExcerptQuery": True})
    assert session.read(ROOT)["ProtocolFeaturesSupported"] == {"ExcerptQuery": False}
    assert session.read(f"{ROOT}/Chassis?only&excerpt&x=1") == collection([CHASSIS])


def test_a_recordings_own_next_link_is_not_refused(recorded):
    session = recorded(Log={"Members": [], NEXT: f"{ROOT}/Log?$skiptoken=5"})
    assert [session.get(f"{ROOT}/Log?$skiptoken={n}").status_code for n in (5, 6)] == [200, 501]


@pytest.mark.parametrize("vendor", ["dell-idrac", "nvidia-gb200"])
def test_a_vendors_expanded_members_are_the_members_themselves(served, test_data, vendor):
    session = served(mockup=test_data / "vendor-dumps" / vendor)
    listed = session.read(f"{ROOT}/Chassis")["Members"]
    replies = [session.get(each["@odata.id"]) for each in listed]
    assert session.read(f"{ROOT}/Chassis?$expand=*($levels=1)")["Members"] == [
        reply.json() if reply.is_success else bare for bare, reply in zip(listed, replies, strict=True)
    ]
