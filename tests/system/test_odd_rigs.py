"""Rigs whose commands are shell scripts with unusual habits."""

import json

import pytest

from support.lab import HEALTHY, OURS, kill
from support.processes import alive, documents

pytestmark = pytest.mark.needs_server

DAEMON = "sleep 120 & echo $! >> daemons"


def rig(lab, name, restore=None, **commands):
    """Add a rig with the one fault `odd`. Returns a scenario that injects it."""

    def lines(scripts):
        return [f"{key} = {json.dumps(['sh', '-c', text])}" for key, text in scripts.items() if text]

    (lab.folder / name).mkdir()
    (lab.folder / name / "log").touch()
    head = [f"[rigs.{name}]", 'tiers = ["breadboard"]', f'device = "{name}"', 'command_timeout = "20s"']
    with lab.inventory.open("a") as inventory:
        text = [*head, *lines({"restore": restore}), f"[rigs.{name}.faults.odd]", *lines(commands)]
        print(*text, sep="\n", file=inventory)
    return lab.write({"action": {"inject": "odd"}, **HEALTHY}, rig=name, timeout="60s")


def run(faultwright, lab, *scenarios):
    return documents(faultwright(*OURS, "run", *scenarios, "--lab", lab.inventory, "--json").out)


def test_a_daemon_that_a_command_starts_holds_up_neither_the_restore_nor_the_next_run(faultwright, lab):
    probe = f"{DAEMON}; test -e on"
    scenario = rig(lab, "c", restore=DAEMON, inject=f"touch on; {DAEMON}", probe=probe, undo="rm on")
    try:
        ended = run(faultwright, lab, scenario, scenario)
    finally:
        daemons = alive(map(int, (lab.folder / "daemons").read_text().split()))
        kill(*daemons)
    assert daemons
    assert [(each["outcome"], each["cleanup"]["state"]) for each in ended] == [("passed", "restored")] * 2


def test_a_probe_that_said_landed_beforehand_cannot_call_for_another_injection(faultwright, lab):
    scenario = rig(lab, "c", restore="true", inject="echo >> count; exit 1", probe="test ! -e count")
    [ended] = run(faultwright, lab, scenario)
    assert (lab.folder / "count").read_text() == "\n"
    assert (ended["outcome"], ended["injections"][0]["state"]) == ("incomplete", "in_doubt")


def test_a_failed_undo_quarantines_a_rig_whose_probe_only_counts(faultwright, lab):
    count = "cat count 2>/dev/null | wc -l"
    probe = f'test $({count}) -gt "$FAULTWRIGHT_MARK"'
    [ended] = run(
        faultwright, lab, rig(lab, "c", inject="echo >> count", mark=count, probe=probe, undo="false")
    )
    assert ended["cleanup"]["quarantined"] and "its undo failed" in ended["cleanup"]["detail"]


def test_a_run_that_lost_its_rig_with_a_fault_standing_quarantines_it(faultwright, lab):
    stranger = json.dumps({"database": "another", "run": "stranger", "state": "closed"})
    inject = f"for record in {faultwright.folder}/locks/*.owner; do echo '{stranger}' > $record; done"
    [ended] = run(faultwright, lab, rig(lab, "c", inject=inject, undo="touch undone"))
    assert ended["outcome"] == "incomplete" and not (lab.folder / "undone").exists()
    assert ended["cleanup"]["quarantined"] and "passed to run stranger" in ended["cleanup"]["detail"]
