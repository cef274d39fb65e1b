"""Suggestions put real names before aliases."""

import json
from pathlib import Path

import pytest

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Context
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.model import Scenario
from faultwright.wording import suggest
from support import shell_monitor

CATALOG = Catalog.load([shell_monitor.PLUGIN])


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("zzz", "Known: fan_1, supply. Aliases: Fan-1, a, psu_bay."),
        ("fan 1", "Did you mean 'fan_1'?"),
        ("psu_bay", "Did you mean 'supply'? It is also called 'psu_bay'."),
        ("psu_by", "Did you mean 'supply'? It is also called 'psu_bay'."),
    ],
)
def test_an_alias_comes_only_after_a_real_name(typed, words):
    aliases = {"a": "supply", "psu_bay": "supply", "Fan-1": "fan_1", "supply": "supply"}
    assert suggest(typed, ["supply", "fan_1"], aliases) == words


def test_a_long_list_is_cut_and_has_no_alias():
    words = suggest("zzz", [f"sensor {number:03}" for number in range(100)], {"a": "sensor 000"})
    assert words.endswith("sensor 011 and 88 more.")


def refusal(tmp_path, **keys):
    (file := tmp_path / "a.yaml").write_text(shell_monitor.scenario(**keys))
    try:
        dry_run(OnDisk(file).plan(CATALOG))
    except FaultwrightError as error:
        return str(error)
    return None


def test_every_verb_and_key_is_listed_before_any_synonym(tmp_path):
    verbs = refusal(tmp_path, phases=[{"action": {"zzz": "fan1"}, "expect": {"referee": {"exit": 1}}}])
    keys = refusal(tmp_path, zzz=1)
    for words, real, alias in (
        (verbs, {each.verb for each in CATALOG.actions.values()}, "drift"),
        (keys, set(Scenario.model_fields), "backend"),
    ):
        known, _, aliases = words.partition("Known: ")[2].partition(". Aliases: ")
        assert set(known.split(", ")) == real
        assert alias in aliases


@pytest.mark.parametrize(
    ("expect", "cause"),
    [
        ({"substrate": {"slot-fan1": "reading"}}, None),
        ({"referee": {"findings": {"names": ["slot-fan1"]}}}, "never say 'slot-fan1'. Write 'fan1'"),
        ({"referee": {"findings": {"not_names": ["slot-fan1"]}}}, "never say 'slot-fan1'. Write 'fan1'"),
        ({"substrate": {"zzz": "reading"}}, "Known: dimm1, fan1, fan2. Aliases: slot-dimm1,"),
    ],
    ids=json.dumps,
)
def test_an_alias_names_an_entity_on_the_substrate_but_not_in_a_report(tmp_path, expect, cause):
    words = refusal(tmp_path, phases=[{"expect": expect}])
    assert words is None if cause is None else cause in words


def test_an_entity_is_never_observed_as_absent_under_its_alias():
    tier = CATALOG.tier("folder")
    session = tier.session(tier.setup(entities=["fan1"]), Context(Path()))
    assert session.observe("slot-fan1").name == "fan1"
