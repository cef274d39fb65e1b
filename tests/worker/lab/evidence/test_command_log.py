import re

from faultwright.plugins.referee import Output
from faultwright_worker.lab.evidence import command_log
from faultwright_worker.lab.processes.redaction import Redactor

PULL = {"action": {"inject": {"fault": "pull", "with": {"fan": 1}}}, "expect": {"referee": {"exit": 0}}}


def log_of(sled, run):
    return b"".join(sled.files(run, "commands/").values()).decode()


def test_every_command_and_call_is_logged_with_its_redacted_output(sled):
    sled.define("faults.pull.mark = ['echo', 'boot {fan}']")
    log = log_of(sled, sled.walk(PULL, referee="eye").finish())
    entries = re.sub(r"(?m)^\S+Z (\S+) \(\S+\):", r"\1", log)
    for expected in (
        "open its health command exited 0\n  out| healthy [redacted]\n",
        "phase-1/inject the mark command of 'pull fan=1' exited 0\n  out| boot 1\n",
        "phase-1/inject the probe command of 'pull fan=1' exited 1\n",
        "phase-1/inject the inject command of 'pull fan=1' exited 0\n  out| inject 1\n",
        "phase-1/capture-1 the capture command of the referee exited 0\n",
        "phase-1/judge the judge command of the referee exited 0\n  out| checked\n",
        "restore the undo command of 'pull fan=1' exited 0\n  out| undo 1\n",
        "restore the restore command exited 0\n  err| restored\n",
    ):
        assert expected in entries


def test_a_command_that_hangs_keeps_what_it_had_printed(sled):
    sled.define("command_timeout = '1s'\nhealth = ['sh', '-c', 'printf hunter2-sec >&2; exec sleep 600']")
    log = log_of(sled, sled.walk(PULL, referee="eye").finish())
    assert "its health command hung: it did not end within 1s\n  err| [redacted]\n" in log


def test_a_chatty_soak_is_logged_in_parts_that_get_briefer(sled, monkeypatch):
    monkeypatch.setattr(command_log, "PARTS_IN_FULL", 1)
    sled.define()
    context = sled.walk(PULL, referee="eye").context
    context.folder.path.mkdir(parents=True)

    def part(*texts):
        for text in texts:
            context.transcript.record("it", lambda text=text: Output(0, text, ""))
        assert not context.command_log.keep(at_least=command_log.PART)
        [event] = context.command_log.keep()
        return sled.files(event, "commands/").popitem()

    long = "first\x1b[2J\n" + "x" * 1_000_000 + "\nlast"
    name, text = part(long, long, long)
    assert name == "001.log" and 64_000 < len(text) < 67_000 and text.count(b"the same output") == 2
    assert b"  out| first\\x1b[2J\n" in text and b"  out| last\n" in text and b"934,479 characters" in text
    name, text = part(long)
    assert name == "002.log" and len(text) < 1300 and b"last" in text


def test_a_secret_is_found_anywhere_in_a_text_that_is_searched_in_parts():
    for secret in ("hunter2", "two\nlines"):
        text = f"{secret}\n".encode() * 100_000
        assert Redactor([secret]).data(text) == b"[redacted]\n" * 100_000
