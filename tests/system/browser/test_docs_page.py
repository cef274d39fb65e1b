"""`/docs`, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import SIGN_IN, assert_accessible, button, press, tab_to
from support.processes import TOKEN
from support.proxied import service_under_a_path

pytestmark = pytest.mark.xdist_group(__name__)


def assert_accessible_in_both_schemes(page):
    """A script applies the scheme, a frame after the browser changes it."""
    for scheme, background in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 22, 28)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", background)
        assert_accessible(page, [scheme])


def execute(page, operation):
    """The service's answer."""
    with page.expect_response("**/v1/**") as answered:
        press(page, button(operation, "Execute"))
    expect(operation.locator(".live-responses-table")).to_contain_text(str(answered.value.status))
    return answered.value


def test_a_newcomer_runs_the_example_by_keyboard_alone_and_it_passes(page, faultwright):
    service, addresses, errors = faultwright.up(), [], []
    # The viewer catches its own errors, and logs them.
    page.on("console", lambda said: said.type == "error" and errors.append(said.text))
    page.on("request", lambda request: addresses.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{service.url}/docs")

    press(page, authorize := button(page, "Authorize"))
    tab_to(page, page.get_by_role("dialog").get_by_role("textbox"))
    page.keyboard.insert_text(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Authorized")).to_be_visible()
    assert_accessible_in_both_schemes(page)
    page.keyboard.press("Escape")
    expect(authorize).to_be_focused()

    operation = page.locator("#operations-runs-submit_run")
    press(page, operation.get_by_role("button", name="Submit Run"))
    press(page, button(operation, "Try it out"))
    answer = execute(page, operation)
    assert answer.status == 202
    # The other operations are still collapsed, so this checks both states.
    assert_accessible_in_both_schemes(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    assert service.finished(answer.json()["id"])["outcome"] == "passed"
    assert TOKEN not in page.content() and page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert [each for each in addresses if not each.startswith(f"{service.url}/")] == []
    assert errors == []


def test_under_a_path_it_follows_the_sign_in_of_another_tab_and_reads_no_other_document(page, tmp_path):
    with service_under_a_path(tmp_path / "home") as service:
        url, addresses = service.public_url, []
        other_tab = page.context.new_page()
        other_tab.goto(f"{url}/healthz")
        other_tab.evaluate(sign_in := f"localStorage['{SIGN_IN}'] = {json.dumps(TOKEN)}")
        page.on("request", lambda request: addresses.append(request.url))

        assert page.request.get(f"{url}/docs/").url == f"{url}/docs"
        page.goto(f"{url}/docs?url=other.json&configUrl=other.json#/suites/submit_suite")
        assert page.get_by_role("link", name="Console").evaluate("link => link.href") == f"{url}/"
        operation = page.locator("#operations-suites-submit_suite")
        button(operation, "Try it out").click()
        assert execute(page, operation).status == 202

        other_tab.evaluate(f"localStorage.removeItem('{SIGN_IN}')")
        expect(page.locator(".authorize.unlocked")).to_be_visible()
        button(operation, "Execute").focus()
        assert execute(page, operation).status == 401
        other_tab.evaluate(sign_in)
        expect(page.locator(".authorize.locked")).to_be_visible()

    assert [each for each in addresses if not each.startswith(f"{url}/") or "/other.json" in each] == []
