import base64
import gzip
import logging
import random
import socket
import ssl
import threading

import pytest
import trustme

from faultwright.errors import Refusal, Unproved
from faultwright.records.wire import updated
from faultwright_worker.lab.host.inventory.sources import Source
from faultwright_worker.lab.images import connection
from faultwright_worker.lab.step_errors import Stopped
from support.artifact_store import answer, hang, serving

DATA = random.Random(1).randbytes(300_000)
PATH = "/fw/a.bin"


@pytest.fixture
def image(store):
    return store.publish(PATH, DATA)


def test_an_image_is_streamed_with_progress(obtain, image):
    seen = []
    assert obtain(image, progress=lambda *told: seen.append(told)).read_bytes() == DATA
    assert (seen[0], seen[-1]) == ((0, len(DATA)), (len(DATA), len(DATA)))
    assert len(seen) > 3 and seen == sorted(seen)


@pytest.mark.parametrize("path", ["/fw-evil/a.bin", "/fw/../fw-evil/a.bin", "/fw/%2e%2e/fw-evil/a.bin"])
def test_a_url_that_only_starts_like_a_source_is_never_asked_for(obtain, store, path):
    image = updated(store.publish("/fw-evil/a.bin", DATA), url=store.url + path)
    with pytest.raises(Refusal, match=r"outside the rig's `provision.sources`|disguised '\.\.'"):
        obtain(image)
    assert store.requests == []


def test_redirects_within_the_sources_are_followed(obtain, store, other_store, image):
    other_store.publish("/blobs/1", DATA)
    store.answers[PATH] = [answer(302, location="latest")]
    store.answers["/fw/latest"] = [answer(307, location=f"{other_store.url}/blobs/1?sig=a%2Fb+c")]
    found = obtain(image, sources=[f"{store.url}/fw", f"{other_store.url}/blobs"])
    assert (found.read_bytes(), found.suffix, other_store.paths) == (DATA, ".bin", ["/blobs/1?sig=a%2Fb+c"])


@pytest.mark.parametrize(
    "location",
    [
        "{other}/fw/a.bin",
        "//{netloc}/fw/a.bin",
        "../a.bin",
        "/fw/..%2fa.bin",
        "/fw-evil/",
        "file:///a",
        "http://[",
    ],
)
def test_a_redirect_out_of_the_sources_is_not_followed(obtain, store, other_store, image, location):
    location = location.format(other=other_store.url, netloc=other_store.url.removeprefix("http://"))
    store.answers[PATH] = [answer(302, location=f"{location}?sig=hush")]
    with pytest.raises(Refusal, match="redirects to") as refused:
        obtain(image)
    assert (store.paths, other_store.paths) == ([PATH], [])
    assert "hush" not in str(refused.value)


def test_a_loop_of_redirects_ends(obtain, store, image):
    store.answers[PATH] = [answer(301, location=PATH)] * 20
    with pytest.raises(Unproved, match="redirects more than 5 times"):
        obtain(image)
    assert len(store.requests) == 6


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (answer(body=b"other", content_length=5), r"SHA-256 d9298a10\w+ \(5 bytes\), but .* same build"),
        (answer(content_length=0), r"\(0 bytes\)"),
        (answer(body=b"\n<!DOCTYPE html><title>Sign in</title>"), "such as a login page"),
        (answer(body=DATA[:1000]), "may have been cut short"),
        (answer(body=gzip.compress(DATA), content_encoding="gzip"), "Content-Encoding"),
        (answer(404), "answered 404 Not Found"),
        (answer(206, DATA), "answered 206"),
        (answer(302), "answered 302"),
        (answer(401), "token_env = .* may have expired"),
    ],
)
def test_a_wrong_answer_is_explained_and_nothing_is_kept(obtain, store, image, tmp_path, reply, reason):
    store.answers[PATH] = [reply]
    with pytest.raises(Unproved, match=reason) as failed:
        obtain(updated(image, url=f"{image.url}?sig=hush"))
    assert store.paths == [f"{PATH}?sig=hush"]
    assert "hush" not in str(failed.value)
    assert [*tmp_path.glob("images/*"), *tmp_path.glob("runs/*/*")] == []


def test_an_archive_that_is_labelled_as_encoded_is_not_unpacked(obtain, store):
    image = store.publish("/fw/a.tar.gz", archive := gzip.compress(DATA))
    store.answers["/fw/a.tar.gz"] = [answer(body=archive, content_encoding="gzip")]
    assert obtain(image).read_bytes() == archive
    assert store.requests[0][1]["accept-encoding"] == "identity"


def test_transient_errors_are_retried_after_a_bounded_pause(obtain, store, image, clock, caplog):
    caplog.set_level(logging.INFO)
    cut_off = answer(body=DATA[:1000], content_length=len(DATA))
    store.answers[PATH] = [cut_off, answer(429, retry_after=86400), lambda handler: None]
    assert obtain(updated(image, url=f"{image.url}?sig=hush")).read_bytes() == DATA
    assert clock.elapsed == 1 + 60 + 10
    assert "broke off" in caplog.text and "hush" not in caplog.text


def test_a_server_that_stays_down_is_given_up(obtain, store, image):
    store.answers[PATH] = [answer(503)] * 9
    with pytest.raises(Unproved, match="in 4 attempts: the server answered 503"):
        obtain(image)
    assert len(store.requests) == 4


def test_a_refused_connection_is_explained(obtain, image):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        with pytest.raises(Unproved, match="cannot be reached: Connection refused"):
            obtain(updated(image, url=url + "a.bin"), sources=[url])


