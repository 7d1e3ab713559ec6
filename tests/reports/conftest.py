import shutil

import pytest
from playwright.sync_api import sync_playwright

PHONE_VIEWPORT = {"width": 360, "height": 740}

FIND_LAYOUT_ERRORS = """() => [
    document.documentElement.scrollWidth > innerWidth && "the page is wider than a phone",
    ...[...document.images].map((image) => !(image.alt && image.naturalWidth) && "a bad picture"),
    ...[...document.links].map((a) => !document.querySelector(a.hash) && `a dead link ${a.hash}`),
].filter(Boolean)"""


@pytest.fixture
def open_page():
    """Open a file in Chromium at a phone's width, and fail on any error, request or overflow.

    Playwright's event loop must not outlive the test, since Prefect cannot run inside one.
    """
    errors = []

    def open_page(path):
        page = browser.new_page(viewport=PHONE_VIEWPORT)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on(
            "request", lambda request: request.url == path.as_uri() or errors.append(request.url)
        )
        page.goto(path.as_uri())
        errors.extend(page.evaluate(FIND_LAYOUT_ERRORS))
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield open_page
    assert not errors
