"""The report, in Chromium."""

import pytest
from playwright.sync_api import expect

from faultwright.reports import html
from faultwright.reports.html.outputs import Printed
from support import made_up_runs, made_up_suites
from support.browser import assert_accessible
from support.made_up_runs import HOSTILE
from support.processes import ROOT

pytestmark = pytest.mark.xdist_group(__name__)


def test_a_suites_report_opens_a_folded_run_from_its_row(page, tmp_path):
    runs = made_up_suites.night(rigs=2, fans=5)
    (file := tmp_path / "report.html").write_bytes(
        html.render(runs, {}, made_up_suites.reported(runs, "incomplete"))
    )
    page.goto(file.as_uri())
    expect(last := page.locator("#run-10")).to_be_hidden()
    page.get_by_role("group", name="Runs that did not pass").get_by_role("link").last.click()
    expect(last).to_be_in_viewport()


def test_a_report_with_every_part_is_accessible_and_fits_a_phone(page, tmp_path):
    file, requests = tmp_path / "report.html", []
    runs = [made_up_runs.eventful(HOSTILE), made_up_runs.run(state="queued", outcome=None)]
    file.write_bytes(
        html.render(runs, {digit * 64: [Printed(None, 1, HOSTILE * 9, HOSTILE)] for digit in "01"})
    )
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    for summary in page.locator("details:not([open]) > summary").element_handles():
        summary.click()
    backgrounds = set()
    for scheme, width in (("light", 1200), ("dark", 360)):
        page.set_viewport_size({"width": width, "height": 800})
        assert_accessible(page, [scheme])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert requests == [file.as_uri()]
    expect(page.locator("#run-1").get_by_role("heading", level=2)).to_have_text(HOSTILE)


def test_the_paging_bugs_report_shows_healthy_sensors_called_absent(page, faultwright, tmp_path):
    file = tmp_path / "new" / "report.html"
    ran = faultwright("run", "--html", file, ROOT / "src/faultwright_bmc/scenarios/paging-bug.yaml")
    assert ran.returncode == 1, ran.err
    page.goto(file.as_uri())
    expect(page.locator(".verdict")).to_contain_text("Failed")
    phase = page.locator(".phase.failed")
    expect(phase).to_contain_text("INLET_TEMP reading, FAN0 reading, P12V reading")
    expect(phase.get_by_role("group", name="Finding on").get_by_text("declared_absent")).to_have_count(2)
