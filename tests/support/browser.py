"""Steps that the tests in Chromium share."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=90_000)

SIGN_IN = "faultwright-sign-in"
"""The key under which the browser stores it."""


def assert_accessible(page, schemes=("light", "dark")):
    for scheme in schemes:
        page.emulate_media(color_scheme=scheme)
        results = Axe().run(page)
        assert results.violations_count == 0, results.generate_report()


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(150):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the Tab key never reached {target}")


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def type_in(page, field, text):
    tab_to(page, field)
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def sign_in(page, token):
    """Through the console's form."""
    type_in(page, page.get_by_label("Token"), token)
    page.keyboard.press("Enter")
