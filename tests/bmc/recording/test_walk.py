"""What `record` asks of a BMC, by the BMC's own log, and where it puts the answers."""

import json
from collections import Counter

import pytest

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.recorded_tree import read_mockup
from faultwright_cli.actions.record import write_whole
from support.bmc import CHASSIS, HANG_UP, MANAGER, PASSWORD, ROOT, SENSORS, SESSIONS, Bmc, collection, link

NEXT = "Members@odata.nextLink"
LOG = f"{MANAGER}/LogServices/Sel/Entries"


@pytest.fixture
def bmc():
    with Bmc() as server:
        yield server


def at(recording, path):
    return json.loads(recording.files[f"{path[1:]}/index.json"])


def report(recording):
    return json.loads(recording.files["recording.json"])


def link_from_chassis(bmc, *paths):
    bmc.replies[CHASSIS] = {"Sensors": link(SENSORS), "Links": [link(each) for each in paths]}


def test_each_resource_is_read_once_on_one_connection_however_it_is_linked(bmc, record):
    bmc.protocol_version, connections = "HTTP/1.1", set()
    bmc.on_request = lambda *_: connections.update(bmc.connections)
    spellings = ["/", "#/Members/0", "?$expand=.", "/../Sensors", "//"]
    others = [f"https://bmc-7.invalid{SENSORS}", SENSORS.replace("Sensors", "%53ensors"), CHASSIS, ROOT]
    link_from_chassis(bmc, *(SENSORS + each for each in spellings), *others)
    recording = record(bmc)
    assert Counter(bmc.requests) == {("GET", path): 1 for path in [*bmc.documents(), SESSIONS]}
    assert len(connections) == 1
    assert [each["@odata.id"] for each in at(recording, CHASSIS)["Links"]] == [
        *(f"{SENSORS}/", f"{SENSORS}#/Members/0", SENSORS, SENSORS, f"{SENSORS}/"),
        *(SENSORS, SENSORS, CHASSIS, ROOT),
    ]
    assert (recording.complete, report(recording)["dangling"]) == (True, [SESSIONS])


def test_one_login_is_opened_and_closed_and_its_secrets_are_not_recorded(record):
    with Bmc("login") as bmc:
        bmc.replies[SESSIONS] = collection([f"{SESSIONS}/0"])

        def echo(method, path):
            bmc.system["Description"] = f"x{''.join(bmc.tokens)} {PASSWORD}! at {bmc.url}"

        bmc.on_request = echo
        recording = record(bmc)
    assert [each for each in bmc.requests if each[0] != "GET"] == [
        ("POST", SESSIONS),
        ("DELETE", f"{SESSIONS}/0"),
    ]
    assert at(recording, SESSIONS)["Members"] == []
    described = at(recording, f"{ROOT}/Systems/host")["Description"]
    assert described == f"xsecret1 secret2! at http://198.18.0.1:{bmc.server_port}"


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, OSError])
def test_the_login_is_closed_whatever_ends_the_recording(record, trouble):
    def progress(line):
        raise trouble

    with Bmc("login") as bmc, pytest.raises(trouble):
        record(bmc, progress)
    assert (len(bmc.tokens), bmc.logins) == (1, {})


@pytest.mark.parametrize("auth", ["basic", "login"])
def test_a_wrong_password_is_sent_once_in_each_way_of_logging_in(record, auth):
    with Bmc(auth) as bmc, pytest.raises(Refusal, match="refused the password"):
        bmc.password = "another"
        record(bmc)
    assert bmc.refusals == 2


def test_a_refusal_that_quotes_the_password_is_shown_without_it(record):
    with Bmc("login") as bmc, pytest.raises(Refusal, match=r"The value \*\*\* is wrong"):
        bmc.on_login = lambda: (400, {"error": {"message": f"The value {PASSWORD} is wrong"}}, {})
        record(bmc)


def test_a_bmc_that_wants_an_account_is_asked_once(bmc, record):
    bmc.on_request = lambda _, path: None if path == ROOT else (401, {}, {})
    with pytest.raises(Refusal, match=r"Chassis gave HTTP 401\. Give --username"):
        record(bmc)
    assert len(bmc.requests) == 2


def test_each_busy_reply_is_waited_out(bmc, record, pauses):
    bmc.on_request = lambda *_: (429, {}, {"Retry-After": "40"}) if len(bmc.requests) % 2 else None
    recording = record(bmc)
    assert (recording.complete, pauses) == (True, [40] * (len(bmc.documents()) + 1))


