"""A suite's three reports. JUnit is read by junitparser, and Markdown by GitHub's own renderer."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from junitparser import JUnitXml

from faultwright.errors import NotFound
from faultwright.records.run import titles
from faultwright.reports import html, junit, markdown
from faultwright.reports.contents import ReportedSuite
from support.made_up_runs import HOSTILE, case, eventful, swept
from support.made_up_suites import member, night, reported, suite


class Page(HTMLParser):
    """`prose` is the text in which a forge looks for mentions and references: all that is not code."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.code, self.prose, self.text, self._inside = [], [], [], "", "", None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._inside = tag
        self.links += [value for name, value in attrs if name == "href"]

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "code":
            self.code.append(data)
        elif self._inside != "style":
            self.prose += data
        self.text += "" if self._inside == "style" else data


def as_html(runs, suites):
    return Page(html.render(runs, suites=suites).decode())


def as_markdown(runs, suites, link=lambda _: None):
    source = markdown.render(runs, suites, link).decode()
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(source, options))


def junit_cases(runs, suites):
    return [each for group in JUnitXml.fromstring(junit.render(runs, suites)) for each in group]


@pytest.mark.parametrize(
    ("outcomes", "outcome", "word"),
    [
        (["passed", "passed"], "passed", "Passed"),
        (["passed", "failed"], "failed", "Failed"),
        (["failed", "incomplete"], "incomplete", "Incomplete"),
        (["passed", None], None, "Not finished"),
        # The runs were read after the suite, or some have been pruned.
        (["passed", "passed"], None, "Not finished"),
        (["passed"], "failed", "Failed"),
        ([], "incomplete", "Incomplete"),
    ],
)
def test_only_a_suite_that_passed_reads_as_clean(outcomes, outcome, word):
    runs = [member(*each) for each in enumerate(outcomes)]
    suites = reported(runs, outcome)
    for page in (as_html(runs, suites), as_markdown(runs, suites)):
        assert f"{word}: nightly" in page.text[:60]
    assert all(each.is_passed for each in junit_cases(runs, suites)) == (outcome == "passed")


def test_what_did_not_pass_comes_first_with_its_rig_and_reason():
    outcomes = ["passed", None, "incomplete", "failed"]
    runs = [member(n, each, rig=f"sled-{n}", variables={"fan": str(n)}) for n, each in enumerate(outcomes)]
    in_order = (
        r"fans \[fan=3\]\s+sled-3\s+reason 3.*sled-2\s+reason 2.*sled-1\s+waiting for a rig.*fans \[fan=0\]"
    )
    for render in (as_html, as_markdown):
        text = render(runs, reported(runs, None)).text
        assert re.search(in_order, text, re.DOTALL) and text.index("fan=3") < text.index("fan=0")
        assert "4 runs: 1 failed, 1 incomplete, 1 queued, 1 passed" in text


def test_no_two_cases_share_the_key_that_gitlab_keeps_them_by():
    names = ["fans", "fans", "fans (2)", "fans", "fans\x01", "fans\x02", "fans [fan=1]", "a", "a_b"]
    runs = [member(n, "passed", name=name) for n, name in enumerate(names)]
    runs += [*night(rigs=2, fans=2), member(0, "passed", variables={"fan": "1"})]
    runs += [member(0, "passed", variables={"image": "x" * 300 + end}) for end in "ab"]
    twins = [case(n, "FAN", "remove", "caught") for n in (1, 2)]
    runs += [swept(twins, "passed")]
    keys = [f"{each.classname}_{each.name}" for each in junit_cases(runs, ())]
    assert len(set(keys)) == len(keys) == len(runs) + 1
    assert "fans [build=2.14-rc1, cycles=50, fan=2] [sled-1]_phase 1: step 1" in keys


def test_a_rerun_that_passed_still_gives_the_first_result():
    first = suite([member(1, "failed"), member(2, "passed")], "failed", id="first")
    second = suite([member(3, "incomplete")], "incomplete", id="second", reruns="first")
    runs = [member(4, "passed")]
    suites = reported(runs, "passed", first, second, reruns="second", earlier_outcome="incomplete")
    [group] = JUnitXml.fromstring(junit.render(runs, suites))
    assert {each.name: each.value for each in group.properties()}["suite.earlier_outcome"] == "incomplete"
    for text in (as_html(runs, suites).text, as_markdown(runs, suites).text, group.tostring().decode()):
        assert "a rerun of suite second" in text
        assert "irst result, of suite first, was failed: 1 failed, 1 passed" in text
        assert "ts rerun second was incomplete: 1 incomplete" in text
        assert "failed before, as run r1: reason 1" in text


