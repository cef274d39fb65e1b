"""Which values `record` replaces, with what, and which it must leave."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright_bmc.recording.mockup import as_mockup
from faultwright_bmc.recording.stand_ins import Kind
from faultwright_bmc.recording.walk import Walked
from support.bmc import CHASSIS, ROOT, collection, link

PEM = "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n"
ACCOUNTS = f"{ROOT}/AccountService/Accounts"


def recorded(documents, own=()):
    files = as_mockup(Walked(documents), list(own)).files
    return {f"/{name.removesuffix('/index.json')}": json.loads(content) for name, content in files.items()}


def replaced(document, own=()):
    return recorded({CHASSIS: document}, own)[CHASSIS]


@pytest.mark.parametrize(
    ("name", "original", "stand_in"),
    [
        ("SerialNumber", "QZ7TK42  ", "X000001  "),
        ("SerialNumber", "0x00ab12cd34", "0xa000000001"),
        ("BoardSerial", 73310042, 10000001),
        ("AssetTag", "IT-00-731", "X0-00-001"),
        ("SerialNumber", "K7", "X1"),
        ("DurableName", "5000C500A1B2C3D4", "A000000000000001"),
        ("InitiatorName", "iqn.2019-04.com.zephyr:n7", "iqn.2019-04.example:1"),
        ("UUID", "7D1F00AA-1B2C-11EE-BE56-0242AC120002", "00000000-0000-4000-8000-000000000001"),
        ("PermanentMACAddress", "3C-EC-EF-01-AB-9F", "02-00-00-00-00-01"),
        ("WWPN", "20:00:00:25:b5:00:0a:0f", "02:00:00:00:00:00:00:01"),
        ("Address", "10.9.8.7", "198.18.0.1"),
        ("Address", "fe80::3eec:efff:fe01:ab9f%eth0", "fe80::1%eth0"),
        ("RemoteServer", "10.9.8.7:514", "198.18.0.1:514"),
        ("ServerAddress", "kdc.zephyr.de:88", "host1.host2.example:88"),
        ("FQDN", "sled7.lab.zephyr.de", "host1.host2.host3.example"),
        ("NTPServers", ["tick", "", None], ["host1", "", None]),
        ("Users.2.UserName", "root", "user1"),
        ("EmailAddress", "jo@zephyr.de", "user1@host1.example"),
        ("SNMP.1.AgentCommunity", "public", "secret1"),
        ("SHA256Password", "9F86D081884C7D65", "secret1"),
        ("CertificateString", PEM.format("MIIB"), PEM.format("c2VjcmV0MQ==")),
        ("HttpHeaders", [{"Authorization": "k"}], [{"Authorization": "secret1"}]),
        (
            "Destination",
            "https://al:pw@hooks.zephyr.de/T1/k3y",
            "https://secret1@host1.host2.example/secret2",
        ),
        ("PostalAddress", {"City": "Ulm", "HouseNumber": 7}, {"City": "place1", "HouseNumber": 0}),
        ("Placement", {"Rack": "R7", "RackOffset": 9}, {"Rack": "place1", "RackOffset": 9}),
        ("Location", {"Info": "Ulm;;R7", "InfoFormat": "Room;Aisle;Rack"}, {"Info": "place1;;place2"}),
        ("Pair", {"Name": "Serial Number", "Value": "K7"}, {"Value": "X1"}),
        ("DisplayName", "UEFI Stick 0331122080005045", "UEFI Stick 1000000000000001"),
    ],
)
def test_an_identifier_keeps_its_type_and_shape(name, original, stand_in):
    expected = original | stand_in if isinstance(original, dict) else stand_in
    assert replaced({"Oem": {"Acme": {name: original}}}) == {"Oem": {"Acme": {name: expected}}}


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ("Logged in using mlopez, from 10.9.8.7.", "Logged in using user1, from 198.18.0.1."),
        ("Browser login: mlopez - 010.009.008.007", "Browser login: user1 - 198.18.0.1"),
        ("Failed password for mlopez from 2a01:4f8::7:", "Failed password for user1 from 2001:db8::1:"),
        ("[2A01:4F8:0:0:0:0:0:7]:443 is 2a01:4f8::7", "[2001:db8::1]:443 is 2001:db8::1"),
        ("Got firmware from 10.9.8.7 and 10.9.8.70", "Got firmware from 198.18.0.1 and 198.18.0.2"),
        ("3cec.ef01.ab9f is MAC:3CECEF01AB9F", "0200.0000.0001 is MAC:020000000001"),
        ("Drive S/N: WX41A7Z9 left", "Drive S/N: X0000001 left"),
        ("Mail to m.lopez@zephyr.com by mx.zephyr.com", "Mail to user1@host1.example by host2.host1.example"),
        ("set password=hunter22, ok", "set password=secret1, ok"),
        ("key ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGk", "key ssh-ed25519 secret1"),
    ],
)
def test_an_identifier_is_told_by_its_form_alone(original, expected):
    assert replaced({"Message": original}) == {"Message": expected}


def test_an_identifier_gets_one_stand_in_wherever_it_is_and_however_it_is_spelt():
    named = {"SerialNumber": "QZ7TK42", "MACAddress": "3c:ec:ef:01:ab:9f", "FQDN": "sled7.zephyr.de"}
    named |= {"Address": "10.9.8.7", "UserName": "mlopez"}
    text = (
        "iloqz7tk42 3CECEF01AB9F 3c_ec_ef_01_ab_9f 3c%3Aec%3Aef%3A01%3Aab%3A9f SLED7 a.zephyr.de ip-10-9-8-7"
    )
    expected = (
        "ilox000001 020000000001 02_00_00_00_00_01 02:00:00:00:00:01 host1 host3.host2.example ip-198-18-0-1"
    )
    after = replaced(named | {"Name": text, "Oem": {"QZ7TK42@odata.count": {"MLopez": "sled70"}}})
    assert (after["Name"], after["Oem"]) == (expected, {"X000001@odata.count": {"user1": "sled70"}})


def test_a_host_name_is_found_in_an_id_that_allows_no_hyphen():
    assert replaced({"HostName": "sled-7", "Id": "sled_7_bmc"}) == {"HostName": "host1", "Id": "host1_bmc"}


def test_links_follow_the_identifiers_in_them():
    drive, port = f"{CHASSIS}/Drives/QZ7TK42", f"{CHASSIS}/Ports/3c%3Aec%3Aef%3A01%3Aab%3A9f"
    listing = collection([f"{drive}/#/Oem/QZ7TK42", f"https://sled7{port}"])
    after = recorded(
        {
            CHASSIS: listing | {"target": f"{drive}/Actions/Erase"},
            drive: {"Id": "QZ7TK42", "SerialNumber": "QZ7TK42"},
            f"{CHASSIS}/Ports/3c:ec:ef:01:ab:9f": {"Id": "port"},
        }
    )
    drive, port = f"{CHASSIS}/Drives/X000001", f"{CHASSIS}/Ports/02:00:00:00:00:01"
    assert after[CHASSIS] == collection([f"{drive}/#/Oem/X000001", port]) | {
        "target": f"{drive}/Actions/Erase"
    }
    assert (after[drive]["Id"], after[port]["Id"]) == ("X000001", "port")


@pytest.mark.parametrize("name", ["root", "Administrator", "qa", "power"])
def test_a_common_user_name_is_replaced_only_where_it_names_the_account(name):
    role = {"RoleId": "Administrator", "Role": link(f"{ROOT}/AccountService/Roles/Administrator")}
    parts = {"Name": "PCIe root port qa", "Power": link(f"{CHASSIS}/Power")}
    after = recorded(
        {
            ACCOUNTS: collection([f"{ACCOUNTS}/{name}"]),
            f"{ACCOUNTS}/{name}": {"Id": name, "UserName": name, **role},
            CHASSIS: parts | {"Message": f"Reset by {name}.", "MessageArgs": [name]},
        }
    )
    assert after[ACCOUNTS] == collection([f"{ACCOUNTS}/user1"])
    assert after[f"{ACCOUNTS}/user1"] == {"Id": "user1", "UserName": "user1", **role}
    assert after[CHASSIS] == parts | {"Message": "Reset by user1.", "MessageArgs": ["user1"]}


def test_an_account_that_may_not_be_read_is_not_named_by_its_link():
    assert replaced(collection([f"{ACCOUNTS}/mlopez", f"{ACCOUNTS}/12"])) == collection(
        [f"{ACCOUNTS}/user1", f"{ACCOUNTS}/12"]
    )


INNOCENT = {
    "@odata.type": "#Chassis.v1_2_0.Chassis",
    "Fans@odata.count": 1,
    "ResetType@Redfish.AllowableValues": ["On"],
    "Id": "Installed-159-7.10.30.10",
    "Name": "DIMM_A1 CPU1 Temp, Fan 12 of bmc 0: N/A",
    "Model": "Mt Jade",
    "Description": "cpu0.io, TEMP.LAN and Enclosure.Internal.0-1",
    "Manufacturer": "Dell Inc.",
    "FirmwareVersion": "7.10.30.10",
    "BiosVersion": "0001.0002.0003",
    "AdditionalVersions": {"Bootloader": "2.83.83.83"},
    "Message": "Updated to version 1.2.3.4 and 4.40.00.00 at 12:30:45: Reading=10.131718 in a::b 1.3.6.1.4.1",
    "Reading": 131718,
    "Location": "System Board",
    "Slot": {"Info": "1I:1:1", "InfoFormat": "Port:Box:Bay"},
    "Pair": {"Name": "Room", "Value": 22.5},
    "SubnetMask": "255.255.254.0",
    "Gateway": "0.0.0.0",
    "PartNumber": "699-21010-0200-600",
    "Schema": "http://redfish.dmtf.org/schemas/v1/Chassis.json",
    "Template": f"{ROOT}/Chassis/{{Id}}/Thermal#/Fans/0",
    "Status": {"State": "Enabled", "Health": "OK"},
}


@pytest.mark.parametrize(
    "named",
    [
        *(
            {"SerialNumber": each}
            for each in ("0", "N/A", "12", "CPU1", "DIMM_A1", "131718", "OK", "Enabled")
        ),
        *({"HostName": each} for each in ("bmc", "chassis", "jade")),
        *({"Password": each} for each in ("1", "Temp", "system", "Enabled")),
        {"Subject": {"Organization": "Dell Inc."}},
        {"UserName": "dell"},
    ],
    ids=str,
)
def test_a_short_or_common_identifier_changes_nothing_else(named):
    assert recorded({ROOT: named, CHASSIS: INNOCENT})[CHASSIS] == INNOCENT


@pytest.mark.parametrize("value", ["", " ", "0", "N/A", "To Be Filled By O.E.M.", "00:00:00:00:00:00", None])
def test_a_placeholder_stays(value):
    document = dict.fromkeys(["SerialNumber", "MACAddress", "HostName", "UserName", "Password"], value)
    assert replaced(document) == document


def test_a_version_stays_even_if_an_interface_has_that_address():
    document = {"Version": "10.0.1.1", "Address": "10.0.1.1"}
    assert replaced(document) == document | {"Address": "198.18.0.1"}


@pytest.mark.parametrize("password", ["calvin", "123456789", "p@ss w/rd", "Enabled-1"])
def test_our_own_address_and_password_are_replaced_in_any_text(password):
    own = [(Kind.HOST, "sled7.zephyr.de"), (Kind.IP, "127.0.0.9"), (Kind.SECRET, password)]
    after = replaced({"Name": f"x{password}y on SLED7", "Version": "127.0.0.9"}, own)
    assert after == {"Name": "xsecret1y on host1", "Version": "198.18.0.1"}


def test_no_stand_in_is_a_value_that_the_bmc_has():
    after = replaced({"Address": ["10.0.0.1", "198.18.0.1"], "UserName": ["mlopez", "user1"]})
    assert after == {"Address": ["198.18.0.2", "198.18.0.3"], "UserName": ["user2", "user3"]}


def test_only_a_changed_body_loses_its_etag():
    tagged = {"@odata.etag": "W/1"}
    assert replaced(tagged | {"UserName": "al", "Fan": tagged}) == {"UserName": "user1", "Fan": tagged}


serials = st.from_regex(r"[G-Z]{2}[0-9]{4}[A-Z0-9]{4}", fullmatch=True)


@given(serials, st.ip_addresses(network="10.0.0.0/8"), st.uuids(version=4))
def test_the_recording_does_not_depend_on_the_originals(serial, address, uuid):
    assert replaced({"SerialNumber": serial, "Name": f"{serial} at {address} is {uuid}"}) == {
        "SerialNumber": "X000000001",
        "Name": "X000000001 at 198.18.0.1 is 00000000-0000-4000-8000-000000000001",
    }


pieces = st.sampled_from(
    [*"aF0.:-_/@%;?# \u0130\u00b2\u0663\ud800", "10.9.8.7", "::", "0x", "ab:cd:", "://", ROOT]
)
texts = st.lists(pieces, max_size=12).map("".join)
names = st.sampled_from(["SerialNumber", "UUID", "Address", "FQDN", "UserName", "Token", "City", "@odata.id"])


@given(st.dictionaries(names, texts | st.integers(), min_size=4), texts)
def test_any_value_is_taken_and_keeps_its_type(document, message):
    after = replaced(document | {"Message": message})
    assert [type(after[name]) for name in document] == [type(each) for each in document.values()]
    assert not re.search(r"(^| )10\.9\.8\.7( |$)", after["Message"])
