import pytest

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright_worker.lab.host.inventory import Inventory
from support.lab import BREADBOARD, OURS

RIG = '[rigs.a]\ntiers = ["breadboard"]\ndevice = "a"\n'
FAULT = RIG + '[rigs.a.faults.fan]\ninject = ["true"]\n'
TWINS = RIG + '[rigs.b]\ntiers = ["stripboard"]\ndevice = "a"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "lab.toml").write_bytes(text.encode(encoding))
        return Inventory.load(tmp_path / "lab.toml", Catalog.load([str(BREADBOARD)], installed=False))

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no host and no rig"),
        ("[rigs.a", "not valid TOML"),
        ("hots = 'x'", "Did you mean 'host'"),
        ("[rigs.a]\n", "rigs.a.*tiers"),
        (RIG.replace("breadboard", "bredboard"), "rigs.a.tiers: .*Did you mean 'breadboard'"),
        (RIG.replace("rigs.a", 'rigs."a b"'), "cannot be a name"),
        (RIG + "restor = ['true']", "rigs.a: unknown key 'restor'.*Did you mean 'restore'"),
        (RIG + "restore = 'relayctl all on'", "rigs.a.restore: .*list"),
        (RIG + "health = []", "rigs.a.health: "),
        (RIG + "command_timeout = 'soon'", "rigs.a.command_timeout: "),
        (RIG + "command_timeout = 0", "rigs.a.command_timeout: .*more than 0"),
        (FAULT + "prob = ['true']", "Did you mean 'probe'"),
        (FAULT + "mark = ['true']", "rigs.a.faults.fan: .*needs a `probe`"),
        (FAULT + "performs = {remvoe = 'x'}", "rigs.a.faults.fan.performs: .*Did you mean 'remove'"),
        (
            FAULT
            + "performs = {remove = 'x'}\n[rigs.a.faults.too]\ninject = ['true']\nperforms.remove = 'x'",
            "'fan' performs the same",
        ),
        (RIG + "pdu_env = 'pa$$word'", "rigs.a.pdu_env: it must be the name of an [^$]*$"),
        (FAULT + "pdu_env = 'pa$$word'", "rigs.a.faults.fan.pdu_env: it must be the name of an [^$]*$"),
        (TWINS, "rigs 'a' and 'b' have one target"),
    ],
)
def test_a_mistake_is_refused_with_its_place(load, text, message):
    with pytest.raises(FaultwrightError, match=f"lab.toml: .*{message}"):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(load, encoding):
    assert load(FAULT.replace("\n", "\r\n"), encoding) == load(FAULT)


def test_any_env_key_in_any_table_names_a_secret(load, monkeypatch):
    for name in ("HOST", "RIG", "FAULT"):
        monkeypatch.setenv(f"OF_{name}", name.lower())
    rig = FAULT.replace("device", "pdu_password_env = 'OF_RIG'\nunset_env = 'OF_NONE'\ndevice")
    inventory = load(f"vault_env = 'OF_HOST'\n{rig}token_env = 'OF_FAULT'")
    assert sorted(inventory.secrets()) == ["fault", "host", "rig"]


def test_a_worker_with_a_bad_inventory_does_not_start(faultwright, tmp_path):
    (tmp_path / "lab.toml").write_text(TWINS)
    ran = faultwright(*OURS, "up", "--lab", tmp_path / "lab.toml")
    assert ran.returncode == 2 and "have one target" in ran.err