@pytest.mark.parametrize("answer", [HANG_UP, (503, {}, {"Retry-After": "999"})])
def test_a_bmc_that_stops_answering_is_left_alone(bmc, record, answer):
    bmc.readings = {f"T{number}": 1 for number in range(50)}
    bmc.on_request = lambda _, path: answer if f"{SENSORS}/" in path else None
    recording = record(bmc)
    assert len({path for _, path in bmc.requests if f"{SENSORS}/" in path}) == 5
    assert not recording.complete
    assert recording.summary[-1] == "stopped early: 5 requests in a row found the BMC busy or silent"


@pytest.mark.parametrize(
    ("path", "answer", "reason", "complete"),
    [
        (f"{CHASSIS}/Thermal", (500, {}, {}), "HTTP 500", False),
        (f"{CHASSIS}/Thermal", (403, {}, {}), "HTTP 403", False),
        (f"{CHASSIS}/Thermal", (200, b"<html>", {}), "HTTP 200 with no JSON object", False),
        (f"{CHASSIS}/Thermal", (200, b'{"a":' * 99 + b"1" + b"}" * 99, {}), "its JSON is nested", False),
        (f"{CHASSIS}/Thermal", (302, b"", {"Location": "http://peer.invalid/x"}), "it redirects", False),
        (f"{ROOT}/UpdateService", (500, {}, {}), "HTTP 500", False),
        (f"{ROOT}/AccountService", (403, {}, {}), "HTTP 403", True),
        (f"{CHASSIS}/Oem/Licensed", (400, {}, {}), "HTTP 400", True),
        ("/cgi-bin/logout", None, "it is outside", True),
    ],
)
def test_what_cannot_be_read_is_reported(bmc, record, path, answer, reason, complete):
    link_from_chassis(bmc, path)
    bmc.replies[path] = answer
    recording = record(bmc)
    assert recording.complete is report(recording)["complete"] is complete
    assert any(line.startswith(f"  {path}: {reason}") for line in recording.summary)
    assert b"peer" not in recording.files["recording.json"]
    assert (("GET", path) in bmc.requests) == bool(answer)


@pytest.mark.parametrize("status", [404, 410, 501])
def test_a_link_that_leads_nowhere_is_only_counted(bmc, record, status):
    bmc.replies[f"{SENSORS}/FAN0"] = (status, {}, {})
    recording = record(bmc)
    assert (recording.complete, report(recording)["dangling"]) == (True, [SESSIONS, f"{SENSORS}/FAN0"])


def test_a_member_that_cannot_be_followed_makes_the_recording_incomplete(bmc, record):
    bmc.replies[SENSORS] = collection(["/elsewhere/INLET"])
    assert not record(bmc).complete


def test_bulky_resources_are_never_requested(bmc, record):
    bulky = [f"{ROOT}/{each}" for each in ("$metadata", "JsonSchemas/Chassis", "Registries/Base/Base.json")]
    bulky += [f"{ROOT}/EventService/SSE", f"{LOG}/1/attachment", f"{MANAGER}/dump.tar.gz"]
    link_from_chassis(bmc, *bulky, f"{MANAGER}/Actions/Manager.Reset")
    recording = record(bmc)
    assert {path for _, path in bmc.requests} == {*bmc.documents(), SESSIONS}
    assert recording.complete


@pytest.mark.parametrize("second", [f"{SENSORS}?$skip=1", "?$skip=1", f"https://bmc.invalid{SENSORS}/?p=2"])
def test_pages_are_joined(bmc, record, second):
    first, *others = [f"{SENSORS}/{name}" for name in bmc.readings]
    bmc.replies[SENSORS] = collection([first]) | {NEXT: second}
    bmc.replies[f"{SENSORS}?$skip=1"] = bmc.replies[f"{SENSORS}/?p=2"] = collection(others) | {NEXT: second}
    assert at(record(bmc), SENSORS) == link(SENSORS) | collection([first, *others])


def test_a_missing_page_is_not_the_end_of_a_collection(bmc, record):
    bmc.replies[SENSORS] = collection([]) | {NEXT: f"{SENSORS}?$skip=1"}
    recording = record(bmc)
    assert (recording.complete, report(recording)["unread"]) == (False, {SENSORS: "a later page: HTTP 404"})


@pytest.mark.parametrize(
    ("endless", "limits", "most", "said"),
    [
        (lambda path, n: collection([]) | {NEXT: f"{SENSORS}?p={n}"}, {"pages": 9}, 9, "over 9 pages"),
        (lambda path, n: {"Next": link(f"{SENSORS}/{n}")}, {"requests": 20}, 20, "over 20 resources"),
        (lambda path, n: {"Next": link(f"{SENSORS}/{n}"), "A": "a" * 999}, {"bytes": 5000}, 5, "MiB"),
        (lambda path, n: {"Next": link(f"{path}/a")}, {}, 30, "levels deep"),
    ],
)
def test_a_bmc_without_end_meets_a_limit(bmc, record, endless, limits, most, said):
    bmc.on_request = lambda _, path: SENSORS in path and (200, endless(path, len(bmc.requests)), {})
    recording = record(bmc, **limits)
    assert not recording.complete and said in recording.summary[-1]
    assert sum(SENSORS in path for _, path in bmc.requests) <= most


