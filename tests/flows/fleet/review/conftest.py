import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from flows.config.review import ReviewSettings
from flows.fleet.review import publisher, stage
from flows.fleet.review.server import run_review_server

TIMEOUT_MS = 90_000


@pytest.fixture(autouse=True)
def _skip_reports(monkeypatch):
    publish = stage.publish_results
    monkeypatch.setattr(
        stage, "publish_results", lambda *arguments: publish(*arguments, report=False)
    )


@pytest.fixture
def start_server(scan_environment, monkeypatch):
    """Return a function that serves the scan directory, with no publishing, and returns its URL."""
    monkeypatch.setattr(publisher, "publish_in_subprocess", lambda _: None)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            run_review_server(scan_environment.output_directory, ReviewSettings(port=0, **settings))
        )


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_tab(browser):
    """Return a function that opens a URL in a new tab of one browser profile.

    The test fails on any script error, dialog or request to another host.
    """
    context, errors = browser.new_context(), []
    context.set_default_timeout(TIMEOUT_MS)

    def open_tab(url, reviewer=None, latency_ms=0, charts=False, ready="#event[data-id]"):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        allowed = ("http://127.0.0.1:", "data:")
        page.on("request", lambda sent: sent.url.startswith(allowed) or errors.append(sent.url))
        devtools = context.new_cdp_session(page)
        devtools.send("Network.enable")
        if not charts:  # Parsing the chart library takes most of a page load.
            devtools.send("Network.setBlockedURLs", {"urls": ["*/plotly.js"]})
        page.goto(url)
        page.wait_for_selector(ready)
        if reviewer:
            page.fill("#reviewer", reviewer)
            page.keyboard.press("Enter")
        conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        devtools.send("Network.emulateNetworkConditions", {"latency": latency_ms, **conditions})
        return page

    yield open_tab
    context.close()
    assert not errors