def test_a_stated_size_over_the_limit_is_refused_before_the_body(obtain, store, image):
    store.answers[PATH] = [answer(content_length=5 * 2**30, then=hang)]
    with pytest.raises(Refusal, match=r"has 5 GiB, which is over the rig's limit of 4 GiB.*max_size"):
        obtain(image)


def test_a_body_without_end_is_cut_off_at_the_limit(obtain, store, image, cached):
    def flood(handler):
        while True:
            handler.wfile.write(DATA)

    store.answers[PATH] = [answer(then=flood)]
    with pytest.raises(Refusal, match="over the rig's limit of 1 MiB"):
        obtain(image, max_size="1MiB")
    assert cached() == []
    assert obtain(image, max_size=f"{len(DATA)}B").read_bytes() == DATA


def test_a_stalled_server_is_given_up(obtain, store, image):
    store.answers[PATH] = [answer(body=b"x", then=hang)] * 4
    with pytest.raises(Unproved, match=r"sent nothing for 0.05s.*stall_timeout"):
        obtain(image, stall_timeout="50ms")


def test_the_whole_fetch_is_bounded_even_inside_the_headers(obtain, store, image, clock):
    def dribble(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nslow: ")
        clock.sleep(1801)
        hang(handler)

    store.answers[PATH] = [dribble]
    with pytest.raises(Unproved, match=r"not fetched within 30m.*fetch_timeout"):
        obtain(image, stall_timeout="1h")


def test_a_stop_ends_a_fetch_whose_server_is_silent(obtain, store, image, cached):
    store.answers[PATH], stopping = [answer(body=b"x", then=hang)], threading.Event()
    with pytest.raises(Stopped):
        obtain(image, stall_timeout="1h", stopping=stopping, progress=lambda done, _: done and stopping.set())
    assert cached() == []


def test_a_token_goes_only_to_its_own_source(obtain, store, other_store, image, monkeypatch):
    monkeypatch.setenv("STORE_TOKEN", "s3cret\n")
    other_store.publish(PATH, DATA)
    store.answers[PATH] = [answer(302, location="/fw/open/a", set_cookie="session=1")]
    store.answers["/fw/open/a"] = [answer(302, location=other_store.url + PATH)]
    private = {"url": f"{store.url}/fw/", "token_env": "STORE_TOKEN"}
    obtain(image, sources=[private, f"{store.url}/fw/open/", other_store.url])
    sent = [
        (headers["authorization"], headers["cookie"]) for _, headers in store.requests + other_store.requests
    ]
    assert sent == [("Bearer s3cret", None), (None, None), (None, None)]


def test_with_a_user_the_token_is_a_password(obtain, store, image, monkeypatch):
    monkeypatch.setenv("STORE_TOKEN", "pä:ss")
    obtain(image, sources=[{"url": store.url, "user": "ci", "token_env": "STORE_TOKEN"}])
    assert store.requests[0][1]["authorization"] == "Basic " + base64.b64encode("ci:pä:ss".encode()).decode()


@pytest.mark.parametrize(
    ("token", "reason"), [("", "is not set"), ("hush\nx: y", "characters that no token")]
)
def test_a_token_that_cannot_be_sent_is_named_by_its_variable(
    obtain, store, image, monkeypatch, token, reason
):
    monkeypatch.setenv("STORE_TOKEN", token)
    with pytest.raises(Refusal, match=f"STORE_TOKEN, .* {reason}") as refused:
        obtain(image, sources=[{"url": store.url, "token_env": "STORE_TOKEN"}])
    assert "hush" not in str(refused.value) and store.requests == []


def test_a_private_ca_is_trusted_only_through_the_cafile(obtain, tmp_path, clock):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(tmp_path / "private", tls) as store:
        image = store.publish(PATH, DATA)
        with pytest.raises(Unproved, match=r"certificate of 127.0.0.1:\d+ is not trusted .* `cafile`"):
            obtain(image, sources=[store.url])
        with pytest.raises(Refusal, match=r"the cafile .*lost.pem .* cannot be used"):
            obtain(image, sources=[{"url": store.url, "cafile": tmp_path / "lost.pem"}])
        assert (store.requests, clock.elapsed) == ([], 0)
        assert obtain(image, sources=[{"url": store.url, "cafile": tmp_path / "ca.pem"}]).read_bytes() == DATA


@pytest.fixture
def proxies(monkeypatch):
    def set_only(**values):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name.upper(), raising=False)
            monkeypatch.setenv(name, values.get(name, ""))

    return set_only


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://store.example/", "http://secure.example:3128"),
        ("http://store.example/", "http://any.example"),
        ("https://a.lab.example:8443/", None),
        ("https://localhost/", None),
        ("http://[::1]:8/", None),
    ],
)
def test_the_environment_chooses_the_proxy(proxies, url, proxy):
    proxies(https_proxy="secure.example:3128", all_proxy="http://any.example", no_proxy=".lab.example")
    assert connection.proxy_for(Source(url=url)) == proxy


def test_a_fetch_goes_through_the_proxy(obtain, store, other_store, image, proxies, monkeypatch):
    monkeypatch.setattr(connection, "_is_loopback", lambda host: False)
    proxies(http_proxy=other_store.url.replace("http://", "gopher://me:hush@"))
    with pytest.raises(Refusal, match=r"the proxy .* cannot be used") as refused:
        obtain(image)
    assert "hush" not in str(refused.value)
    proxies(http_proxy=other_store.url)
    other_store.answers[image.url] = [answer(body=DATA)]
    assert obtain(image).read_bytes() == DATA
    assert (store.paths, other_store.paths) == ([], [image.url])
