import pytest

from faultwright.errors import PluginError, UnknownName
from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.builtin.verbs import Set
from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Trip, Verb, Vertical

IMPORTS = "from faultwright.vertical import *\n"
GOOD = """
class Jam(Verb):
    verb = "jam"
vertical = Vertical(name="mill", version="1", verbs=[Jam])
other = Vertical(name="other", version="1")
"""


def plugin(folder, body=GOOD, name="vertical.py"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(IMPORTS + body)
    return str(folder / name)


def names(*specs):
    return [vertical.name for vertical in Catalog.load(specs, installed=False).verticals]


def test_core_alone_has_the_memory_tier_the_shared_verbs_and_no_referee():
    catalog = Catalog.load(installed=False)
    assert dict(catalog.tiers) == {"memory": MEMORY}
    assert set(catalog.actions) == {
        "remove",
        "disable",
        "fail",
        "set",
        "drift",
        "drive",
        "inject",
        "manual",
        "undo",
    }
    assert catalog.action("drift") is Set
    assert (dict(catalog.referees), catalog.default_referee) == ({}, None)
    with pytest.raises(TypeError):
        catalog.tiers["other"] = MEMORY


def test_unknown_name_gets_a_suggestion_or_a_list():
    with pytest.raises(UnknownName, match="Did you mean 'memory'"):
        Catalog.of().tier("memroy")
    with pytest.raises(
        UnknownName, match=r"Known: disable, drive, fail, inject, manual, remove, set, undo\. Aliases: drift"
    ):
        Catalog.of().action("xyzzy")


def test_file_loads_from_any_path_once_and_leaks_into_no_other_catalog(tmp_path):
    path = plugin(tmp_path / "é a:b")
    assert names(path, path, f"{path}:other") == ["core", "mill", "other"]
    assert "jam" not in Catalog.of().verbs


def test_files_of_one_name_are_different_plugins(tmp_path):
    second = plugin(tmp_path / "b", 'vertical = Vertical(name="second", version="1")')
    assert names(plugin(tmp_path / "a"), second) == ["core", "mill", "second"]


def test_module_loads_by_name_and_by_entry_point(tmp_path, monkeypatch):
    plugin(tmp_path, name="mill_vertical.py")
    info = tmp_path / "mill-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mill\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[faultwright.verticals]\nmill = mill_vertical:vertical\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert names() == ["core"]
    assert names("mill_vertical", "mill_vertical:other") == ["core", "mill", "other"]
    assert "jam" in Catalog.load().verbs
    assert Catalog.load(["mill_vertical"]).verticals == Catalog.load().verticals


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("", "has no vertical"),
        ("vertical = 3", "has no vertical"),
        ('vertical = Vertical(name="x", version="1", verbs=Remove)', "'verbs' must be a list"),
        ('vertical = Vertical(name="x", version="1", referees=None)', "'referees' must be a list"),
        ('vertical = Vertical(name="x", version="1", default_referee=Referee)', "a referee's name"),
        ('vertical = Vertical(name="x", version="1", tiers=["x"])', "not a Tier"),
        ('vertical = Vertical(name="x", version="1", verbs=[Verb])', "not a Verb"),
        ('vertical = Vertical(name="x", version="1", referees=[Referee])', "not a Referee"),
    ],
)
def test_broken_plugin_is_refused_with_its_cause_every_time(tmp_path, body, cause):
    path = plugin(tmp_path, body)
    for _ in range(2):
        with pytest.raises(PluginError, match=cause) as caught:
            names(path)
        assert path in str(caught.value)


@pytest.mark.parametrize("spec", ["missing/vertical.py", "no_such_module", "no_such_module:name", ""])
def test_missing_plugin_is_refused(spec):
    with pytest.raises(PluginError, match="could not be loaded"):
        names(spec)


def test_lone_tier_in_place_of_a_list_is_refused():
    with pytest.raises(PluginError, match="'tiers' must be a list"):
        Catalog.of(Vertical(name="x", version="1", tiers=MEMORY))


def test_default_referee_must_exist():
    with pytest.raises(PluginError, match="'x' has the default referee 'nobody'"):
        Catalog.of(Vertical(name="x", version="1", default_referee="nobody"))


def test_taken_name_is_refused_with_both_owners():
    class Wander(Verb):
        verb = "wander"
        synonyms = ("drift",)

    with pytest.raises(PluginError, match="'x' brings the tier 'memory', which 'core'"):
        Catalog.of(Vertical(name="x", version="1", tiers=[MEMORY]))
    with pytest.raises(PluginError, match="'x' brings the verb 'drift', which 'core'"):
        Catalog.of(Vertical(name="x", version="1", verbs=[Wander]))
    with pytest.raises(PluginError, match="'b' brings the default referee"):
        Catalog.of(*(Vertical(name=name, version="1", default_referee=name) for name in "ab"))


def test_a_shipped_profile_is_read_only_when_it_is_needed(tmp_path):
    profile = 'name = "good"\nexecutable = "true"\n[check]\narguments = ["{address}"]\n'
    paths = [tmp_path / f"{name}.toml" for name in ("good", "misnamed")]
    for path in paths:
        path.write_text(profile)
    catalog = Catalog.of(Vertical(name="shipper", version="1", profiles=paths))
    assert (list(catalog.referees), catalog.referee("good").executable) == (["good", "misnamed"], "true")
    with pytest.raises(PluginError, match=r"misnamed\.toml: name: .* Write 'misnamed'"):
        catalog.referee("misnamed")


def test_two_verticals_share_a_verb_by_listing_the_same_class():
    both = (Vertical(name=name, version="1", verbs=[Trip]) for name in "ab")
    assert Catalog.of(*both).action("trip") is Trip


@pytest.mark.parametrize("order", [1, -1])
def test_a_replaceable_name_gives_way_to_another_plug_in(order):
    class Jam(Verb):
        verb = "jam"

    class Shipped(Verb):
        verb = "jam"

    shipped = Vertical(name="shipped", version="1", verbs=[Shipped], replaceable=["jam"])
    assert (
        Catalog.of(*[shipped, Vertical(name="mine", version="1", verbs=[Jam])][::order]).action("jam") is Jam
    )


def test_a_plug_in_keeps_the_names_that_our_verticals_have_taken_since_it_was_written(tmp_path):
    body = """
from dataclasses import replace
from faultwright.plugins.builtin.memory_tier import MEMORY
verbs = [type(name, (Verb,), {"verb": name, "__module__": __name__}) for name in ("flap", "overheat")]
tiers = [replace(MEMORY, name=name) for name in ("host", "ipmi")]
vertical = Vertical(name="host", version="0", verbs=verbs, tiers=tiers)
"""
    catalog = Catalog.load([plugin(tmp_path, body)])
    assert [catalog.tier(each).session for each in ("host", "ipmi")] == [MEMORY.session] * 2
    assert [catalog.action(each).__name__ for each in ("flap", "overheat")] == ["flap", "overheat"]
