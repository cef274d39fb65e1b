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


_OUT_OF_VIEW = """() => [...document.querySelectorAll("html, .scroll, td, tbody th, .map th, .chart text")]
    .filter(node => {
        const { left, right } = node.getBoundingClientRect();
        const scrolls = node.matches("html, .scroll") && node.scrollWidth > node.clientWidth;
        return scrolls || left < 0 || right > innerWidth;
    })
    .map(node => node.outerHTML.slice(0, 100))"""
_PAINTED = """colour => [...document.querySelectorAll("main *")].filter(node => {
    const style = getComputedStyle(node);
    return [style.color, style.stroke, style.borderLeftColor].includes(colour);
}).length"""
_GREEN, _RED = "rgb(20, 103, 47)", "rgb(173, 26, 37)"


def opened(page, tmp_path, *runs):
    (file := tmp_path / "report.html").write_bytes(html.render(runs))
    page.goto(file.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


@pytest.mark.parametrize(
    ("width", "name"),
    [(390, "Inlet Temp"), (390, "N" * 200), (1280, "N" * 200)],
    ids=lambda each: str(each)[:5],
)
def test_the_referees_words_the_heat_map_and_observed_stay_in_view(page, tmp_path, width, name):
    faults = ["remove", "disable", "set", "freeze", "rename", "threshold", "health", "trip", "absent"]
    cases = made_up_runs.graded({(name, fault): "caught/silent" for fault in faults}, ("old", "new"), each=1)
    readings = [made_up_runs.capture(n, 17179869184.0 * n, name) for n in (1, 2)]
    page.set_viewport_size({"width": width, "height": 800})
    plotted = made_up_runs.run(phases=[made_up_runs.phase(1, readings)])
    opened(page, tmp_path, made_up_runs.eventful(name), made_up_runs.swept(cases), plotted)
    assert page.evaluate(_OUT_OF_VIEW) == []
    for cell, least in ((":is(.flags, .compared) td:last-child, .why", 250), (".map td", 24)):
        assert min(each.bounding_box()["width"] for each in page.locator(cell).all()) >= least, cell


def test_an_incomplete_run_has_nothing_green_and_a_passed_sweep_nothing_red(page, tmp_path):
    cases = made_up_runs.graded({("fan", "remove"): "caught", ("fan", "set"): "silent"})
    painted = []
    for run in (made_up_runs.eventful(), made_up_runs.swept(cases, "passed")):
        opened(page, tmp_path, run)
        painted.append([bool(page.evaluate(_PAINTED, colour)) for colour in (_GREEN, _RED)])
    assert painted == [[False, True], [True, False]]


def test_the_paging_bugs_report_shows_healthy_sensors_called_absent(page, faultwright, tmp_path):
    file = tmp_path / "new" / "report.html"
    ran = faultwright("run", "--html", file, ROOT / "src/faultwright_bmc/scenarios/paging-bug.yaml")
    assert ran.returncode == 1, ran.err
    page.goto(file.as_uri())
    expect(page.locator(".verdict")).to_contain_text("Failed")
    phase = page.locator(".phase.failed")
    expect(phase).to_contain_text("INLET_TEMP reading, FAN0 reading, P12V reading")
    expect(phase.get_by_role("group", name="Finding on").get_by_text("declared_absent")).to_have_count(2)
