"""A TOML file with a `[check]` table."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from faultwright.errors import PluginError, Refusal, Unproved
from faultwright.plugins.toml_referee.profile import read_referee
from faultwright.vertical import UNNAMED, Endpoint, Entity, Login, Needs, Output

HEAD = 'name = "acme"\nexecutable = "acme"\n'
CHECK = '[check]\narguments = ["{address}"]\n'
LINES = 'format = "lines"\nexit_codes = {ok = 0, critical = [4, 5], unknown = 9}\n'
JSON = 'format = "json"\nexit_codes = {by_output = 0, unknown = 9}\n'
REPORT = '[report]\nfindings = "parts"\nsubject = "id"\ntext = "why"\nkind = "state"\n'
ENDPOINT = Endpoint("https://127.0.0.1:8443", login=Login("me", "pw"), cafile=Path("/ca.pem"))
ENTITIES = [
    Entity("Fan 1", "reading", kind="fan", aliases=("Board Fan1", "1"), address="/box/Rack 1/fans/1"),
    Entity("Fan 2", "reading", kind="fan", aliases=("Fan 1", "Rotor")),
    Entity("Fan 1 Inlet", "reading", kind="temperature"),
    Entity("FAN0", "reading", kind="fan", aliases=("Rotor",)),
    Entity("Rack 1", "reading", kind="rack", aliases=("rack.one",)),
    Entity("PSU (left)", "reading", kind="supply", aliases=("0",)),
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "acme.toml"

    def read(keys="", head="", check=CHECK):
        path.write_text(f"{HEAD}{head}\n{check}{keys}", encoding="utf-8")
        return read_referee(path)

    return read


def answer(monitor, text, exit_code=2, stderr=""):
    """Asked again with only the entities that it named, as the judge does, it must say the same."""
    output, options = Output(exit_code, text, stderr), monitor.options()
    first = monitor.interpret(output, options, ENTITIES)
    subjects = {finding.subject for finding in first.report.findings}
    named = [each for each in ENTITIES if subjects & {each.name, *each.aliases}]
    assert monitor.interpret(output, options, named) == first
    assert all(each.unnamed == (each.subject == UNNAMED) for each in first.report.findings)
    return first


def said(*arguments, **keywords):
    found = answer(*arguments, **keywords)
    return found.exit_code, [(each.subject, each.kind) for each in found.report.findings]


def subjects(monitor, text):
    return [subject for subject, _ in said(monitor, text)[1]]


@pytest.mark.parametrize(
    ("text", "exit_code", "verdict", "findings"),
    [
        ("OK - Fan 1 is fine", 0, 0, []),
        ("", 0, 0, []),
        ("FANS OK - 0 CRITICAL\nFan 1 (CRITICAL below 500)", 0, 0, []),
        ("Fan 1 is slow", 1, 1, [("Fan 1", "WARNING")]),
        ("FAN CHECK CRITICAL - Fan 1 stopped", 2, 1, [("Fan 1", "CRITICAL")]),
        ("Fan 1 CRITICAL: stopped", 2, 1, [("Fan 1", "CRITICAL")]),
        (
            "Status: Critical [Fan 1 = Critical, FAN0 = Critical]",
            2,
            1,
            [("Fan 1", "CRITICAL"), ("FAN0", "CRITICAL")],
        ),
        (
            "[CRITICAL]: Fan 1\n[WARNING]: Fan 2\n[OK]: FAN0",
            2,
            1,
            [("Fan 1", "CRITICAL"), ("Fan 2", "WARNING")],
        ),
        ("\ufeff\r\n[OK]: FAN0\r\n\\_ [Warning] Fan 2\r\n", 1, 1, [("Fan 2", "WARNING")]),
        ("Fan 1 failed, 5 others OK", 2, 1, [("Fan 1", "CRITICAL")]),
        ("[CRITICAL]: redundancy lost", 2, 1, [(UNNAMED, "CRITICAL")]),
        ("[OK]: Fan 1", 2, 1, [(UNNAMED, "CRITICAL")]),
        ("UNKNOWN - no reply", 3, 2, [(UNNAMED, "UNKNOWN")]),
        ("[CRITICAL]: Fan 1", 3, 2, [("Fan 1", "CRITICAL"), (UNNAMED, "UNKNOWN")]),
        ("[UNKNOWN]: Fan 1", 2, 1, [("Fan 1", "UNKNOWN"), (UNNAMED, "CRITICAL")]),
        ("[OK]: fine\n[UNKNOWN]: Fan 1", 0, 2, [("Fan 1", "UNKNOWN")]),
        ("[CRITICAL]: Fan 1", 0, 0, [("Fan 1", "CRITICAL")]),
    ],
)
def test_nagios_output_gives_a_verdict_and_findings(load, text, exit_code, verdict, findings):
    assert said(load(), text, exit_code) == (verdict, findings)


@pytest.mark.parametrize(
    "rest",
    [
        "|'Fan 2'=100 FAN0=3",
        "\nFan 2: OK",
        "\nFan 2 is ok | FAN0=1",
        "\nFan 2, 6000 RPM, OK (CRITICAL below 500)",
        "\nOK: Fan 2",
        "\n[OK]: the rest\n  Fan 2 at 6000 RPM",
        "\nsee the log | x=1\n'Fan 2'=5;1;2\nFAN0=3",
        " | x=1\nFan 2=5 RPM",
    ],
)
def test_an_ok_line_or_performance_data_names_nothing(load, rest):
    assert subjects(load(), f"CRITICAL - Fan 1 stopped{rest}") == ["Fan 1"]


def test_a_line_with_no_state_continues_the_alarm(load):
    text = "CRITICAL - 2 fans | a=1\nFan 1 stopped | b=2\nsee the log\nFan 2 is not OK\nFAN0: WARNING"
    assert said(load(), text)[1] == [
        (UNNAMED, "CRITICAL"),
        ("Fan 1", "CRITICAL"),
        ("Fan 2", "CRITICAL"),
        ("FAN0", "WARNING"),
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Fan 10, Fan 1A, Fan 1.5, Fan 1-2, XFan 1 and FAN0_B", [UNNAMED]),
        ("Fan 1 Inlet is hot", ["Fan 1 Inlet"]),
        ("Fan 1 Inlet and 'Fan 1'.", ["Fan 1 Inlet", "Fan 1"]),
        ("Fan 1/Fan 2, and Fan 1 again", ["Fan 1", "Fan 2"]),
        ("Board Fan1 stopped", ["Fan 1"]),
        ("Rotor stopped", ["Rotor"]),
        ("PSU (left) is off", ["PSU (left)"]),
        ("1 part at 0 RPM", [UNNAMED]),
        ("Rack 1 : Fan 2 stopped", ["Fan 2"]),
        ("Fan 2 : stopped", ["Fan 2"]),
        ("cannot read https://host/box/rack.one/fans", [UNNAMED]),
    ],
)
def test_a_line_is_searched_for_whole_names(load, line, expected):
    assert subjects(load(), f"[CRITICAL]: {line}") == expected


@given(st.lists(st.sampled_from(["Fan", "1", "2", "Inlet", "Rack", ":", "Rotor", "FAN0", ",", "|", "\n"])))
def test_nothing_after_the_bar_or_in_an_ok_line_is_ever_named(load, words):
    noise = " ".join(words)
    answer(load(), noise)
    one_line = noise.replace("\n", " ")
    assert subjects(load(), f"CRITICAL - trouble|{one_line}\n[OK]: {noise}") == [UNNAMED]


def test_subject_patterns_say_how_the_monitor_names_things(load):
    monitor = load(r"""
