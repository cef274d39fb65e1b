from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from support.programs import CHROMIUM, require


@pytest.fixture(scope="module")
def browser(needs_server):
    """One Chromium for a module. The module needs an `xdist_group`, so that it starts only one."""
    program = require(CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def new_page(browser):
    """Opens a page as another person would, with no storage in common with the others.

    The test fails on a script's error, or on anything of its own that a page's policy had to block.
    """
    trouble = []

    def note(said):
        if "Content Security Policy" in said.text and "frame-ancestors" not in said.text:
            trouble.append(said.text)

    def opened():
        context = stack.enter_context(browser.new_context())
        context.set_default_timeout(90_000)
        context.on("weberror", lambda raised: trouble.append(raised.error))
        context.on("console", note)
        return context.new_page()

    with ExitStack() as stack:
        yield opened
    assert trouble == []


@pytest.fixture
def page(new_page):
    return new_page()
