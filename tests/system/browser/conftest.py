import pytest
from playwright.sync_api import sync_playwright

from support.programs import require


@pytest.fixture(scope="module")
def browser(needs_server):
    """One Chromium for a module. The module needs an `xdist_group`, so that it starts only one."""
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, or on anything that the page's own policy had to block."""
    with browser.new_context() as context:
        context.set_default_timeout(90_000)
        trouble = []
        context.on("weberror", lambda raised: trouble.append(raised.error))
        context.on(
            "console", lambda said: "Content Security Policy" in said.text and trouble.append(said.text)
        )
        yield context.new_page()
        assert trouble == []
