"""Names and findings with any Unicode stay text: in the console, the logs, JUnit, HTML and webhooks."""

import io
import json
import logging
import os
import re
import sys
import unicodedata
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import select
from standardwebhooks import Webhook

from faultwright.errors import FaultwrightError
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.event_types import FactsRead, LastCaptureJudged, PhaseJudged, PhaseStarted
from faultwright.records.events import Cleanup
from faultwright.reports import html, junit
from faultwright.store import transitions
from faultwright.store.tables import deliveries
from faultwright_cli.output import logs, summary, tables, terminal
from faultwright_cli.output.progress import Progress
from faultwright_worker.lab.host.equipment import Equipment, Owner
from support import made_up_runs, services, toy
from support.processes import documents

ORDINARY = [
    "build\u00a07",
    "10:15\u202fAM",
    "第一\u3000版",
    "می\u200cرود\u200f",
    "👨\u200d💻",
    "पंखा",
    "\U0001fae8",
]
BREAKS = ["\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\x1d", "\x1e", "\x85", "\u2028", "\u2029"]
ACTIVE = [
    *("\0", "\t", "\x7f", "\x1b[2J", "\x9b2J", "\x1b]0;title\x07", "\u202e", "\u2067", "\uffff"),
    *("PASSED  forged", "::error::forged", " ::error::forged", "##[error]forged", "##vso[task.complete]"),
    *("]]>", "&#10;", "\\", '"', made_up_runs.HOSTILE),
]
NASTY = "".join(f"{each}PASSED  forged{each} ::error::forged" for each in BREAKS) + "".join(ACTIVE + ORDINARY)
HALVES = ["\ud800", "x\udcfc"]


def texts(*more):
    pieces = st.sampled_from([*ORDINARY, *BREAKS, *ACTIVE, *more]) | st.text(max_size=4)
    return st.lists(pieces, min_size=1, max_size=8).map("".join).filter(bool)


def lines_of(output):
    """The lines, which every reader counts alike, and none of which a terminal or a CI runner acts on."""
    lines = output.splitlines()
    assert lines == output.split("\n")[:-1]
    for line in lines:
        assert not line.lstrip().startswith("::") and not re.search(r"##(vso)?\[", line), line
        assert not {unicodedata.category(each) for each in line.replace("\t", "")} & {"Cc", "Cs"}, line
        directions = {unicodedata.bidirectional(each) for each in line}
        assert not directions & {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}, line
    return lines


class Page(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.markup, self.text = [], ""
        self.feed(data.decode())

    def handle_starttag(self, tag, attributes):
        self.markup.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def printed(text):
    """What each part of the console prints of a run that has the text in every field."""
    run, stream = made_up_runs.eventful(text), io.StringIO()
    with redirect_stdout(stream), redirect_stderr(stream):
        summary.show(run, lambda *_: text, stream)
        progress = Progress([run, made_up_runs.run(id="r2")])
        for event in events_with(text):
            progress.event(run.id, event)
        terminal.table([tables._run_row(run, run.title), (text,) * 6])
        terminal.error(FaultwrightError(text))
        terminal.err(text)
    return stream.getvalue()


def events_with(text):
    flag = {"subject": text, "text": text}
    mismatch = {"what": text, "expected": text, "observed": text}
    made = [
        FactsRead(key="facts", message=text, phase=None, facts={text: text}),
        PhaseStarted(key="phase", message=text, phase=1),
        LastCaptureJudged(
            key="verdict", message=text, phase=1, judgement=made_up_runs.judgement(1, findings=[flag])
        ),
        PhaseJudged(
            key="judged", message=text, phase=1, result={"outcome": "failed", "mismatches": [mismatch]}
        ),
    ]
    return [each.event() for each in made]


@given(texts(*HALVES))
@example(NASTY)
def test_the_console_prints_as_many_lines_as_for_plain_words(text):
    assert len(lines_of(printed(text))) == len(lines_of(printed("plain")))


@given(texts())
@example(NASTY)
def test_json_on_the_console_keeps_its_value(text):
    terminal.write(stream := io.StringIO(), made_up_runs.run(name=text).model_dump_json(ensure_ascii=True))
    [line] = lines_of(stream.getvalue())
    assert json.loads(line)["name"] == text


@given(texts(*HALVES))
@example(NASTY)
def test_every_line_of_a_log_is_our_own(text):
    try:
        raise ValueError(text)
    except ValueError:
        record = logging.LogRecord("faultwright", logging.ERROR, "", 0, "it said %s", (text,), sys.exc_info())
    first, *traceback = lines_of(logs.Lines(as_json=False).format(record) + "\n")
    head = first.partition("it said")[0]
    assert re.fullmatch(r"\S+ error ", head) and len(traceback) > 2
    assert all(line.startswith(f"{head}| ") for line in traceback)
    [line] = lines_of(logs.Lines(as_json=True).format(record) + "\n")
    assert json.loads(line)["message"].encode().startswith(b"it said ")


@given(texts(*HALVES))
@example(NASTY)
def test_junit_and_html_have_the_markup_that_they_have_for_plain_words(text):
    def markup(run):
        elements = ElementTree.fromstring(junit.render([run])).iter()
        return [(each.tag, each.keys()) for each in elements], Page(html.render([run])).markup

    assert markup(made_up_runs.eventful(f"a{text}")) == markup(made_up_runs.eventful("a"))


@pytest.mark.parametrize("text", ORDINARY)
def test_any_script_is_accepted_and_shown_unchanged(tmp_path, text):
    with services.open_in(tmp_path) as service:
        run = service.runs.run(services.submit(service, toy.scenario(text), labels={text: text}))
    assert (run.name, run.labels) == (text, {text: text})
    assert "\\" not in printed(text) and printed(text).count(text) == printed("plain").count("plain")
    assert text in Page(html.render([run])).text
    assert ElementTree.fromstring(junit.render([run]))[0].get("name") == text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=25)
