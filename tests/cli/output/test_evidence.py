import io
from types import SimpleNamespace

import pytest

from faultwright.errors import FaultwrightError
from faultwright.records.events import Collection
from faultwright.records.run import Run
from faultwright.reports import html
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of
from faultwright_cli.output import evidence, summary

NAMES = ["input/s.yaml", "commands/001.log", "collected/phase-1/d/files/a[1].log", "collected/phase-10/<b>"]
DIGEST = digest_of(b"kept")
SERVICE = SimpleNamespace(evidence=lambda run, digest: b"kept")
RUN = Run(
    id="3f2a",
    name="s",
    state="finished",
    outcome="failed",
    created_at=now(),
    evidence=dict.fromkeys(NAMES, DIGEST),
    collections=[Collection(folder="collected/phase-10", files=1, problems=["dump said <i>"])],
)


@pytest.mark.parametrize(
    ("patterns", "positions"),
    [
        ([], [0, 1, 2, 3]),
        (["collected/phase-1"], [2]),
        (["collected/", "*.log"], [1, 2, 3]),
        (NAMES[2:3], [2]),
    ],
)
def test_a_pattern_is_a_name_a_folder_or_a_glob(patterns, positions):
    assert list(evidence.chosen(RUN, patterns)) == [NAMES[each] for each in positions]


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(
        FaultwrightError, match=r"no evidence 'colected'\. It has: input/, commands/, collected/"
    ):
        evidence.chosen(RUN, ["commands", "colected"])


@pytest.mark.parametrize(
    ("name", "digest", "cause"),
    [
        ("../x", DIGEST, "cannot name a file"),
        ("{tmp}/x", DIGEST, "cannot name a file"),
        ("link/x", DIGEST, "leads out of the folder"),
        ("x", digest_of(b"other"), "was changed"),
    ],
)
def test_a_bad_file_is_not_saved_and_the_others_are(tmp_path, name, digest, cause):
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path)
    with pytest.raises(FaultwrightError, match=cause):
        evidence.save(SERVICE, "r", {name.format(tmp=tmp_path): digest, "a/b": DIGEST}, out)
    assert (out / "a/b").read_bytes() == b"kept" and not ((tmp_path / "x").exists() or (out / "x").exists())


def test_the_summary_and_the_report_point_to_what_was_collected():
    summary.show(RUN, lambda run, digest: "", stream := io.StringIO())
    assert "1 file from the rig in collected/phase-10/\n    dump said <i>\n" in stream.getvalue()
    page = html.render([RUN]).decode()
    assert "<code>&lt;b&gt;</code>" in page and "dump said &lt;i&gt;" in page
    assert all("faultwright evidence 3f2a --out DIR" in each for each in (page, stream.getvalue()))