ignore = '^Rack \d+ : '
subject = [
    {pattern = "^Fan '(?P<name>[^']+)'", kind = "fan", drops = '(?i)^fan *'},
    '^Supply (?P<name>\S+)',
    '^Near (?P<among>.*);',
]""")
    lines = {
        "Fan '1' is near Fan 2": "Fan 1",
        "Rack 1 : Fan '0'": "FAN0",
        "Fan '7'": "7",
        "Supply 0 is off": "PSU (left)",
        "Near the Board Fan1; not FAN0": "Fan 1",
        "Near nothing;": UNNAMED,
        "Redundancy of Fan 1 and Fan 2": UNNAMED,
    }
    assert subjects(monitor, "\n".join(f"[CRITICAL]: {line}" for line in lines)) == list(lines.values())


def test_an_alarm_with_no_output_quotes_the_error(load):
    [finding] = answer(load(), "", stderr="usage: acme\nacme: no such flag\n").report.findings
    assert finding.text == "exit code 2: acme: no such flag"


def test_an_undeclared_exit_code_is_no_answer(load):
    with pytest.raises(Unproved, match=r"exit code 4 .* 0, 1, 2, 3"):
        answer(load(), "OK", 4)
    with pytest.raises(Unproved, match=r"exit code 1 .* 0, 4, 5, 9"):
        answer(load(LINES + "match = 'x'"), "", 1)


def test_lines_are_chosen_by_regular_expression(load):
    table = "Fan 1 | 0 | cr\nFan 2 | 9 | nc\nFAN0 | 50 | good\nfooter"
    keys = "match = '^(?P<name>.+?) \\| \\d+ \\| (?P<state>\\w+)'\nstates = {good = 'OK', nc = 'WARNING'}"
    assert said(load(LINES + keys), table, 4) == (1, [("Fan 1", "CRITICAL"), ("Fan 2", "WARNING")])
    assert said(load(LINES + "match = 'cr$'"), table, 5) == (1, [("Fan 1", "CRITICAL")])
    assert said(load(LINES + "subject = '(?P<name>.+) . 0 '"), table, 4) == (1, [("Fan 1", "CRITICAL")])
    located = load(LINES + "ignore = '^FAN0: '\nmatch = '^bad (?P<among>.+);'")
    assert said(located, "FAN0: bad old Fan 1; Fan 2", 4) == (1, [("Fan 1", "CRITICAL")])
    assert said(load(LINES + "match = 'never'"), table, 9) == (2, [(UNNAMED, "UNKNOWN")])


def test_json_entries_decide_where_the_exit_code_is_no_verdict(load):
    def entries(*parts):
        return json.dumps({"parts": [{"id": name, "why": "so", "state": state} for name, state in parts]})

    monitor = load(JSON + REPORT)
    assert said(monitor, entries(("Fan 1", "ok")), 0) == (0, [])
    assert said(monitor, entries(("Fan 1", "Unknown")), 0) == (2, [("Fan 1", "UNKNOWN")])
    assert said(monitor, entries(("Board Fan1", "Warning"), (None, "bad"), ("Fan 9", None)), 0) == (
        1,
        [("Fan 1", "WARNING"), (UNNAMED, "CRITICAL"), ("Fan 9", "CRITICAL")],
    )
    assert said(monitor, "no reply", 9) == (2, [(UNNAMED, "UNKNOWN")])
    with pytest.raises(Unproved, match="not JSON"):
        answer(monitor, "no reply", 0)


def test_huge_output_is_refused_and_never_read_in_part(load):
    with pytest.raises(Unproved, match="limit of 1 MiB"):
        answer(load(), "x" * (2 << 20), 0)
    with pytest.raises(Unproved, match="limit of 10,000 findings"):
        answer(load(), "[CRITICAL]: x\n" * 10_001)


@pytest.mark.parametrize("filler", ["/", "/.", " ", "a."])
def test_a_long_line_is_read_to_its_end(load, filler):
    """A pattern that went back over the line at each character would take hours."""
    assert subjects(load(), f"a|b\nx {filler * 100_000} Fan 1") == [UNNAMED, "Fan 1"]


def test_the_command_gets_the_endpoint_and_implies_its_needs(load):
    words = ["{host}", "{port}", "{username}:{password}", "{cafile}", "{address}", ["-c", "{configs}"]]
    monitor = load(check=f"[check]\narguments = {json.dumps(words)}\n")
    assert monitor.check(ENDPOINT, monitor.options(), ["a"]) == [
        *("127.0.0.1", "8443", "me:pw", "/ca.pem", "https://127.0.0.1:8443", "-c", "a")
    ]
    assert (monitor.needs, monitor.modes["check"].needs_config) == (Needs(tls=True, login=True), True)
    assert (load().needs, load().modes["check"].needs_config) == (Needs(), False)
    with pytest.raises(Refusal, match=r"needs \{host\}"):
        load(check='[check]\narguments = ["{host}"]').check(Endpoint("/a/file"), monitor.options(), [])


OPTIONS = """
[options]
fan = {arguments = "--fan", default = true}
json = "--json"
log-level = {arguments = ["-l", "{value}"], choices = ["debug", 3]}
tries = {arguments = "--tries={value}", type = "integer", default = 2}
limit = {arguments = ["-w", "{value}"], type = "number"}
label = {arguments = ["-n", "{value}"]}
page = {arguments = ["-u", "{value}"], type = "url_path"}
"""


@pytest.mark.parametrize(
    ("chosen", "arguments"),
    [
        ({}, "--fan --tries=2"),
        ({"fan": "false", "json": "true", "tries": "0"}, "--json --tries=0"),
        ({"fan": False, "tries": None, "log-level": 3, "limit": "1e2"}, "-l 3 -w 100"),
        (
            {"limit": "-0", "label": "{host}", "page": "/a/b?c=1"},
            "--fan --tries=2 -w 0 -n {host} -u /a/b?c=1",
        ),
    ],
)
def test_options_add_their_arguments(load, chosen, arguments):
    monitor = load(OPTIONS, check='[check]\narguments = ["{options}", "{port}"]')
    assert monitor.check(ENDPOINT, monitor.options.model_validate(chosen), []) == [*arguments.split(), "8443"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("label", each) for each in ["--out=x", " -x", "a/b", "..", "~", "@file", "a\nb", "a\0", ""]),
        *(("page", each) for each in ["-u", "//host/x", "/../x", "/a b", "http://host/"]),
        ("tries", "-4"),
        ("limit", "nan"),
        ("log-level", "--x"),
        ("fan", "--x"),
        ("other", "true"),
    ],
)
def test_a_value_cannot_become_a_flag_or_a_file(load, key, value):
    with pytest.raises(ValidationError):
        load(OPTIONS).options.model_validate({key: value})


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"check": ""}, r"Give \[capture\] and \[judge.MODE\], or \[check\]"),
        ({"keys": '[capture]\narguments = ["{address}"]'}, "capture: .* in one command"),
        ({"check": '[check]\narguments = ["x"]'}, "check.arguments: no argument has {address} or {host}"),
        ({"check": '[check]\narguments = ["{hots}"]'}, "Did you mean '{host}'"),
        ({"check": '[check]\narguments = ["{host}", "-{options}"]'}, "an argument of its own"),
        (
            {"head": "needs = {login = false}", "check": '[check]\narguments = ["{host}", "{password}"]'},
            "needs.login: an argument has {password}",
        ),
        ({"keys": 'format = "nagois"'}, "Did you mean 'nagios'"),
        ({"keys": "subject = '(?P<name>'"}, "check.subject.0.pattern: .* not a regular expression"),
        ({"keys": "subject = 'Fan (.*)'"}, r"needs one group .* \(\?P<name>"),
        ({"keys": "match = 'x'"}, 'needs format = "lines"'),
        ({"keys": "format = 'lines'\nmatch = 'x'"}, "'exit_codes' is missing"),
        ({"keys": LINES}, "'match' is missing"),
        ({"keys": JSON}, r"no \[report\]"),
        ({"keys": REPORT}, 'needs format = "json"'),
        ({"keys": "exit_codes = {ok = 0, warning = [1, 0]}"}, "exit code 0 is 'ok' already"),
        ({"keys": "exit_codes = {warning = 1}"}, "could never be quiet"),
        (
            {"keys": "[options]\nn = {arguments = '-n', type = 'integer'}"},
            "options.n.arguments: no argument has",
        ),
        ({"keys": "[options]\nn = {arguments = '-n', default = 'x'}"}, "'default' must be true or false"),
        ({"keys": "[options]\n'a b' = '-n'"}, "a b"),
    ],
)
def test_a_mistake_in_the_file_is_named(load, parts, problem):
    with pytest.raises(PluginError, match=problem):
        load(**parts)
