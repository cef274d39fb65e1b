"""`history` and `compare` over ten made-up nights, on this machine's database and through the API."""

import re

import pytest

from faultwright.client import Client, HistoryFilter
from support import nights, services
from support.nights import REGRESSION, SLOWDOWN, Made
from support.processes import TOKEN, Faultwright, documents

NIGHTS = nights.ten_nights(seed=3)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Faultwright(tmp_path_factory.mktemp("nights")) as command, services.open_in(command.home) as service:
        command.service, command.suites = service, nights.store(service, NIGHTS)
        yield command


def test_history_finds_what_was_planted_and_nothing_else(lab):
    # One file stands for all five scenarios, since its name is a variable.
    names = [*dict.fromkeys(made.name for made in NIGHTS[0])]
    text = Made("${which}").scenario().removesuffix("}") + f', "matrix": {{"which": {[*names, "unused"]}}}}}'
    (lab.folder / "all.yaml").write_text(text)
    ended = lab.forked("history", lab.folder / "all.yaml")
    found, title = [], None
    for line in ended.out.splitlines():
        title = title if line.startswith(" ") else line
        if said := re.match(r"  (Failing|Flaky|Possibly|Suspect|Slower|Nothing)", line):
            found.append((title, said[1], line.partition("Changed then: ")[2]))
    assert (ended.returncode, ended.out.count("OUTCOME")) == (0, 7), ended.err
    assert found == [
        ("fans [fan=2] on sled-1", "Failing", "build 2.0 -> 2.1."),
        ("soak on sled-2", "Slower", "build 2.1 -> 2.2."),
        ("power cycle on sled-2", "Flaky", ""),
    ]
    assert "3 series: 1 failing." in ended.out and "each run or restart: boot, uptime." in ended.out


def test_compare_finds_what_was_planted_and_nothing_else(lab):
    flaky = [next(made.outcome for made in night if made.name == "power cycle") for night in NIGHTS]
    whole = [all(made.outcome != "incomplete" for made in night) for night in NIGHTS]
    before = next(n for n in range(REGRESSION) if flaky[n] == "passed")
    after = next(n for n in range(SLOWDOWN, 10) if flaky[n] == "failed" and whole[n])
    ended = lab.forked("compare", lab.suites[before], lab.suites[after][:9])
    assert re.findall(r"^(\w.*) \(1\)\n  (.*):", ended.out, re.MULTILINE) == [
        ("Newly failing", "fans [fan=2] on sled-1"),
        ("Newly failing but flaky", "power cycle on sled-2"),
        ("Slower", "soak on sled-2"),
    ]
    assert ended.out.endswith("WORSE  1 newly failing, 1 newly failing but flaky, 1 slower, 5 passing\n")
    assert ended.returncode == 1


def test_the_client_gets_the_documents_that_the_commands_print(lab):
    history = lab.forked("history", "fans", "--var", "fan=2", "--rig", "sled-1", "--limit", "7", "--json")
    compared = lab.forked("compare", *lab.suites[:2], "--json")
    with Client("http://127.0.0.1", TOKEN) as client, services.api_of(lab.service) as client._http:
        wanted = HistoryFilter(name="fans", var=["fan=2"], rig="sled-1", limit=7)
        answers = client.history(wanted), client.compare(*lab.suites[:2])
    assert documents(history.out + compared.out) == [each.model_dump(mode="json") for each in answers]
    assert [len(each.runs) for each in answers[0].series] == [7]
    assert compared.returncode == answers[1].exit_code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "sook.yaml"], "there is no such file, and no scenario named 'sook.yaml' has run"),
        (["history", "soak", "--var", "fan"], "--var: 'fan' must look like KEY=VALUE"),
    ],
)
def test_bad_input_exits_2_with_the_cause(lab, arguments, message):
    ended = lab.forked(*arguments)
    assert (ended.returncode, ended.out) == (2, "") and message in ended.err
