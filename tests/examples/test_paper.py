import subprocess
from pathlib import Path

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Case, Context, Decline, NoOptions, Output, Refusal

PAPER = Path(__file__).parents[2] / "examples" / "paper"
BIBLIOGRAPHY = str(PAPER / "bibliography.json")
CATALOG = Catalog.load([str(PAPER / "vertical.py")], installed=False)
TIER, MISQUOTE, REFEREE = CATALOG.tier("manuscript"), CATALOG.action("misquote"), CATALOG.referee("citecheck")
SETUP = YAML(typ="safe").load(PAPER / "misquoted.yaml")["setup"]


@pytest.fixture
def session(tmp_path):
    return TIER.session(TIER.setup.model_validate(SETUP), Context(tmp_path))


def inject(session, fault):
    before = fault.remember(session)
    assert fault.landed(session, before) is False
    fault.apply(session, before)
    assert fault.landed(session, before) is True


def call(arguments, folder):
    done = subprocess.run(
        [REFEREE.executable, *arguments], cwd=folder, env={"PATH": ""}, capture_output=True, text=True
    )
    return Output(done.returncode, done.stdout, done.stderr)


def judge(session, config=BIBLIOGRAPHY):
    folder = session.context.folder
    assert call(REFEREE.capture(session.endpoint(1), folder / "capture"), folder) == Output(0, "", "")
    case = Case("quotations", NoOptions(), (config,), (folder / "capture",), folder)
    return case, [call(arguments, folder) for arguments in REFEREE.judge(case)]


def verdict(session):
    case, outputs = judge(session)
    return outputs[0].exit_code, REFEREE.read(case, outputs)


def test_faithful_manuscript_is_clean_and_says_what_was_not_checked(session):
    code, report = verdict(session)
    assert (code, report.findings) == (0, ())
    assert report.declines == (Decline("lost-chart", "no_source_text"),)
    assert (report.checked, report.declared, report.matched) == (2, 3, 3)


def test_misquotation_is_an_issue_until_restored(session):
    inject(session, MISQUOTE(source="tide-tables", change="four", to="fourteen"))
    code, report = verdict(session)
    assert (code, [(each.subject, each.kind) for each in report.findings]) == (
        1,
        [("tide-tables", "misquoted")],
    )
    assert "fourteen metres" in report.findings[0].text
    session.restore(())
    assert verdict(session)[0] == 0


def test_citation_without_quotation_is_declined_and_uncited_source_is_an_issue(session):
    inject(session, CATALOG.action("disable")(entity="dredging-log"))
    code, report = verdict(session)
    assert (code, report.checked, report.declines[0]) == (0, 1, Decline("dredging-log", "no_quotation"))
    inject(session, CATALOG.action("remove")(entity="dredging-log"))
    code, report = verdict(session)
    assert (code, report.matched) == (1, 2)
    assert [(each.subject, each.kind) for each in report.findings] == [("dredging-log", "uncited")]


def test_tier_accepts_only_the_verbs_that_it_can_perform():
    assert {name for name, verb in CATALOG.verbs.items() if TIER.accepts(verb)} == {
        "remove",
        "disable",
        "misquote",
    }
    assert not CATALOG.tier("memory").accepts(MISQUOTE)


def test_misquote_that_would_change_nothing_is_refused(session):
    with pytest.raises(Refusal, match="does not quote 'five'"):
        MISQUOTE(source="tide-tables", change="five", to="six").remember(session)
    with pytest.raises(Refusal, match="Did you mean 'tide-tables'"):
        MISQUOTE(source="tide-table", change="four", to="six").remember(session)
    with pytest.raises(ValidationError, match="nothing would be misquoted"):
        MISQUOTE(source="tide-tables", change="four", to="four")


@pytest.mark.parametrize("quotations", [{}, {"two words": "x"}, {"key": "a ” b"}])
def test_setup_that_cannot_be_written_as_a_manuscript_is_refused(quotations):
    with pytest.raises(ValidationError):
        TIER.setup.model_validate({"quotations": quotations})


def test_broken_bibliography_is_refused_and_never_reads_as_clean(session, tmp_path):
    assert REFEREE.subjects([BIBLIOGRAPHY], NoOptions()) == set(SETUP["quotations"])
    broken = tmp_path / "broken.json"
    broken.write_text("[]")
    with pytest.raises(Refusal, match="is not a bibliography"):
        REFEREE.subjects([str(broken)], NoOptions())
    case, outputs = judge(session, str(broken))
    assert outputs[0].exit_code == 2
    assert "Traceback" not in outputs[0].stderr
    with pytest.raises(ValidationError):
        REFEREE.read(case, outputs)
