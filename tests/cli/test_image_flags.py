"""`--image`, `--on-mismatch` and `--callback-url`, from the command line to a service in this process."""

import os
import re

import pytest
from typer.main import get_command

from faultwright.client import Client, RunFilter, SuiteFilter
from faultwright.errors import FaultwrightError, NotFound
from faultwright.store.listing import of_runs, of_suites
from faultwright_cli import connect
from faultwright_cli.main import app
from faultwright_cli.options import Finished, Plugins
from faultwright_cli.options.image import image_of
from support import services, toy
from support.named_images import asked, digest
from support.processes import TOKEN
from support.suites import HOOK, end, scenario

URL, DIGEST = asked("7").url, digest("7")
IMAGE = ["--image", URL, "--sha256", DIGEST, "--build", "7"]


def test_a_local_file_is_hashed_and_a_link_is_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / os.fsdecode(b"b\xfcild #7?.bin")).write_text("7")
    (tmp_path / "latest").symlink_to(file)
    image = image_of("latest", None, None, local=True)
    assert (image.url, image.sha256) == (f"{tmp_path.resolve().as_uri()}/b%FCild%20%237%3F.bin", DIGEST)
    assert image_of(image.url, None, None, local=True) == image
    assert image_of("latest", digest("8"), None, local=True).sha256 == digest("8")


@pytest.mark.parametrize(
    ("flags", "local", "message"),
    [
        (("", DIGEST, None), True, "--image is empty"),
        (("full", "", None), True, "--sha256 is empty"),
        ((URL, DIGEST, " "), True, "--build is empty"),
        ((None, DIGEST, None), True, "--sha256 describes an image"),
        ((None, None, "7"), True, "--build describes an image"),
        ((URL, None, None), True, "needs --sha256"),
        ((URL, "abc", None), True, "--sha256: a SHA-256 digest has 64"),
        ((URL, DIGEST, "a\nb"), True, "--build: it must not hold control"),
        (("https://a:b@images.invalid/", DIGEST, None), True, "--image: it must not hold a user"),
        ((URL + "a" * 8000, DIGEST, None), True, "--image: String should have at most"),
        (("full", DIGEST, None), False, "cannot read a file of this machine"),
        (("absent", DIGEST, None), True, "no such file"),
        (("empty", None, None), True, "the file is empty"),
        (("pipe", None, None), True, "not a regular file"),
        (("a" * 5000, None, None), True, "name too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flags_that_would_not_test_the_image_are_refused(tmp_path, monkeypatch, flags, local, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "full").write_text("7")
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FaultwrightError, match=message):
        image_of(*flags, local=local)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A service and its client, which `call` uses. The folder `night` has two scenarios and a broken file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTWRIGHT_HOME", str(tmp_path / "home"))
    (tmp_path / "night").mkdir()
    for name, text in {"a": scenario("a"), "b": scenario("b"), "broken": "["}.items():
        (tmp_path / f"night/{name}.yaml").write_text(text)
    with services.open_in(tmp_path / "home") as opened, Client("http://127.0.0.1:9", TOKEN) as client:
        service = services.InProcess(opened.uow, opened.store, opened.catalog, services.allowing("127.0.0.1"))
        client.close()
        with services.api_of(service) as client._http:
            monkeypatch.setattr(connect, "make_client", lambda *_: client)
            monkeypatch.setattr(Plugins, "catalog", lambda _: service.catalog)
            yield service, client


def call(*arguments, remote=True):
    where = ["--server", "http://127.0.0.1:9", "--detach"] if remote else []
    with pytest.raises(Finished) as ended:
        get_command(app).main([f"--plugin={toy.PLUGIN}", *arguments, *where], standalone_mode=False)
    return ended.value.status


def rows_of(service):
    with service.uow.read() as connection:
        return of_runs.page(connection, RunFilter())[::-1], of_suites.page(connection, SuiteFilter())[::-1]


def test_a_lone_run_gets_the_flags(served):
    flags = ["--rig", "x", "--on-mismatch", "ask", "--callback-url", HOOK]
    assert call("run", "night/a.yaml", *IMAGE, *flags) == 0
    [row], _ = rows_of(served[0])
    assert (row.needs["image"]["url"], row.needs["on_mismatch"], row.callback_url) == (URL, "ask", HOOK)


def test_a_suite_gets_the_callback_and_each_of_its_runs_the_image(served):
    service, _ = served
    assert call("run", "night", "--rig", "x", *IMAGE, "--callback-url", HOOK) == 2
    rows, [first] = rows_of(service)
    assert [(row.image["build"], row.callback_url) for row in rows] == [("7", None)] * 3
    end(service, service.suites.suite(first.id), "incomplete", "incomplete")
    newer = ["--image", asked("8").url, "--sha256", digest("8"), "--callback-url", f"{HOOK}/8"]
    assert call("rerun", first.id, *newer) == 0
    rows, both = rows_of(service)
    assert [each.callback_url for each in both] == [HOOK, f"{HOOK}/8"]
    assert [row.image["sha256"] for row in rows[3:]] == [digest("8")] * 3


def test_without_suites_each_run_gets_the_callback(served, monkeypatch):
    def no_such_route(*_):
        raise NotFound("Not Found")

    service, client = served
    monkeypatch.setattr(client, "submit_suite", no_such_route)
    assert call("run", "night/a.yaml", "night/b.yaml", "--callback-url", HOOK) == 0
    assert [row.callback_url for row in rows_of(service)[0]] == [HOOK, HOOK]


def test_a_service_that_knows_no_images_is_named_as_the_cause(served, monkeypatch, capsys):
    def as_released(*_):
        raise FaultwrightError("image: unknown key")

    monkeypatch.setattr(served[1], "submit", as_released)
    assert call("run", "night/a.yaml", "--rig", "x", *IMAGE) == 2
    assert "a release that has no --image" in capsys.readouterr().out


@pytest.mark.parametrize(("url", "message"), [(HOOK, "only a service sends webhooks"), ("", "is empty")])
def test_a_callback_that_would_never_be_sent_is_refused(served, url, message):
    with pytest.raises(FaultwrightError, match=re.escape(message)):
        call("run", "night/a.yaml", "--callback-url", url, remote=False)
