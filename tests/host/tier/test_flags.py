from pathlib import Path
from types import SimpleNamespace

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Refusal, SubstrateRequest, Target
from faultwright_cli.actions.authoring.drafting.substrate import choose_substrate
from faultwright_host import vertical

PROMETHEUS, OTHER = SimpleNamespace(name="prometheus"), SimpleNamespace(name="mine")
TARGET = Target("http://127.0.0.1:1")


@pytest.mark.parametrize(
    "flags", [{"tier": "host"}, {"tier": "host", "referee": OTHER}, {"referee": PROMETHEUS}]
)
def test_the_host_tier_is_chosen_by_name_or_for_alert_rules(flags):
    choice = vertical.substrate(SubstrateRequest(**flags))
    assert (choice.tier, choice.setup) == ("host", {})


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"referee": OTHER},
        {"referee": PROMETHEUS, "tier": "mock"},
        {"referee": PROMETHEUS, "target": TARGET},
        {"referee": PROMETHEUS, "mockup": Path()},
    ],
)
def test_other_requests_are_left_to_other_verticals(flags):
    assert vertical.substrate(SubstrateRequest(**flags)) is None


def test_with_no_flags_the_bmc_mock_is_still_chosen():
    assert choose_substrate(Catalog.load([]), SubstrateRequest()).tier.name == "mock"


@pytest.mark.parametrize(("flag", "value"), [("target", TARGET), ("mockup", Path())])
def test_the_host_tier_refuses_to_be_pointed_elsewhere(flag, value):
    with pytest.raises(Refusal, match=f"--{flag}: the host tier is a made-up server"):
        vertical.substrate(SubstrateRequest(tier="host", **{flag: value}))
