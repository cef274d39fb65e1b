"""What each report says of an image."""

from io import StringIO
from xml.etree import ElementTree

import pytest

from faultwright.records.events import Cleanup
from faultwright.reports import html, junit, markdown
from faultwright_cli.output import suite_summary, summary
from support.made_up_suites import member, reported, suite
from support.named_images import asked, digest, held

SEVEN = f"(sha256 {digest('7')[:12]})"
UNTESTED = asked("7").to_show()


def pages(runs, suites=()):
    console = StringIO()
    if suites:
        suite_summary.show(suites[0], "", console, every_run=True)
    else:
        summary.show(runs[0], lambda *_: "", console)
    as_markdown = markdown.render(runs, suites).decode().replace("`", "")
    return console.getvalue(), as_markdown, html.render(runs, suites=suites).decode()


def properties(run):
    listed = ElementTree.fromstring(junit.render([run])).iter("property")
    return {each.get("name"): each.get("value") for each in listed if "image" in each.get("name")}


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (member(1, "passed", image=held("7")), "installed by this run, version v7"),
        (member(1, "failed", image=held("7", installed=False)), "already on the rig, version v7"),
        (
            member(1, "passed", image=held("7", installed=False), rejudges="r0"),
            "on the rig when the captures",
        ),
        (member(1, "incomplete", image=UNTESTED), "not tested"),
        (member(1, None, image=UNTESTED), "not tested yet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_run_says_whether_it_tested_its_image(run, words):
    for page in pages([run]):
        assert f"uild 7 {SEVEN}: {words}" in page


def test_junit_gives_the_build_only_to_a_run_that_got_it():
    assert properties(member(1, "incomplete", image=UNTESTED)) == {
        "image.untested": f"7 ({digest('7')[:12]})"
    }
    assert properties(member(1, "passed", image=held("7", installed=False))) == {
        "image.build": "7",
        "image.sha256": digest("7"),
        "image.url": UNTESTED.url,
        "image.installed": "false",
        "image.version": "v7",
    }


def test_a_suite_counts_its_installs_and_the_runs_that_never_got_the_image():
    images = [held("7"), held("7", installed=False, version="v7b"), UNTESTED]
    runs = [member(n, "incomplete" if n == 2 else "passed", image=each) for n, each in enumerate(images)]
    for page in pages(runs, reported(runs, "incomplete")):
        assert f"{SEVEN}: installed by 1 run, not tested by 1 of 3 runs, version v7, v7b" in page


def test_with_several_images_each_row_names_its_own():
    runs = [member(n, "failed", image=held(f"rc{n}")) for n in (1, 2)]
    console, as_markdown, page = pages(runs, reported(runs, "failed"))
    for lines in (console.splitlines(), as_markdown.splitlines()):
        assert [("r1" in line, "r2" in line) for line in lines if "rc" in line] == [
            (True, False),
            (False, True),
        ]
    assert ">rc1</td>" in page and ">rc2</td>" in page


def test_a_rerun_says_that_the_first_result_was_of_another_image():
    first = suite([member(1, "failed", image=held("7"))], "failed", id="s0", image=held("7"))
    for build in "78":
        runs = [member(2, "passed", image=held(build))]
        for page in pages(runs, reported(runs, "passed", first, reruns="s0")):
            assert (f"1 failed, for another image {SEVEN}" in page) == (build == "8")


def test_a_build_and_a_version_stay_text():
    run = member(1, "passed", image=held("7", build="<b>@all|", version="\x1b[2J\n# x"))
    console, _, page = pages([run])
    assert "\x1b" not in console and "<b>" not in page
    assert (
        f"Build `<b>@all|` {SEVEN}: installed by this run, version `\ufffd[2J # x`"
        in markdown.render([run]).decode()
    )
    assert properties(run)["image.build"] == "<b>@all|"


@pytest.mark.parametrize(
    ("image", "words"),
    [(UNTESTED, "may not hold a working image"), (held("7"), "fault may still be in place")],
)
def test_a_failed_install_is_not_called_a_fault_that_was_left_in_place(image, words):
    run = member(1, "incomplete", image=image, cleanup=Cleanup(state="failed", quarantined=True))
    assert words in html.render([run]).decode()


def test_a_failed_install_is_not_also_reported_as_a_failed_restore():
    cleanup = Cleanup(state="failed", detail="installing image 7 failed", quarantined=True)
    run = member(1, "incomplete", image=UNTESTED, reason=cleanup.detail, cleanup=cleanup)
    for page in pages([run]):
        assert cleanup.detail in page and "restore failed" not in page.lower()
