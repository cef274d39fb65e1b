import posixpath
import random
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.catalog import Catalog
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.inventory.sizes import parse_size
from faultwright_worker.lab.host.inventory.sources import Source, source_of
from support.lab import BREADBOARD

DIGEST = "ab" * 32
RIG = '[rigs.a]\ntiers = ["breadboard"]\ndevice = "dev-a"\n'
TEMPLATE = '[rigs.a]\ntemplate = "t"\n[templates.t]\ntiers = ["breadboard"]\ndevice = "dev-{rig}"\n'
INSTALL = 'provision.install = ["flash", "{image}"]\n'


@pytest.fixture(scope="module")
def catalog():
    return Catalog.load([str(BREADBOARD)], installed=False)


@pytest.fixture
def load(tmp_path, catalog):
    def load(text):
        (tmp_path / "lab.toml").write_text(text)
        return Inventory.load(tmp_path / "lab.toml", catalog)

    return load


@pytest.mark.parametrize("start", [RIG, TEMPLATE], ids=["rig", "template"])
def test_braces_are_replaced_once_under_a_rig_and_in_a_template(load, start, tmp_path):
    inventory = load(
        f'image_cache = "1.5 GiB"\n{start}'
        'provision.sources = [{url = "https://s.example/{rig}", token_env = "TOKEN", cafile = "ca.pem"}]\n'
        'provision.install = ["flash", "{rig}", "{device}", "--file={image}", "{{image}}"]\n'
        'provision.probe = ["has", "{sha256}"]\n'
        'provision.password_env = "PASSWORD"\n'
    )
    found = inventory.rigs["a"].provision(Path("/runs/{rig}/i.bin"), DIGEST)
    assert found.install == ["flash", "a", "dev-a", "--file=/runs/{rig}/i.bin", "{image}"]
    assert found.probe == ["has", DIGEST]
    assert [(each.url, each.cafile) for each in found.sources] == [
        ("https://s.example/a", tmp_path / "ca.pem")
    ]
    assert (inventory.secret_variables, inventory.image_cache) == (("PASSWORD", "TOKEN"), 3 * 2**29)


def test_commands_need_a_provision_and_a_true_digest(load):
    with pytest.raises(Refusal, match="rig 'a' cannot install an image"):
        load(RIG).rigs["a"].provision(Path("i"), DIGEST)
    with pytest.raises(Refusal, match="64 lower-case hex digits"):
        load(RIG + INSTALL).rigs["a"].provision(Path("i"), "; reboot")


def test_a_rig_can_drop_its_templates_provision_and_health_checks(load):
    text = TEMPLATE + INSTALL + 'health = ["true"]\nhealth_every = "5m"\n'
    rigs = load(
        text + '[rigs.b]\ntemplate = "t"\nprovision = false\nhealth = false\nhealth_every = false'
    ).rigs
    assert [(bool(rig.entry.provision), rig.entry.health_every) for rig in rigs.values()] == [
        (True, 300),
        (False, None),
    ]


def source(text):
    return f"{INSTALL}provision.sources = [{text}]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('provison.install = ["x"]', "Did you mean 'provision'?"),
        ('provision.instal = ["{image}"]', "provision.instal: unknown key 'instal'. Did you mean 'install'?"),
        ("provision = {}", "'install' is missing"),
        ('provision = "flash"', "must be a mapping"),
        ('provision.install = "flash {image}"', "'install' must be a list"),
        ('provision.install = ["flash", "{imgae}"]', "Did you mean '{image}'?"),
        ('provision.install = ["flash", "{image}", "{build}"]', "provision.install: {build} is not offered"),
        ('provision.install = ["flash", "{{image}}"]', "provision.install: it needs {image}"),
        (INSTALL + 'provision.probe = ["ping", "{rig}"]', "provision.probe: it needs {sha256} or {image}"),
        (INSTALL + "provision.max_size = 512", "provision.max_size: '512' is not a size"),
        (INSTALL + "provision.max_size = 0", "more than 0"),
        (INSTALL + 'provision.fetch_timeout = "soon"', "not a duration"),
        (INSTALL + 'provision.sources = "https://s.example/"', "'sources' must be a list"),
        (source('"s.example/fw"'), "provision.sources.url: 's.example/fw' cannot be a source: it does not"),
        (source('"file:///srv/fw"'), "does not start with https://"),
        (source('"https://*.example/"'), "a source is no pattern"),
        (source('"https://s.example/fw/*"'), "covers all that is under its path"),
        (source('"https://s.example/fw?sig=hush"'), "it has a '?'"),
        (source('"https://me:hush@s.example/"'), "from `user` and `token_env`"),
        (source('"https://s.example:99999/"'), "its port is not valid"),
        (source('"https://s.example/{sha256}"'), "{sha256} stands for nothing here"),
        (source('{url = "https://s.example", token = "hush"}'), "Did you mean 'token_env'?"),
        (source('{url = "https://s.example", token_env = "hush-1"}'), "and not the secret"),
        (source('{url = "https://s.example", user = "ci"}'), "needs a `token_env`"),
        (source('{url = "http://s.example", cafile = "ca.pem"}'), "needs a URL that starts with https://"),
        ('health_every = "5m"', "health_every: it needs `health`"),
        ('health = ["true"]\nhealth_evry = "5m"', "Did you mean 'health_every'?"),
        ('health = ["true"]\nhealth_every = 0', "more than 0"),
    ],
)
def test_a_mistake_is_reported_with_its_place(load, text, message):
    with pytest.raises(FaultwrightError, match=r"lab.toml: rigs\.a.*" + re.escape(message)) as error:
        load(RIG + text)
    assert "hush" not in str(error.value)


