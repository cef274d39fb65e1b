"""Names are resolved from a table, and nothing is dialled."""

import socket
import threading
from dataclasses import replace

import pytest

from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, Refusal

PUBLIC, PRIVATE = "100.128.0.1", "192.0.2.7"
NAMES = {
    "ci.example.com": [PUBLIC],
    "ci.example.com.evil.test": [PUBLIC],
    "inner.example.com": [PRIVATE],
    "mixed.example.com": [PRIVATE, PUBLIC],
    "mapped.example.com": [f"::ffff:{PRIVATE}"],
    "localhost": ["::1", "127.0.0.1"],
    PRIVATE: [PRIVATE],
}


def allowing(text):
    def resolve(host, port):
        if host not in NAMES:
            raise socket.gaierror("unknown name")
        return NAMES[host]

    return replace(WebhookAllowlist.of(text), resolve=resolve)


@pytest.mark.parametrize(
    ("allowed", "url", "addresses"),
    [
        ("ci.example.com", "https://CI.example.com:8443/hook", [PUBLIC]),
        ("*.example.com", "https://mixed.example.com", [PUBLIC]),
        ("other.test, 192.0.2.0/24", "http://inner.example.com", [PRIVATE]),
        ("localhost", "http://localhost:9/", ["::1", "127.0.0.1"]),
    ],
)
def test_only_allowed_addresses_are_given(allowed, url, addresses):
    assert allowing(allowed).addresses(url) == addresses


@pytest.mark.parametrize(
    ("allowed", "host"),
    [
        ("", "ci.example.com"),
        ("localhost", "ci.example.com"),
        ("localhost", PRIVATE),
        ("localhost", "unknown.example.com"),
        ("*.example.com", "ci.example.com.evil.test"),
        ("*.example.com", "inner.example.com"),
        ("*.example.com", "mapped.example.com"),
    ],
)
def test_any_other_destination_is_refused_with_the_setting(allowed, host):
    with pytest.raises(Refusal, match="FAULTWRIGHT_WEBHOOK_ALLOW"):
        allowing(allowed).check(f"https://{host}/hook")


def test_a_listed_name_that_does_not_resolve_yet_is_left_to_delivery():
    destinations = allowing("*.example.com")
    destinations.check("https://new.example.com")
    with pytest.raises(socket.gaierror):
        destinations.addresses("https://new.example.com")


@pytest.mark.parametrize(
    "url",
    ["localhost", "ftp://localhost", "http://", "http://localhost:99999", "http://me:hunter2@localhost"],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(Refusal, match="not a webhook URL") as refusal:
        allowing("localhost").check(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("entry", ["https://ci.example.com", "ci.example.com:443", "*"])
def test_a_malformed_entry_names_the_setting(entry):
    with pytest.raises(FaultwrightError, match=r"FAULTWRIGHT_WEBHOOK_ALLOW: .* is not a host name"):
        WebhookAllowlist.of(entry)


def test_requests_with_a_listed_name_do_not_wait_for_its_slow_lookup_and_share_it():
    answering, asked = threading.Event(), []

    def resolve(host, port):
        asked.append(host)
        answering.wait(120)
        return ["10.0.0.1"]

    allowlist = replace(WebhookAllowlist.of("ci.test"), resolve=resolve)
    for number in range(20):
        allowlist.check(f"https://ci.test/{number}")
    lookup = allowlist.lookup("https://ci.test/")
    answering.set()
    with pytest.raises(Refusal, match="may not go to"):
        lookup.result()
    assert asked == ["ci.test"]