@pytest.mark.parametrize(
    ("tries", "firsts"),
    [
        (["pfi", "pp"], "r1 r2"),
        (["pfi", "ppp"], "r1 r2"),
        (["pfi", "fpf", "pp"], "r10 r2"),
        (["pfi", "p"], ""),
    ],
    ids=["those that failed", "all", "twice", "runs are gone"],
)
def test_each_run_of_a_rerun_is_shown_with_its_own_first_trouble(tries, firsts):
    outcomes = {"p": "passed", "f": "failed", "i": "incomplete"}
    *earlier, last = (
        suite([member(10 * n + m, outcomes[each]) for m, each in enumerate(letters)], "failed")
        for n, letters in enumerate(tries)
    )
    assert [run.id for run in ReportedSuite(last, earlier).first_trouble.values()] == firsts.split()


def test_a_rerun_says_so_if_the_first_result_was_pruned():
    def pruned(wanted):
        raise NotFound(wanted)

    runs = [member(1, "passed")]
    suites = [ReportedSuite.of(suite(runs, "passed", reruns="first", earlier_outcome="failed"), pruned)]
    for render in (as_html, as_markdown):
        assert "first is no longer stored. The worst result was failed" in render(runs, suites).text


def test_titles_lead_with_the_variables_that_differ_and_stay_short():
    shared = {f"v{n}": "x" * 500 for n in range(30)}
    runs = [member(n, "passed", variables={**shared, "fan": str(n)}) for n in (1, 2)]
    assert [title[:13] for title in titles(runs)] == ["fans [fan=1, ", "fans [fan=2, "]
    assert runs[0].title.endswith(" and 27 more]") and len(runs[0].title) < 220


def with_text(text):
    runs = [member(1, "failed", name=text, rig=text, reason=text), member(2, "passed", variables={"v": text})]
    return runs, reported(runs, "failed", name=text, cancelled_by=text)


PIECES = [
    "|",
    "\\",
    "`",
    "``",
    "\n",
    "\r",
    " ",
    "<b>",
    "</details>",
    "<!--",
    "&amp;",
    "*",
    "_",
    "$",
    "~~",
    "\0",
]
PIECES += [
    "[a](http://e.example)",
    "![a](b)",
    "www.e.example",
    "a@e.example",
    "@all",
    "#123",
    ":+1:",
    "/close",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join).filter(str.strip))
@example(HOSTILE)
@example("a\\|b\\\\|c\\")
def test_users_text_stays_text_in_markdown(text):
    page, tame = as_markdown(*with_text(text)), as_markdown(*with_text("tame"))
    assert (page.tags, page.prose, page.links) == (tame.tags, tame.prose, [])
    assert page.code.count(" ".join(text.split()).replace("\0", "\ufffd")) == tame.code.count("tame") == 5


def test_users_text_stays_text_in_the_page():
    page, tame = as_html(*with_text(HOSTILE)), as_html(*with_text("tame"))
    assert page.tags == tame.tags and HOSTILE in page.text


def test_markdown_links_to_each_report():
    runs = [member(1, "failed"), member(2, "passed")]
    page = as_markdown(
        runs, reported(runs, "failed"), lambda it: f"https://lab.example/a (b)/?report={it.id}"
    )
    assert page.links == [f"https://lab.example/a%20%28b%29/?report={each}" for each in ("s1", "r1", "r2")]


@pytest.mark.parametrize("failures", [3, 990])
def test_markdown_fits_a_comment_and_counts_what_it_leaves_out(failures):
    long = {"name": "\N{COLLISION SYMBOL}" * 900, "reason": "`|" * 2000}
    runs = [member(n, "passed" if n >= failures else "failed", **long) for n in reversed(range(1000))]
    suites = reported(runs, "failed")
    assert len(markdown.render(runs, suites)) < 65_536
    page = as_markdown(runs, suites)
    shown = [int(each[1:]) for each in page.code if re.fullmatch(r"r\d+", each)]
    assert len(shown) + sum(map(int, re.findall(r"Not shown: (\d+)", page.text))) == 1000
    assert shown[:3] == [failures - 1, failures - 2, failures - 3]


def test_the_page_lists_every_run_and_shows_those_in_trouble_in_full(monkeypatch):
    runs = night()
    page = as_html(runs, reported(runs, "incomplete"))
    assert page.tags.count("article") == len(page.links) == 200
    assert {f"#run-{n}" for n, run in enumerate(runs, 1) if run.outcome != "passed"} <= set(page.links)
    assert len(set(page.code) & {run.id for run in runs}) == 300
    monkeypatch.setattr(html, "_ENOUGH_IN_FULL", 100_000)
    assert len(html.render([eventful()] * 100)) < 200_000