def test_a_size_has_a_unit():
    assert [parse_size(each) for each in (0, "64MiB", "2 gb", "0.5kB")] == [0, 2**26, 2 * 10**9, 500]
    for wrong in ("1,5GB", "4G", "-1MB", "GB", True, "1e3MB"):
        with pytest.raises(ValueError, match="not a size"):
            parse_size(wrong)


def allowed(text, listed="https://lab.example/fw/"):
    try:
        url = ImageUrl.parse(text)
    except ValueError:
        return None
    return url if source_of(url, [Source(url=listed)]) else None


@pytest.mark.parametrize(
    "url",
    [
        "HTTPS://LAB.Example:443/fw/a.bin",
        "https://lab.example/%66w/a..b/...c",
        "https://lab.example/x/../fw/./a",
        "https://lab.example/fw/group%2Fproject/a?next=/../x#/../y",
        "https://lab.example/fw/100%25%20größer.bin",
    ],
)
def test_other_spellings_of_a_listed_place_are_allowed(url):
    assert allowed(url) and allowed(url, "https://Lab.Example:443/fw")


@pytest.mark.parametrize(
    "url",
    [
        "http://lab.example/fw/a",
        "http://lab.example:443/fw/a",
        "https://lab.example:8443/fw/a",
        "https://lab.example.evil/fw/a",
        "https://evil-lab.example/fw/a",
        "https://lab.example@evil.example/fw/a",
        "https://me@lab.example/fw/a",
        "https://lab.example\\@evil.example/fw/a",
        "https://evil.example#@lab.example/fw/a",
        "https://lab.example/fw-evil/a",
        "https://lab.example/FW/a",
        "https://lab.example/fw%2Fa",
        "https://lab.example/?/fw/a",
        "https://lab.example/fw/../a",
        "https://lab.example/fw/.%2E/a",
        "https://lab.example/fw/%252e%252e/a",
        "https://lab.example/fw/..%5Ca",
        "https://lab.example/fw/..;x/a",
        "https://lab.example/fw/%c0%ae%c0%ae/a",
        "https://lab.example/fw/．．/a",
        "https://lab.example/fw/..%00/a",
        "https://lab.example/fw/.\t./a",
        "https://lab.example/fw/\ud800",
        "https://xn--/fw/a",
        "https:///fw/a",
        "/fw/a",
    ],
    ids=ascii,
)
def test_a_url_that_only_looks_listed_is_not(url):
    assert not allowed(url)


def test_no_server_reads_an_allowed_url_as_outside_its_source():
    """A server may decode twice, take a backslash for a slash, or drop what follows a semicolon."""
    rng, accepted = random.Random(15), 0
    hosts = ["lab.example"] * 12 + ["LAB.example:443", "lab.example.", "lab.example:44", "lab.example@e", "e"]
    pieces = [
        *"///..;?#@\\a",
        "..",
        "fw",
        "/fw/",
        "%2e",
        "%2E%2e",
        "%2f",
        "%5c",
        "%252e",
        "%252F",
        "%",
        "%3b",
    ]
    for _ in range(4000):
        text = f"https://{rng.choice(hosts)}{rng.choice(['/fw/', '/fw/', '/fw', '/', ''])}"
        if not (url := allowed(text + "".join(rng.choices(pieces, k=rng.randrange(8))))):
            continue
        accepted += 1
        sent = urlsplit(str(url.sent))
        assert (sent.scheme, sent.hostname, sent.port or 443) == ("https", "lab.example", 443)
        path = url.sent.raw_path.decode().partition("?")[0]
        for decoded in (path, unquote(path), unquote(unquote(path))):
            for read in (decoded, decoded.replace("\\", "/"), re.sub(";[^/]*", "", decoded)):
                assert (posixpath.normpath(read) + "/").startswith("/fw/"), url.sent
    assert 500 < accepted < 3000