@given(name=texts(), finding=texts(*HALVES))
@example(name=NASTY, finding=NASTY * 40 + "\ud800")
def test_any_text_is_stored_and_gives_a_webhook_of_bounded_json(tmp_path, name, finding):
    with services.open_in(tmp_path) as service:
        service = replace(service, allowlist=services.allowing("127.0.0.1"))
        run = services.submit(service, toy.scenario(f"<{name}>"), callback_url="http://127.0.0.1/hook")
        events = events_with(finding)
        ending = RunResult(
            run=run, outcome="failed", reason=events[0].message, cleanup=Cleanup(state="restored")
        )
        with service.uow.write() as connection:
            transitions.record(connection, StepRecord(run=run, events=events))
            transitions.finish(connection, ending)
            body = connection.scalar(select(deliveries.c.body).where(deliveries.c.run == run))
        stored = json.loads(service.runs.run(run).model_dump_json())
    sent = json.loads(body)["data"]
    assert len(body.encode()) < 20_000 and stored["name"] == f"<{name}>".replace("\0", "\ufffd")
    assert sent["name"] == stored["name"] or sent["truncated"]
    assert stored["phases"][0]["mismatches"][0]["observed"] == events[0].message


REFEREE = """
name = "parrot"
executable = "./parrot"
configs_are_paths = true
[capture]
arguments = ["capture", "{address}"]
output = "stdout"
[judge.coverage]
arguments = ["judge", "{capture}"]
[report]
findings = "findings"
subject = "subject"
text = "text"
"""


@pytest.fixture
def suite(tmp_path):
    """A referee that says nasty things and two scenarios, among files whose names are not UTF-8."""
    folder = tmp_path / os.fsdecode(b"pr\xfcfung")
    configs = folder / os.fsdecode(b"s\xfcite") / "configs"
    configs.mkdir(parents=True)
    (configs / os.fsdecode(b"gr\xf6\xdfe.json")).write_text("{}")
    findings = [{"subject": f"A{each}", "text": each + NASTY} for each in ("", "\0", *HALVES)]
    (folder / "report.json").write_text(json.dumps({"findings": findings}))
    (folder / "parrot").write_text('#!/bin/sh\ncat "${0%/*}/report.json"\n[ "$1" = capture ]\n')
    (folder / "parrot").chmod(0o755)
    (folder / "parrot.toml").write_text(REFEREE)
    head = {"format": "faultwright/1", "substrate": "memory", "referee": "parrot", "config": "configs"}
    head["setup"] = {"entities": ["A"]}
    right = {"phases": [{"expect": {"referee": {"exit": 1}}}]}
    missing = {"note": NASTY, "expect": {"referee": {"exit": 1, "findings": {"text": "is missing"}}}}
    wrong = {"name": f"<{NASTY}>", "on_mismatch": "stop", "phases": [missing, {"note": "never"}]}
    (configs.parent / os.fsdecode(b"l\xfcfter\n.yaml")).write_text(json.dumps(head | right))
    (configs.parent / "wrong.yaml").write_text(json.dumps(head | wrong))
    (configs.parent / os.fsdecode(b"\xfc\nPASSED  broken.yaml")).write_text("[")
    return folder