def test_a_long_log_is_shortened_and_its_entries_need_no_requests(bmc, record):
    def page(_, path):
        if path.startswith(LOG):
            start = int(path.partition("=")[2] or 0)
            entries = [link(f"{LOG}/{n}") | {"Id": str(n), "Message": "Hot"} for n in (start, start + 1)]
            return 200, {"Members": entries, "Members@odata.count": 9999, NEXT: f"{LOG}?s={start + 2}"}, {}
        return None

    link_from_chassis(bmc, LOG)
    bmc.on_request = page
    recording = record(bmc, log_entries=3)
    assert [path for _, path in bmc.requests[-2:]] == [LOG, f"{LOG}?s=2"]
    assert (at(recording, LOG)["Members@odata.count"], at(recording, f"{LOG}/2")["Message"]) == (3, "Hot")
    assert (recording.complete, report(recording)["shortened_logs"]) == (True, [LOG])


def test_every_odd_id_gets_a_folder_of_its_own_that_its_link_leads_to(bmc, record, tmp_path):
    names = ["%2E%2E", "%2e", "..%2F..%2F..%2F..%2F..%2F..%2Fout", "a%2Fb", "a:b", "fan", "FAN", "fan~2"]
    names += ["index.json", "INDEX.JSON", "_index.json", ".git", "x" * 300, "x" * 301, "%00", "%FF", "%C3%A9"]
    names += ["0x17%7C%7CFan", "a%20b", "a%23b", "a%3Fb", "100%25", "q?id=1", "q?id=2", "q", "a%5Cb"]
    paths = [f"{SENSORS}/{name}" for name in names]
    bmc.replies |= {SENSORS: collection(paths)} | {path: {"Reading": n} for n, path in enumerate(paths)}
    (out := tmp_path / "out").mkdir()
    recording = record(bmc)
    write_whole(out, recording.files)
    tree = read_mockup(out)
    links = [each["@odata.id"] for each in tree.reply(SENSORS).document["Members"]]
    assert [tree.reply(each).document for each in links] == [
        link(each) | {"Reading": n} for n, each in enumerate(links)
    ]
    assert len({each.lower() for each in links}) == len(names)
    assert {f"{SENSORS}/{name}" for name in ("a:b", "a%2Fb", "fan", "0x17%7C%7CFan", "q")} < set(links)
    assert (list(tmp_path.iterdir()), list(out.rglob(".*")), recording.complete) == ([out], [], True)


def test_one_resource_in_two_cases_is_kept_once_with_the_children_of_both(bmc, record):
    lower = CHASSIS.lower()
    link_from_chassis(bmc, lower, f"{lower}/bios")
    bmc.replies |= {lower: link(CHASSIS), f"{lower}/bios": {"Id": "bios"}}
    recording = record(bmc)
    assert at(recording, CHASSIS)["Links"] == [link(CHASSIS), link(f"{CHASSIS}/bios")]
    assert at(recording, f"{CHASSIS}/bios")["Id"] == "bios"


def test_resources_that_claim_one_link_are_both_kept(bmc, record):
    paths = [f"{SENSORS}/one?id={number}" for number in (1, 2)]
    bmc.replies |= {path: link(f"{SENSORS}/one") | {"Name": path[-1]} for path in paths}
    bmc.replies[SENSORS] = collection(paths)
    recording = record(bmc)
    assert [at(recording, each["@odata.id"])["Name"] for each in at(recording, SENSORS)["Members"]] == [
        "1",
        "2",
    ]


def test_chassis_at_another_uri_moves_to_the_standard_one(bmc, record):
    bmc.replies[ROOT] = {"Chassis": link("/rest/v1/Boxes")}
    bmc.replies |= {"/rest/v1/Boxes": collection(["/rest/v1/Boxes/1"]), "/rest/v1/Boxes/1": {"Id": "1"}}
    recording = record(bmc)
    assert at(recording, ROOT)["Chassis"] == link(f"{ROOT}/Chassis")
    assert at(recording, CHASSIS) == link(CHASSIS) | {"Id": "1"}


def test_a_stray_byte_spoils_only_its_own_string(bmc, record):
    bmc.replies[f"{SENSORS}/FAN0"] = (200, b'\xef\xbb\xbf{"Name": "caf\xe9\x01\\ud800", "Reading": 1.0}', {})
    recording = record(bmc)
    assert at(recording, f"{SENSORS}/FAN0") == {"Name": "caf\ufffd\x01\ud800", "Reading": 1.0}
    assert all(content.isascii() for content in recording.files.values())