def assert_reported(done, folder):
    assert done.returncode == 2, done.err
    headlines = [line for line in lines_of(done.out + done.err) if line.startswith("PASSED")]
    assert [line.partition("  (")[0] for line in headlines] == ["PASSED  l\\xfcfter\\n"], done.out
    assert done.out.endswith("3 runs: 1 passed, 1 failed, 1 incomplete\n")
    assert "  not run   phase 2: never\n" in done.out
    root = ElementTree.parse(folder / "junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert not {"script", "img"} & {tag for tag, _ in Page((folder / "report.html").read_bytes()).markup}


RUN = ["--plugin=parrot.toml", "run", ".", "--junit=junit.xml", "--html=report.html"]


@pytest.mark.parametrize(("command", "status"), [("check", 2), ("lint", 1)])
def test_files_with_any_name_are_checked(faultwright, suite, command, status):
    done = faultwright.forked("--plugin=parrot.toml", command, ".", cwd=suite)
    lines = lines_of(done.out + done.err)
    assert done.returncode == status and any(
        line.startswith("s\\xfcite/l\\xfcfter\\n.yaml:") for line in lines
    )
    assert not any(line.startswith("PASSED") for line in lines)


@pytest.mark.needs_server
def test_a_local_run_keeps_it_all_as_text(faultwright, suite):
    assert_reported(faultwright(*RUN, cwd=suite, env={"FAULTWRIGHT_HOME": suite / ".home"}), suite)


def test_an_owner_record_keeps_a_path_that_is_not_utf8(tmp_path):
    equipment, owner = Equipment(tmp_path, "a"), Owner(state="open", alive=os.fsdecode(b"/pr\xfcfung/alive"))
    equipment.write(owner)
    assert equipment.owner() == owner


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "a.yaml", "--label=k=\udcfc"], "--label: it holds bytes that are not UTF-8"),
        (
            ["run", "a.yaml", "--label=k=\u2028"],
            "--label: it must not hold control characters, and has U+2028",
        ),
        (["scaffold", "--config=\udcfc.json"], "\\xfc.json: a scenario cannot name a path that is not UTF-8"),
        (["runs", "--server=http://127.0.0.1/\udcfc"], "is not a server's URL"),
    ],
)
def test_an_argument_that_is_not_text_is_refused_in_words(faultwright, arguments, said):
    done = faultwright.forked(*arguments, env={"FAULTWRIGHT_TOKEN": "any"})
    assert (done.returncode, said in done.err) == (2, True), done.err


def test_a_warning_of_a_plug_in_starts_no_line(faultwright, tmp_path):
    plugin = tmp_path / "noisy.py"
    plugin.write_text(f"import warnings\nwarnings.warn({NASTY!a})\nfrom support.toy import vertical\n")
    done = faultwright.forked("--plugin", plugin, "list")
    assert (done.returncode, len(lines_of(done.err))) == (0, 1), done.err


@pytest.mark.needs_server
def test_a_service_keeps_it_all_as_text(faultwright, suite, receiver):
    env = {"FAULTWRIGHT_WEBHOOK_ALLOW": "127.0.0.1", "FAULTWRIGHT_LOG_FORMAT": "text"}
    service = faultwright.up(plugins=[suite / "parrot.toml"], env=env)
    secret = service.http.post("/v1/webhooks", json={"url": receiver.url}).json()["secret"]
    assert_reported(faultwright(*RUN, "--server", service.url, cwd=suite), suite)
    for run in documents(faultwright("runs", "--json", "--server", service.url).out):
        delivery = receiver.first("run.finished", run["id"])
        sent = Webhook(secret).verify(delivery.body, delivery.headers)["data"]
        assert (sent["name"], sent["reason"]) == (run["name"], run["reason"])
    assert all(re.match(r"\d{4}-\S+ (info|warning) ", line) for line in lines_of(service.process.err))
